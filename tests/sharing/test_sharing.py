"""What a gate in Redis does when nothing goes wrong."""

import asyncio
import multiprocessing
import os
import pickle
import random
import time
from pathlib import Path

import bloomgate as bg
import pytest
from redis_servers import keys


def held(nodes, place):
    """The names of a gate's keys in Redis."""
    return [key for node in nodes for key in node("KEYS", f"bloomgate:{{{place['name']}:*")]


def race(place, kind, seed):
    """Offers 10,000 keys in an order of its own. Returns whether it made the gate, and the keys that it won."""
    gate = bg.ExactSetGate(**place) if kind == "exact" else bg.BloomGate(1000, 1e-9, **place)
    mine = random.Random(seed).sample(keys(10_000), 10_000)
    size = [20, 100, 999, 10_000][seed % 4]
    verdicts = [new for at in range(0, 10_000, size) for new in gate.offer_many(mine[at : at + size])]
    return gate.created, [key for key, new in zip(mine, verdicts, strict=True) if new]


@pytest.mark.parametrize("kind", ["exact", "bloom"])
def test_of_eight_racing_processes_one_makes_the_gate_and_one_wins_each_key(place, kind):
    with multiprocessing.get_context("fork").Pool(8) as pool:
        made, won = zip(*pool.starmap(race, [(place, kind, seed) for seed in range(8)], chunksize=1), strict=True)
    assert sum(made) == 1
    assert sorted(key for part in won for key in part) == sorted(keys(10_000))


def test_the_error_rate_holds_far_past_capacity(place):
    gate = bg.BloomGate(1000, 0.01, **place)
    gate.offer_many(keys(100_000))
    wrong = gate.peek_many(keys(100_000, 200_000)).count(False) / 100_000
    assert 0 < wrong <= 0.01 and gate.stats.growths > 0
    assert gate.stats.error_rate == pytest.approx(wrong, rel=0.3)
    assert not any(bg.BloomGate(**place).peek_many(keys(100_000)))


def test_a_direct_filter_has_its_stated_size_and_is_spread_and_split(shared):
    for nodes, size in [(shared["cluster"], 500_000), (shared["server"], 100_000_000)]:
        place = {"store": nodes[0].url, "name": "sized"}
        gate = bg.BloomGate(f"{size // 1000}KB", **place)
        known = gate.stats.bytes
        gate.offer_many(keys(5000))
        lengths = [[node("STRLEN", key) for key in node("KEYS", "*{sized:*:0:0")] for node in nodes]
        assert 0.99 * size < known == sum(map(sum, lengths)) == gate.stats.bytes <= size
        assert all(lengths) and max(map(max, lengths)) <= 1.01 * 2**25
        assert not bg.BloomGate(f"{size // 1000}KB", **place).offer("key 1")


def test_peeking_writes_nothing(nodes, place):
    gate = bg.BloomGate(window="1h", **place)
    gate.offer("old")
    writes = [node.client.info("persistence")["rdb_changes_since_last_save"] for node in nodes]
    assert bg.BloomGate(**place).peek_many(["old", "new", "new"]) == [False, True, True]
    assert gate.peek("new") and gate.stats.offered == 1
    assert writes == [node.client.info("persistence")["rdb_changes_since_last_save"] for node in nodes]


@pytest.mark.parametrize("kind", [bg.BloomGate, bg.ExactSetGate])
def test_a_window_forgets_on_the_servers_clock_and_leaves_only_its_state(nodes, place, kind, wait_until):
    gate = kind(window=0.3, resolution=0.001, **place)
    start = time.monotonic()
    assert all(gate.offer_many(keys(50)))
    wait_until(lambda: gate.peek("key 1", within=0.01))
    wait_until(lambda: kind(**place).offer("key 0"))
    assert time.monotonic() - start >= 0.299
    wait_until(lambda: all(key.endswith(b":state") for key in held(nodes, place)))
    assert gate.offer_many(["key 0", "key 1", "key 0"]) == [True, True, False]


def test_refreshing_keeps_a_key_alive(place, wait_until):
    gate = bg.BloomGate(1000, 1e-9, window=3, resolution=0.05, refresh=True, **place)
    gate.offer_many(["idle", "busy"])
    wait_until(lambda: gate.offer("busy") or gate.peek("idle"))
    assert gate.peek_many(["idle", "busy"]) == [True, False] and gate.stats.kept == 2


def test_event_time_needs_the_log(place):
    if place["layout"] == "direct":
        with pytest.raises(bg.OptionError, match="needs the log layout"):
            bg.ExactSetGate(window=120, event_time=True, **place)
    else:
        assert bg.ExactSetGate(window=120, event_time=True, **place).offer_many(["a", "a"], at=[0, 100]) == [1, 0]
        assert bg.ExactSetGate(**place).offer_many(["a", "a"], at=[110, 131]) == [False, True]


def test_the_log_is_trimmed_behind_snapshots_and_stragglers_catch_up(shared):
    (server,) = shared["server"]
    place = {"store": server.url, "name": "trimmed", "layout": "log"}
    gate = bg.BloomGate(100_000, 1e-9, **place)
    straggler = bg.BloomGate(**place)
    assert straggler.offer("early")
    for _ in range(20):
        gate.offer_many(keys(100_000))
    assert server("XLEN", "bloomgate:{trimmed:0}:log") < 40
    assert straggler.offer_many(["early", "key 7", "late"]) == [False, False, True]
    assert bg.BloomGate(**place).stats == gate.stats


def test_settings_are_adopted_and_creation_is_announced(place, flags, cli, caplog):
    with pytest.raises(bg.StateError, match="no such gate"):
        bg.BloomGate(must_exist=True, **place)
    assert "no such gate" in cli.error("dedupe", *flags, "--must-exist")
    assert bg.BloomGate(5000, normalize=True, **place).created and "created the gate" in caplog.text
    assert bg.BloomGate(**place).offer_many(["Red fox", "red  fox"]) == [True, False]
    assert cli.run("dedupe", *flags, stdin=b"RED FOX\noak\n").stdout == b"oak\n"
    other = "log" if place["layout"] == "direct" else "direct"
    for options, named in [({"capacity": 6000}, "capacity"), ({"layout": other}, "layout"), ({"window": 1}, "window")]:
        with pytest.raises(bg.StateError, match=f"its {named}"):
            bg.BloomGate(**place | options)
    with pytest.raises(bg.StateError, match="its kind"):
        bg.ExactSetGate(**place)


def test_the_command_shares_looks_after_and_deletes_a_gate(nodes, place, flags, cli, samples):
    first = cli.run("dedupe", samples / "train.csv", "-f", "text", *flags, "-w", "all.csv")
    assert b"created the gate" in first.stderr
    assert "never replaced" in cli.error("dedupe", samples / "test.csv", *flags, "-w", "all.csv")
    second = cli("dedupe", samples / "test.csv", *flags, "-w", "all.csv", "--append")
    alone = cli("dedupe", samples / "train.csv", samples / "test.csv", "-f", "text", "-w", "alone.csv")
    assert Path("all.csv").read_bytes() == Path("alone.csv").read_bytes()
    assert second["gate"]["confirmed"] and not second["created"] and second["dropped"] < alone["dropped"]
    address = ["--redis", place["store"], "--name", place["name"]]
    assert cli("gate", "stats", *address)["dropped"] == alone["dropped"]
    running = bg.ExactSetGate(**place)
    assert running.offer("x") and cli("gate", "clear", *address)["keys"] == 0 and running.offer("x")
    cli("gate", "delete", *address)
    assert not held(nodes, place) and "no such gate" in cli.error("gate", "stats", *address)


def test_a_gate_can_be_deleted(place):
    assert bg.ExactSetGate(**place).offer("a")
    bg.delete(place["store"], place["name"])
    assert bg.ExactSetGate(**place).created


def test_both_sides_of_a_fork_work(place):
    gate = bg.ExactSetGate(**place)
    assert gate.offer("before")
    child = os.fork()
    if child == 0:
        is_right = [gate.offer(key) for key in ["before", *keys(300), "key 0"]] == [False, *[True] * 300, False]
        gate.close()
        os._exit(0 if is_right else 1)
    assert all(gate.offer(key) and not gate.offer(key) for key in keys(300, 600))
    _child, status = os.waitpid(child, 0)
    assert status == 0
    assert gate.offer_many(["key 1", "after"]) == [False, True]
    assert not pickle.loads(pickle.dumps(gate)).offer("after")


def test_the_awaitable_form(place):
    async def visit():
        async with bg.AsyncGate(bg.ExactSetGate(**place)) as gate:
            verdicts = await asyncio.gather(*map(gate.offer, [*keys(100) * 3, object()]), return_exceptions=True)
            assert verdicts[:300] == [True] * 100 + [False] * 200 and isinstance(verdicts[300], bg.RowTypeError)
            assert await gate.offer_many(["key 1", "x"]) == [False, True] and await gate.peek("y")
            assert (await gate.stats()).kept == 101

    asyncio.run(visit())
