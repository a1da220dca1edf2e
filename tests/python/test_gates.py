import datetime as dt
import decimal
import doctest
import itertools
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import bloomgate as bg
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

GATES = {"bloom": lambda: bg.BloomGate(capacity=100, error_rate=1e-9), "exact": bg.ExactSetGate}


@pytest.fixture(params=GATES)
def gate(request):
    return GATES[request.param]()


def test_the_package_example():
    assert doctest.testmod(bg) == (0, 4)


@pytest.mark.parametrize(
    ("gate", "kept"),
    [(bg.BloomGate(capacity=10_000_000, error_rate=0.01), 2), (bg.ExactSetGate(), 2), (bg.NullGate(), 3)],
    ids=repr,
)
def test_any_gate_fits_the_same_three_lines(gate, kept):
    assert len([headline for headline in ["a", "b", "a"] if gate.offer(headline)]) == kept
    assert (gate.filter.fill_ratio > 0) == isinstance(gate, bg.BloomGate)
    assert (gate.stats.offered, gate.stats.kept) == (3, kept)


@pytest.mark.parametrize(
    "same",
    [
        ["7", 7, 7.0, b"7", np.int8(7), np.float32(7), decimal.Decimal("7.00"), bytearray(b"7")],
        [0.1, np.float32(0.1), "0.1"],
        [2**70, str(2**70)],
        [("a", 1), ["a", "1"], np.array(["a", "1"])],
        [{"Text": "a", "n": 1, "none": None}, {"n": 1.0, "text": "a"}],
        [
            dt.datetime.fromisoformat("2024-01-02T03:04:05"),
            pd.Timestamp("2024-01-02 03:04:05"),
            np.datetime64("2024-01-02T03:04:05.000"),
        ],
        [True, np.True_, "true"],
    ],
    ids=repr,
)
def test_a_scalar_is_its_text(gate, same):
    assert gate.offer(1)
    assert [gate.offer(key) for key in same] == [True] + [False] * (len(same) - 1)


def test_blank_keys_are_always_new(gate):
    assert gate.offer_many([None, "", " ", pd.NA] * 2) == [True] * 8 and gate.offer("")


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (list, list),
        (iter, list),
        (np.array, np.ndarray),
        (lambda keys: pd.Series(keys, index=[5, 6, 7, 8]), pd.Series),
        (pl.Series, pl.Series),
        (pa.array, pa.BooleanArray),
        (lambda keys: pa.chunked_array([keys[:1], keys[1:]]), pa.BooleanArray),
    ],
)
@pytest.mark.parametrize("keys", [["a", "b", "a", "c"], [1, 2, 1, 3]])
def test_a_batch_gives_a_mask_of_its_own_kind(gate, make, kind, keys):
    gate.offer(keys[3])
    peeked, offered = gate.peek_many(make(keys)), gate.offer_many(make(keys))
    assert isinstance(offered, kind)
    assert kind is not pd.Series or list(offered.index) == [5, 6, 7, 8]
    assert np.asarray(peeked).tolist() == [True, True, True, False]
    assert np.asarray(offered).tolist() == [True, True, False, False]


def test_a_frame_and_its_dicts_are_the_same_rows(gate):
    gate.offer_many(pd.DataFrame({"A": ["x", "y"], "b": [1, None]}))
    assert gate.peek_many([{"a": "x", "b": 1}, {"a": "y"}, {"a": "x"}]) == [False, False, True]


@pytest.mark.parametrize("bad", [object(), {1, 2}, "\ud800", [lambda: 0]], ids=type)
def test_a_wrong_type_names_its_position_and_changes_nothing(gate, bad):
    with pytest.raises(TypeError, match="position 2"):
        gate.offer_many(["a", "b", bad])
    assert gate.stats.offered == 0 and gate.peek("a")
    with pytest.raises(bg.RowTypeError, match="position 1"):
        bg.prep(["a", bad])


def test_filter_new_is_lazy(gate):
    rows = ({"id": n // 2, "n": n} for n in itertools.count())
    assert [row["n"] for row in itertools.islice(gate.filter_new(rows, key="id"), 3)] == [0, 2, 4]
    assert next(rows)["n"] == 5
    with pytest.raises(bg.MissingFieldError, match="position 0"):
        next(gate.filter_new(rows, key="idd"))


def test_exactly_one_thread_wins_each_key(gate):
    keys = [str(n) for n in range(20_000)]
    ways = [
        lambda: sum(map(gate.offer, keys)),
        lambda: sum(gate.offer_many(keys)),
        lambda: gate.offer_many(pl.Series(keys)).sum(),
    ]
    with ThreadPoolExecutor(9) as pool:
        assert sum(pool.map(lambda way: way(), ways * 3)) == 20_000


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_gates_work_in_other_processes(gate, method):
    gate.offer_many(pa.array(["old"]))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(gate.offer_many, [pa.array(["old", "new"])]).to_pylist() == [False, True]
    assert gate.offer("new") and type(pickle.loads(pickle.dumps(gate))) is type(gate)


def test_a_saved_gate_answers_the_same_everywhere(gate, cli):
    gate.offer_many(["a", 7])
    gate.save("a.gate")
    script = "import bloomgate as bg; print(bg.load('a.gate').peek_many(['a', '7', 'b']))"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "1"})
    assert printed == b"[False, False, True]\n"
    assert cli.run("dedupe", "--state", "a.gate", stdin=b"a\n7\nb\n").stdout == b"b\n"
    assert type(bg.load("a.gate")) is type(gate) and not bg.load("a.gate").peek("b")


def test_errors_are_typed():
    for options in [
        {"capacity": 0},
        {"capacity": -1},
        {"capacity": 1e15},
        {"error_rate": 1},
        {"error_rate": float("nan")},
    ]:
        with pytest.raises(bg.OptionError):
            bg.BloomGate(**options)
    with pytest.raises(TypeError, match="windw"):
        bg.BloomGate(windw=3)
    with pytest.raises(FileNotFoundError):
        bg.load("none")
    full = bg.ExactSetGate(2, on_full="error")
    with pytest.raises(bg.GateFullError):
        full.offer_many(pa.array(range(300_000)))
    assert full.stats.offered == 0


def test_the_plain_filter():
    def filled(capacity, start):
        bloom = bg.BloomFilter(capacity, 0.01)
        bloom.update(range(start, start + 900))
        return bg.BloomFilter.from_bytes(bloom.to_bytes())

    both = pickle.loads(pickle.dumps(filled(2000, 0) | filled(2000, 900)))
    assert abs(both.estimated_count - 1800) < 40 and all(n in both for n in range(1800))
    assert (both.add(""), both.add(""), len(both.positions("a"))) == (True, False, both.hashes)
    with pytest.raises(bg.OptionError, match="over its capacity"):
        filled(1000, 0) | filled(1000, 900)
    with pytest.raises(bg.StateError, match="cut short"):
        bg.BloomFilter.from_bytes(both.to_bytes()[:-1])


def test_a_confirmed_gate_loses_nothing():
    stored, asked = set(), []
    gate = bg.ConfirmedGate(bg.BloomGate(1000, 0.3), confirm=lambda key: asked.append(key) or key in stored)
    for key in range(1000):
        assert gate.offer_many([key, key]) == [True, False]
        stored.add(key)
    assert 0 < len(asked) == gate.stats.false_positives < 300 and gate.stats.kept == 1000
    assert not gate.offer(5) and list(gate.filter_new([5, 1000])) == [1000]


def test_a_confirmed_gate_passes_on_exceptions_and_pickles_its_count():
    inner = bg.ExactSetGate()
    inner.offer_many(["a", "b"])
    failing = bg.ConfirmedGate(inner, confirm={"a": False}.__getitem__)
    with pytest.raises(KeyError):
        failing.offer_many(["a", "b"])
    assert failing.stats.false_positives == 0
    assert failing.peek("a") and failing.offer_many(["a", None, None]) == [True] * 3
    assert pickle.loads(pickle.dumps(failing)).stats.false_positives == 1


def test_a_near_gate_is_a_gate_like_the_others():
    story = "Markets rally as the central bank cuts rates"
    now = [1000.0]
    gate = bg.NearGate(shingle="char:5", window=60, clock=lambda: now[0])
    assert isinstance(gate, bg.Gate) and gate.offer(story) and f"{story} - AP" in gate
    assert "bloomgate_kept_total 1" in gate.metrics()
    now[0] += 30
    assert gate.peek(story, within=10) and not gate.peek(story, within=40)
    gate.save("stories")
    loaded = bg.load("stories", clock=lambda: now[0])
    assert type(loaded) is bg.NearGate and loaded.peek_many(pl.Series([story, "other"])).to_list() == [False, True]
    with pytest.raises(bg.OptionError, match="cannot be merged"):
        gate.merge(loaded)
    with pytest.raises(bg.OptionError, match="compares texts"):
        bg.ConfirmedGate(gate, bool).offer(story)
    # The window carries on after a step back of the clock.
    now[0] -= 500
    assert not gate.offer(story)
    now[0] += 40
    assert gate.offer(story)


def test_a_window_follows_its_clock_even_when_that_steps_back():
    now = [7200.0]
    gate = bg.BloomGate(1000, window=120, resolution="10s", clock=lambda: now[0])
    assert gate.offer("a")
    now[0] += 60
    assert not gate.offer("a") and gate.peek("a", within=30) and not gate.peek("a", within=dt.timedelta(minutes=1))
    now[0] -= 3600
    assert not gate.offer("a")
    now[0] += 70
    assert gate.offer("a")


def test_event_time():
    gate = bg.ExactSetGate(window=10, event_time=True)
    assert gate.offer_many(["k"] * 4, at=[10, 1, 12, "1970-01-01T00:00:30Z"]) == [True, False, False, True]
    with pytest.raises(bg.OptionError, match="needs its time"):
        gate.offer("k")


def test_only_what_is_committed_is_stored():
    with pytest.raises(ZeroDivisionError), bg.ExactSetGate(store="seen", normalize=True) as gate:
        gate.offer("Done")
        gate.commit()
        gate.offer("failed")
        with pytest.raises(bg.StateError, match="another writer"):
            bg.ExactSetGate(store="seen")
        raise ZeroDivisionError
    with bg.ExactSetGate(store="seen") as gate:
        assert gate.offer_many(["DONE", "failed"]) == [False, True]
    with pytest.raises(bg.OptionError, match="closed"):
        gate.offer("late")
    with pytest.warns(RuntimeWarning, match="not committed"):
        assert bg.ExactSetGate(store="seen").offer("forgotten")
    with pytest.raises(bg.StateError, match="kind"):
        bg.BloomGate(store="seen")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_write_the_parents_store():
    with bg.ExactSetGate(store="seen") as gate:
        gate.offer("parent")
        if (child := os.fork()) == 0:
            try:
                gate.offer("child") and gate.commit()
            finally:
                os._exit(7 if sys.exc_info()[0] is bg.StateError else 1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert bg.load("seen").peek_many(["parent", "child"]) == [False, True]


def test_shards_are_stable_and_their_gates_merge():
    assert bg.shard("hello", 16) == bg.shard(" Hello", 16, normalize=True) == 14
    parts = [bg.BloomGate(2000) for _ in range(2)]
    for key in range(1800):
        parts[bg.shard(key, 2)].offer(key)
    parts[0].merge(parts[1])
    assert not any(parts[0].peek_many(range(1800))) and abs(parts[0].stats.keys - 1800) < 40


def test_a_gate_from_the_command_keeps_its_fields(cli, samples):
    cli("dedupe", samples / "train.csv", "-f", "text", "--state", "seen")
    gate = bg.load("seen")
    assert not gate.offer_many(pd.read_csv(samples / "train.csv")).any() and "I was charged twice" in gate
    with pytest.raises(bg.RowTypeError, match="text"):
        gate.offer({"text": "I was charged twice"})
