"""What a gate in Redis does when nothing goes wrong."""

import asyncio
import base64
import json
import multiprocessing
import os
import pickle
import random
import subprocess
import time
from pathlib import Path

import bloomgate as bg
import pytest

GOLDEN = Path(__file__).parent.parent / "golden" / "redis-v1.json"


def keys(*span):
    return [f"key {number}" for number in range(*span)]


def held(nodes, place):
    return {key: node("DUMP", key) for node in nodes for key in node("KEYS", f"bloomgate:{{{place['name']}:*")}


def race(arguments):
    place, kind, seed = arguments
    gate = bg.ExactSetGate(**place) if kind == "exact" else bg.BloomGate(1000, 1e-9, **place)
    mine, size = random.Random(seed).sample(keys(10_000), 10_000), [20, 100, 999, 10_000][seed % 4]
    verdicts = [new for at in range(0, 10_000, size) for new in gate.offer_many(mine[at : at + size])]
    return gate.created, [key for key, new in zip(mine, verdicts, strict=True) if new]


@pytest.mark.parametrize("kind", ["exact", "bloom"])
def test_of_eight_racing_processes_one_makes_the_gate_and_one_wins_each_key(place, kind):
    with multiprocessing.get_context("fork").Pool(8) as pool:
        made, won = zip(*pool.map(race, [(place, kind, seed) for seed in range(8)], chunksize=1), strict=True)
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
    gate, start = kind(window=0.3, resolution=0.001, **place), time.monotonic()
    assert all(gate.offer_many(keys(50)))
    wait_until(lambda: gate.peek("key 1", within=0.01))
    wait_until(lambda: kind(**place).offer("key 0"))
    assert time.monotonic() - start >= 0.299
    wait_until(lambda: all(key.endswith(b":state") for key in held(nodes, place)))
    assert gate.offer_many(["key 0", "key 1", "key 0"]) == [True, True, False]


def test_refreshing_keeps_a_key_alive(place, wait_until):
    gate = bg.BloomGate(1000, 1e-9, window=1.5, resolution=0.05, refresh=True, **place)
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
    place, (server,) = {"store": shared["server"][0].url, "name": "trimmed", "layout": "log"}, shared["server"]
    gate, straggler = bg.BloomGate(100_000, 1e-9, **place), bg.BloomGate(**place)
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
    assert cli("gate", "stats", *flags[:4])["dropped"] == alone["dropped"]
    running = bg.ExactSetGate(**place)
    assert running.offer("x") and cli("gate", "clear", *flags[:4])["keys"] == 0 and running.offer("x")
    cli("gate", "delete", *flags[:4])
    assert not held(nodes, place) and "no such gate" in cli.error("gate", "stats", *flags[:4])


def test_both_sides_of_a_fork_work(place):
    gate = bg.ExactSetGate(**place)
    assert gate.offer("before")
    if not (child := os.fork()):
        is_right = [gate.offer(key) for key in ["before", *keys(300), "key 0"]] == [False, *[True] * 300, False]
        gate.close()
        os._exit(0 if is_right else 1)
    assert all(gate.offer(key) and not gate.offer(key) for key in keys(300, 600))
    assert os.waitpid(child, 0)[1] == 0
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


def test_the_documented_grants_suffice_and_passwords_stay_secret(start, layout, cli):
    manual = (Path(__file__).parents[2] / "docs" / "redis.md").read_text()
    grants = manual.split("ACL SETUSER bloomgate on >PASSWORD")[1].split("```")[0].split()
    server = start("requirepass admin", password="admin")
    server("ACL", "SETUSER", "app", "on", ">s3c/r@t", *grants)
    url = server.url.replace("//", "//app:s3c/r@t@")
    for name, options in {"a": {}, "b": {"window": 60}, "c": {"worker": "w"}}.items():
        for kind in [bg.BloomGate, bg.ExactSetGate]:
            place = {"store": url, "name": name + kind.__name__, "layout": layout}
            with kind(**place | options) as gate:
                assert sum(gate.offer_many(keys(1000) * (900 if layout == "log" else 1))) == 1000
                assert "s3c" not in repr(gate) + gate.metrics() + repr(gate.stats)
            with pytest.raises(KeyError), kind(lease=1, **place) as gate:
                raise KeyError(gate.offer("again"))
            assert kind(**place).offer("again")
            assert b"s3c" not in b"".join(
                cli.run("gate", action, "--redis", url, "--name", place["name"]).stdout
                for action in ["stats", "clear", "delete"]
            )
    assert not [entry for entry in server.client.acl_log()]

    wrong = url.replace("r@t", "x")
    for arguments in [
        ["--redis", wrong, "--name", "a"],
        [wrong],
        ["redis://h?sentinel_password=s3c"],
        ["--state", wrong, "--capacity", wrong],
    ]:
        assert "s3c" not in cli.error("dedupe", *arguments)
    with pytest.raises(bg.RedisError, match="the user or the password is wrong"):
        bg.BloomGate(store=wrong, name="a")
    assert "wants a password" in cli.error("dedupe", "--redis", server.url, "--name", "a")
    cli("dedupe", "--redis", server.url, "--name", "a", env={"BLOOMGATE_REDIS_PASSWORD": "admin"})


def test_tls_with_certificates_on_both_sides(start, port, tmp_path):
    def certify(name, *options):
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt"
        subprocess.run([*command.split(), *options], check=True, capture_output=True)

    certify("ca")
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    certify("own", "-CA", "ca.crt", "-CAkey", "ca.key", *extensions)
    files = {"cert": "own.crt", "key": "own.key", "ca-cert": "ca.crt"}
    start(f"tls-port {port}", *(f"tls-{kind}-file {tmp_path / name}" for kind, name in files.items()))
    url = f"rediss://127.0.0.1:{port}"
    gate = bg.ExactSetGate(store=f"{url}?ca=ca.crt&cert=own.crt&key=own.key", name="a")
    assert sum(gate.offer_many(keys(5000) * 2)) == 5000
    with pytest.raises(bg.RedisError, match="certificate"):
        bg.ExactSetGate(store=f"{url}?cert=own.crt&key=own.key", name="a")


def test_gates_of_format_1_still_open(start):
    server = start()
    for key, dump in json.loads(GOLDEN.read_text()).items():
        server("RESTORE", key, 0, base64.b64decode(dump))
    for name in ["direct", "log"]:
        for kind in [bg.BloomGate, bg.ExactSetGate]:
            gate = kind(store=server.url, name=f"{name}-{kind.__name__}", must_exist=True)
            assert gate.offer_many([*keys(150), "released", "new"]) == [False] * 150 + [True, True]
