"""Sentinels, and a gate that goes on after it has lost writes."""

import threading

import bloomgate as bg
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:a stored gate was dropped")


def keys(*span):
    return [f"key {number}" for number in range(*span)]


def sentinel_url(*sentinels, timeout="60s"):
    hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in sentinels)
    return f"redis+sentinel://{hosts}/main?timeout={timeout}"


def monitor(server):
    return f"sentinel monitor main 127.0.0.1 {server.port} 1"


@pytest.fixture
def pair(start, wait_until):
    """A master and its replica."""
    master = start("repl-diskless-sync-delay 0")
    replica = start(f"replicaof 127.0.0.1 {master.port}")
    wait_until(lambda: replica.client.info()["master_link_status"] == "up")
    return master, replica


def test_a_planned_failover_loses_no_write(start, pair, layout, wait_until):
    master, replica = pair
    leader = start(monitor(master), sentinel=True)
    follower = start(monitor(master), sentinel=True)
    wait_until(lambda: any(b"ok" in known for known in leader("SENTINEL", "REPLICAS", "main")))
    wait_until(lambda: follower("SENTINEL", "SENTINELS", "main"))
    place = {"store": sentinel_url(follower), "name": "a", "layout": layout}
    gate = bg.ExactSetGate(**place)
    won = []
    is_over = threading.Event()

    def offer_until_over():
        while not is_over.wait(0.002):
            key = f"key {len(won)}"
            assert gate.offer(key)
            won.append(key)

    offering = threading.Thread(target=offer_until_over)
    offering.start()
    try:
        wait_until(lambda: won)
        leader("SENTINEL", "FAILOVER", "main")
        wait_until(lambda: int(follower("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1]) == replica.port)
        before = len(won)
        wait_until(lambda: len(won) > before + 10)
    finally:
        is_over.set()
        offering.join()
    assert bg.ExactSetGate(store=replica.url, name="a").offer_many(won).count(True) == 0


def test_sentinels_that_are_down_ignorant_or_behind_are_passed_over(start, pair):
    master, replica = pair
    stale_master = start()
    down = start(sentinel=True)
    down.kill()
    ignorant = start(sentinel=True)
    behind = start(monitor(stale_master), sentinel=True)
    current = start(monitor(master), "sentinel config-epoch main 1", sentinel=True)
    assert bg.ExactSetGate(store=sentinel_url(down, ignorant, behind, current), name="a").offer("a")
    assert master("KEYS", "bloomgate:*") and not stale_master("KEYS", "bloomgate:*")

    misled = start(monitor(replica), sentinel=True)
    problems = {down: "no Sentinel answers", ignorant: "no Sentinel knows", misled: "is not a master"}
    for sentinel, problem in problems.items():
        with pytest.raises(bg.RedisError, match=problem):
            bg.ExactSetGate(store=sentinel_url(sentinel, timeout="900ms"), name="a")


def test_the_documented_grants_suffice_for_sentinels(start, samples):
    manual = (samples.parent / "docs" / "redis.md").read_text()
    grants = manual.split("ACL SETUSER watcher on >PASSWORD")[1].split("```")[0].split()
    sentinel = start(monitor(start()), sentinel=True)
    sentinel("ACL", "SETUSER", "watcher", "on", ">secret", *grants)
    url = f"{sentinel_url(sentinel)}&sentinel_user=watcher&sentinel_password=secret"
    assert bg.ExactSetGate(store=url, name="a").offer("a")
    assert not sentinel.client.acl_log()


@pytest.mark.parametrize("interface", ["command", "python"])
def test_lost_writes_can_be_accepted(start, layout, cli, interface):
    server = start()
    place = {"store": server.url, "name": "a", "layout": layout}
    gate = bg.ExactSetGate(**place)
    idle = bg.ExactSetGate(**place)
    assert gate.offer("saved")
    server("SAVE")
    assert gate.offer("lost") and idle.offer("also lost")
    server.kill()
    server.start()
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
