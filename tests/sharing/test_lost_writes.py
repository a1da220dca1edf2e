"""A gate notices what Redis has lost, and can go on without it."""

import bloomgate as bg
import pytest
from redis_servers import keys

pytestmark = pytest.mark.filterwarnings("ignore:a stored gate was dropped")


def assert_lost(*calls):
    for call in calls:
        with pytest.raises(bg.GateLostError, match="Redis has forgotten"):
            call()


def test_a_restart_is_noticed_unless_everything_was_saved(start, layout, gate_kind):
    server = start()
    place = {"store": server.url, "name": "a", "layout": layout}
    gate = gate_kind(**place)
    early = gate_kind(**place)
    assert early.offer("early") and gate.offer("saved")
    server("SAVE")
    server.restart()
    assert gate.offer_many(["saved", "unsaved"]) == [False, True]

    server.restart()
    # The version passes the one that `gate` knows, and only its receipt can tell.
    assert all(early.offer(key) for key in keys(5))
    assert_lost(lambda: gate.offer("unsaved"), lambda: early.offer("x"), lambda: gate_kind(**place))
    gate.clear()
    assert gate.offer("saved") and not early.offer("saved")

    (server.folder / "dump.rdb").unlink()
    server.restart()
    assert_lost(lambda: gate.offer("saved"), lambda: gate.peek("saved"), lambda: gate.stats)


def test_a_flush_is_noticed_even_if_the_gate_was_made_again(start, layout, gate_kind, cli):
    server = start()
    place = {"store": server.url, "name": "a", "layout": layout}
    gate = gate_kind(**place)
    with cli.start("dedupe", "--redis", server.url, "--name", "a") as worker:
        worker.stdin.write(b"a\n")
        assert worker.stdout.readline() == b"a\n"
        server("FLUSHALL")
        assert_lost(lambda: gate.offer("a"))
        output, message = worker.communicate(b"a\n")
    assert (worker.returncode, output) == (2, b"") and b"Redis has forgotten" in message
    assert gate_kind(**place).created
    assert_lost(lambda: gate.offer("a"))


@pytest.mark.parametrize("window", [None, 3600])
def test_the_loss_of_any_one_key_is_noticed(nodes, place, gate_kind, window):
    gate = gate_kind(window=window, **place)
    gate.offer_many(keys(3000) * (100 if place["layout"] == "log" else 1))
    held = [(node, key) for node in nodes for key in node("KEYS", f"*{{{place['name']}:*")]
    assert len(held) >= 2
    for node, key in held:
        dump = node("DUMP", key)
        node("DEL", key)
        assert_lost(lambda: gate.peek_many(keys(3000)), lambda: gate_kind(**place))
        node("RESTORE", key, 0, dump)
    assert not any(gate.offer_many(keys(3000)))


@pytest.mark.parametrize("policy", ["allkeys-random", "allkeys-lru", "volatile-lru"])
def test_eviction_is_noticed(start, layout, policy):
    server = start("maxmemory 8mb", f"maxmemory-policy {policy}")
    gate = bg.BloomGate(100_000, window="1h", store=server.url, name="a", layout=layout)
    gate.offer_many(keys(1000))
    whole = len(server("KEYS", "bloomgate:*"))
    for number in range(10**6):
        if len(server("KEYS", "bloomgate:*")) != whole:
            break
        server("SET", number, "x" * 100_000, "EX", 3600)
    assert_lost(lambda: gate.offer("key 1"))


@pytest.mark.parametrize("interface", ["command", "python"])
def test_lost_writes_can_be_accepted(start, layout, cli, interface):
    server = start()
    place = {"store": server.url, "name": "a", "layout": layout}
    gate = bg.ExactSetGate(**place)
    idle = bg.ExactSetGate(**place)
    assert gate.offer("saved")
    server("SAVE")
    assert gate.offer("lost") and idle.offer("also lost")
    server.restart()
    with pytest.raises(bg.GateLostError, match="bloomgate gate accept-loss"):
        gate.offer("lost")

    if interface == "command":
        assert cli("gate", "accept-loss", "--redis", server.url, "--name", "a")["keys"] == 1
    else:
        bg.accept_loss(server.url, "a")
    assert gate.offer_many(["saved", "lost"]) == [False, True]
    assert idle.offer_many(["saved", "lost", "also lost"]) == [False, False, True]
    assert not any(bg.ExactSetGate(**place).offer_many(["saved", "lost", "also lost"]))


def test_a_lost_layer_can_be_accepted_but_not_lost_released_keys(start):
    server = start()
    place = {"store": server.url, "name": "a"}
    gate = bg.BloomGate(100, 1e-9, **place)
    gate.offer_many(keys(150))
    server("DEL", "bloomgate:{a:0}:0:1")
    with pytest.raises(bg.GateLostError, match="accept-loss"):
        gate.offer("key 0")
    bg.accept_loss(server.url, "a")
    assert gate.offer_many(keys(150)) == [False] * 100 + [True] * 50

    with pytest.raises(KeyError), bg.BloomGate(**place) as failing:
        raise KeyError(failing.offer("undone"))
    server("DEL", "bloomgate:{a:0}:released")
    with pytest.raises(bg.GateLostError, match="part of it is gone") as refusal:
        bg.accept_loss(server.url, "a")
    assert "accept-loss" not in str(refusal.value)
