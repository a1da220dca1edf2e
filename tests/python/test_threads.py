"""Threads that race on one gate. This file needs only pytest, so that it also runs on free-threaded Python."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import bloomgate as bg
import pytest

KEYS = [f"key {number}" for number in range(20_000)]


def race(*racers):
    """What each of `racers` returns, when all start at once and Python switches between them as often as it can."""
    start = threading.Barrier(len(racers))

    def run(racer):
        start.wait()
        return racer()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(racers)) as pool:
            return list(pool.map(run, racers))
    finally:
        sys.setswitchinterval(interval)


def wins(masks):
    """How many keys were won once, twice and so on."""
    return Counter(map(sum, zip(*masks, strict=True)))


def test_importing_gives_no_warning():
    """Free-threaded Python warns when a module turns the GIL back on."""
    subprocess.run([sys.executable, "-W", "error", "-c", "import bloomgate"], check=True)


@pytest.mark.parametrize(
    "make",
    [
        bg.ExactSetGate,
        lambda: bg.BloomGate(100, error_rate=1e-12),
        lambda: bg.ExactSetGate(normalize=True),
        lambda: bg.ExactSetGate(window="1h", clock=time.time),
        lambda: bg.NearGate(shingle="word:5"),
    ],
    ids=["exact", "growing filter", "normalized", "clocked", "near"],
)
def test_each_key_is_won_once_whatever_the_route(make):
    gate = make()
    keys = KEYS[:1000] if isinstance(gate, bg.NearGate) else KEYS

    def singly():
        return [gate.offer(key) for key in keys]

    def singly_as_bytes():
        return [gate.offer(key.encode()) for key in keys]

    def in_short_batches():
        return [is_new for start in range(0, len(keys), 50) for is_new in gate.offer_many(keys[start : start + 50])]

    def backwards_in_a_long_batch():
        return gate.offer_many([key.encode() for key in reversed(keys)])[::-1]

    def only_looking():
        for key in keys[:10]:
            gate.peek(key)
            stats = pickle.loads(pickle.dumps(gate)).stats
            assert stats.kept <= stats.offered
        return [False] * len(keys)

    offering = [singly, singly, singly_as_bytes, singly_as_bytes, in_short_batches, backwards_in_a_long_batch]
    assert wins(race(*offering, only_looking)) == {1: len(keys)}
    assert (gate.stats.offered, gate.stats.kept) == (len(offering) * len(keys), len(keys))


def test_commits_lose_no_key_of_another_thread(tmp_path):
    def offer_and_commit(keys):
        for position, key in enumerate(keys):
            assert gate.offer(key)
            if position % 2000 == 0:
                gate.commit()

    with bg.ExactSetGate(store=tmp_path / "seen") as gate:
        race(lambda: offer_and_commit(KEYS[::2]), lambda: offer_and_commit(KEYS[1::2]))
    assert not any(bg.load(tmp_path / "seen").peek_many(KEYS))


def test_threads_share_a_plain_filter():
    bloom = bg.BloomFilter(2 * len(KEYS), 1e-12)

    def add():
        return [bloom.add(key) for key in KEYS]

    def only_looking():
        for key in KEYS[::500]:
            assert key not in bloom or key in bloom | bloom
        return [False] * len(KEYS)

    assert wins(race(add, add, add, only_looking)) == {1: len(KEYS)}


def test_a_confirmed_gate_counts_the_mistakes_of_every_thread():
    asked = []
    gate = bg.ConfirmedGate(bg.BloomGate(len(KEYS), 0.3), confirm=asked.append)
    masks = race(*[lambda part=KEYS[start::4]: [gate.offer(key) for key in part] for start in range(4)])
    assert all(map(all, masks))
    assert (gate.stats.kept, gate.stats.dropped) == (len(KEYS), 0)
    assert gate.stats.false_positives == len(asked) > 0


def test_a_list_may_change_while_it_is_offered():
    gate = bg.ExactSetGate()
    changing = list(KEYS)

    def change():
        for position in range(len(changing)):
            changing[position] = None
            changing[position] = KEYS[position]

    def offer():
        for _ in range(10):
            try:
                assert len(gate.offer_many(changing)) == len(KEYS)
            except RuntimeError as error:
                assert "list changed" in str(error)

    race(change, offer)
    gate.offer_many(KEYS)
    assert gate.stats.keys == len(KEYS)


def test_a_clock_and_a_confirmation_may_use_their_gate():
    gate = bg.ExactSetGate(window=10, clock=lambda: gate.stats.offered)
    assert gate.offer_many(["a", "a"]) == [True, False]

    def confirm(key):
        with ThreadPoolExecutor(1) as pool:
            return not pool.submit(gate.peek, key).result()

    assert bg.ConfirmedGate(gate, confirm).offer_many(["a", "b"]) == [False, True]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_never_waits_for_a_thread_of_its_parent():
    gate = bg.ExactSetGate()
    long_batch = [key.encode() for key in KEYS]
    has_forked = threading.Event()

    def keep_the_gate_busy():
        while not has_forked.is_set():
            gate.offer_many(long_batch)

    def use_in_a_child():
        child = os.fork()
        if child == 0:
            outcome = 1
            try:
                gate.offer("child")
                outcome = 0
            except bg.StateError as error:
                outcome = 0 if "forked" in str(error) else 1
            finally:
                os._exit(outcome)
        _, status = os.waitpid(child, 0)
        return os.waitstatus_to_exitcode(status)

    busy = threading.Thread(target=keep_the_gate_busy)
    busy.start()
    try:
        assert [use_in_a_child() for _ in range(20)] == [0] * 20
    finally:
        has_forked.set()
        busy.join()
