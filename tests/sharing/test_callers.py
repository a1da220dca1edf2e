"""A Python program loses no row to an exception, a kill, a cancellation or another worker's death."""

import asyncio
import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import bloomgate as bg
import pytest
from redis_servers import end_leases, is_offer, keys, state_key

pytestmark = pytest.mark.filterwarnings("ignore:a stored gate was dropped")

CLAIM_AND_WAIT = """
import pickle, sys, bloomgate as bg
options, keys, times = pickle.load(sys.stdin.buffer)
with bg.ExactSetGate(**options) as gate:
    gate.offer_many(keys, times)
    print("claimed", flush=True)
    sys.stdin.read()
"""


def claim_and_die(options, claimed, times=None):
    command = [sys.executable, "-c", CLAIM_AND_WAIT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdin.write(pickle.dumps((options, claimed, times)))
        worker.stdin.flush()
        assert worker.stdout.readline() == b"claimed\n"
        worker.kill()


@pytest.mark.parametrize("options", [{}, {"lease": "1h"}])
def test_a_running_client_wins_the_keys_of_a_killed_worker(place, options):
    running = bg.ExactSetGate(**place | options)
    assert running.offer("key 0")
    claim_and_die(place | {"lease": "500ms"}, keys(3000))
    assert running.offer_many(keys(4000) * 2) == [False] + [True] * 3999 + [False] * 4000
    assert running.stats.offered == 1 + 3000 + 8000


@pytest.mark.parametrize("output", [[], ["--write", "out.txt"]])
def test_a_running_command_writes_the_rows_of_a_killed_worker(cli, place, flags, output):
    running = cli.start("dedupe", *flags, *output)
    assert b"created the gate" in running.stderr.readline()
    claim_and_die(place | {"lease": "2s"}, keys(1000))
    piped, errors = running.communicate("".join(f"{key}\n" for key in keys(2000)).encode())
    assert running.returncode == 0, errors
    written = Path("out.txt").read_bytes() if output else piped
    assert sorted(written.decode().splitlines()) == sorted(keys(2000))


def test_a_replay_on_event_time_wins_a_key_in_each_of_its_windows(start):
    place = {"store": start().url, "name": "a", "layout": "log", "window": 10, "event_time": True}
    times = [0, 15, 30]
    with pytest.raises(KeyError), bg.ExactSetGate(lease="1h", **place) as gate:
        assert gate.offer_many(["a"] * 3, at=times) == [True] * 3
        raise KeyError
    # Enough for a snapshot, from which the next client learns of the released keys.
    bg.ExactSetGate(**place).offer_many(["other"] * 400_000, at=[0] * 400_000)
    replay = bg.ExactSetGate(**place)
    assert replay.offer_many(["a"] * 3, at=times) == [True] * 3
    assert replay.offer_many(["a"] * 3, at=times) == [False] * 3


def test_the_keys_of_a_live_worker_are_seen_in_the_same_thread(place):
    with bg.ExactSetGate(lease="24h", **place) as first, bg.ExactSetGate(**place) as second:
        assert all(first.offer_many(keys(20))) and all(second.offer_many(keys(20, 40)))
        assert not any(second.offer(key) for key in keys(20))
        assert not any(first.offer_many(keys(40)))


def test_a_wait_leaves_the_gate_to_others_and_loses_nothing_to_ctrl_c(start, layout, wait_until):
    server = start()
    place = {"store": server.url, "name": "a", "layout": layout}
    gate = bg.ExactSetGate(**place)
    claim_and_die(place | {"lease": "1h"}, ["claimed"])
    has_returned = threading.Event()

    def interrupt():
        wait_until(lambda: has_returned.is_set() or server("EXISTS", "bloomgate:{a:0}:pulses"))
        if not has_returned.is_set() and gate.offer("unrelated"):
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        gate.offer_many(["won", "claimed"])
        has_returned.set()
    gate.close()
    end_leases([server], "a")
    assert bg.ExactSetGate(**place).offer_many(["won", "claimed", "unrelated"]) == [True, True, False]


@pytest.mark.parametrize("kind", [bg.ExactSetGate, bg.BloomGate])
def test_a_with_block_is_as_safe_in_redis_as_in_a_file(place, kind):
    for store in [{"store": "gate.bloomgate"}, place]:
        with pytest.raises(KeyError), kind(**store) as gate:
            assert gate.offer("committed")
            gate.commit()
            assert bg.ConfirmedGate(gate, lambda key: True).offer("confirmed")
            assert gate.offer_many(keys(100) * 2) == [True] * 100 + [False] * 100
            raise KeyError
        with kind(**store) as gate:
            assert gate.offer_many(["committed", "confirmed", *keys(100)]) == [False] + [True] * 101
        with kind(**store) as gate:
            assert not any(gate.offer_many(keys(100)))


def test_a_kill_in_a_with_block_loses_nothing(nodes, place):
    claim_and_die(place, keys(100))
    end_leases(nodes, place["name"])
    assert bg.ExactSetGate(**place).offer_many(keys(100)) == [True] * 100


def test_a_with_block_carries_on_after_its_lease_has_lapsed(nodes, place, caplog, wait_until):
    other = bg.ExactSetGate(**place)

    def is_won_by_the_other_client():
        end_leases(nodes, place["name"])
        return other.offer("a")

    with bg.ExactSetGate(**place) as gate:
        assert gate.offer("a")
        # The heartbeat may renew the lease between its end and the offer.
        wait_until(is_won_by_the_other_client)
        assert gate.offer_many(["a", "b"]) == [False, True]
    assert "may pass twice" in caplog.text
    assert other.offer_many(["a", "b"]) == [False, False]


def offer_in_child(gate, results):
    results.put(gate.offer_many(["parent", "child"]))


def test_a_fork_or_a_pickle_in_a_with_block_is_a_client_of_its_own(place):
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    with pytest.raises(KeyError), bg.ExactSetGate(**place) as gate:
        assert gate.offer("parent")
        child = context.Process(target=offer_in_child, args=(gate, results))
        child.start()
        assert results.get(timeout=60) == [False, True]
        child.join()
        assert pickle.loads(pickle.dumps(gate)).offer_many(["parent", "copy"]) == [False, True]
        raise KeyError
    assert bg.ExactSetGate(**place).offer_many(["parent", "child", "copy"]) == [True, False, False]


def test_a_long_with_block_keeps_no_claims_older_than_its_window(start, layout, wait_until):
    server = start()
    leases = "return cjson.encode(cmsgpack.unpack(redis.call('HGET', KEYS[1], 'state')).leases)"
    with bg.ExactSetGate(store=server.url, name="a", layout=layout, window=0.2) as gate:
        assert all(gate.offer(key) for key in keys(10))
        wait_until(lambda: server("EVAL", leases, 1, state_key("a")) == b"{}")
    assert not [field for field in server("HKEYS", state_key("a")) if field.startswith(b"claim:")]


def test_an_async_with_block_frees_its_keys_after_an_exception(place):
    async def visit():
        async with bg.AsyncGate(bg.ExactSetGate(**place)) as gate:
            assert await gate.offer("committed")
            await gate.commit()
            assert await gate.offer("undone")
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(visit())
    assert bg.ExactSetGate(**place).offer_many(["committed", "undone"]) == [False, True]


def test_a_cancelled_offer_loses_no_key(start):
    server = start()

    async def visit():
        gate = bg.AsyncGate(bg.ExactSetGate(store=f"{server.url}?timeout=5m", name="a"))
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(gate.offer("a"), 0.1)
        server.process.send_signal(signal.SIGCONT)
        return [await gate.offer("a"), await gate.offer("a")]

    assert asyncio.run(visit()) == [True, False]


@pytest.mark.parametrize("is_batch", [False, True])
def test_the_keys_of_a_cancelled_offer_are_not_committed(proxy, layout, is_batch):
    place = {"store": f"{proxy.url}?timeout=5m", "name": "a", "layout": layout}
    is_taken = threading.Event()
    is_cancelled = threading.Event()

    def hold_reply(request):
        if is_offer(request):
            is_taken.set()
            is_cancelled.wait()
        return False

    async def visit():
        async with bg.AsyncGate(bg.ExactSetGate(**place)) as gate:
            assert await gate.offer("heard")
            proxy.loses = hold_reply
            offer = asyncio.create_task(gate.offer_many(["heard", "unheard"]) if is_batch else gate.offer("unheard"))
            await asyncio.to_thread(is_taken.wait)
            offer.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await offer
            is_cancelled.set()

    asyncio.run(visit())
    assert bg.ExactSetGate(**place).offer_many(["heard", "unheard"]) == [False, True]


@pytest.mark.parametrize("options", [{}, {"worker": "w"}])
def test_closing_makes_the_keys_of_a_failed_offer_new_for_everyone(proxy, layout, options):
    place = {"store": f"{proxy.url}?timeout=2s", "name": "a", "layout": layout}
    gate = bg.ExactSetGate(**place | options)
    assert gate.offer("heard")
    proxy.loses = is_offer
    with pytest.raises(bg.RedisError):
        gate.offer_many(["heard", "unheard"])
    proxy.loses = lambda request: False
    gate.close()
    assert bg.ExactSetGate(**place).offer_many(["heard", "unheard"]) == [False, True]
