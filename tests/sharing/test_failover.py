"""A client follows the master that Sentinels name."""

import threading
from concurrent.futures import ThreadPoolExecutor

import bloomgate as bg
import pytest
from redis_servers import documented_grants, keys

pytestmark = pytest.mark.filterwarnings("ignore:a stored gate was dropped")


def sentinel_url(*sentinels, timeout="60s"):
    hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in sentinels)
    return f"redis+sentinel://{hosts}/main?timeout={timeout}"


def monitor(server):
    return f"sentinel monitor main 127.0.0.1 {server.port} 1"


def knows_replica(sentinel):
    return any(b"ok" in replica for replica in sentinel("SENTINEL", "REPLICAS", "main"))


def master_port(sentinel):
    _host, port = sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
    return int(port)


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
    wait_until(lambda: knows_replica(leader))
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

    with ThreadPoolExecutor() as threads:
        offering = threads.submit(offer_until_over)
        try:
            wait_until(lambda: won or offering.done())
            leader("SENTINEL", "FAILOVER", "main")
            wait_until(lambda: master_port(follower) == replica.port)
            before = len(won)
            wait_until(lambda: len(won) > before + 10 or offering.done())
        finally:
            is_over.set()
        offering.result()
    assert bg.ExactSetGate(store=replica.url, name="a").offer_many(won).count(True) == 0


def test_sentinels_that_are_down_ignorant_or_behind_are_passed_over(start):
    master = start()
    stale_master = start()
    down = start(sentinel=True)
    down.kill()
    ignorant = start(sentinel=True)
    behind = start(monitor(stale_master), sentinel=True)
    current = start(monitor(master), "sentinel config-epoch main 1", sentinel=True)
    assert bg.ExactSetGate(store=sentinel_url(down, ignorant, behind, current), name="a").offer("a")
    assert master("KEYS", "bloomgate:*") and not stale_master("KEYS", "bloomgate:*")

    # No other Sentinel watches this replica's master, or the misled Sentinel would soon be corrected.
    replica = start(f"replicaof 127.0.0.1 {start().port}")
    misled = start(monitor(replica), sentinel=True)
    problems = {down: "no Sentinel answers", ignorant: "no Sentinel knows", misled: "is not a master"}
    for sentinel, problem in problems.items():
        with pytest.raises(bg.RedisError, match=problem):
            bg.ExactSetGate(store=sentinel_url(sentinel, timeout="1500ms"), name="a")


def test_the_documented_grants_suffice_for_sentinels(start):
    sentinel = start(monitor(start()), sentinel=True)
    sentinel("ACL", "SETUSER", "watcher", "on", ">secret", *documented_grants("watcher"))
    url = f"{sentinel_url(sentinel)}&sentinel_user=watcher&sentinel_password=secret"
    assert bg.ExactSetGate(store=url, name="a").offer("a")
    assert not sentinel.client.acl_log()


def test_a_user_who_lacks_a_grant_for_sentinels_is_told_the_grants(start):
    server = start()
    sentinel = start(monitor(server), sentinel=True)
    sentinel("ACL", "SETUSER", "asker", "on", ">secret", "+sentinel|get-master-addr-by-name")
    with pytest.raises(bg.RedisError) as refusal:
        bg.ExactSetGate(store=f"{sentinel_url(sentinel)}&sentinel_user=asker&sentinel_password=secret", name="a")
    assert " ".join(documented_grants("watcher")) in str(refusal.value)

    server("ACL", "SETUSER", "app", "on", ">secret", *documented_grants("bloomgate"), "-role")
    with pytest.raises(bg.RedisError, match=r"also needs \+role"):
        bg.ExactSetGate(store=sentinel_url(sentinel).replace("//", "//app:secret@"), name="a")
    assert bg.ExactSetGate(store=server.url.replace("//", "//app:secret@"), name="a").offer("a")


@pytest.mark.parametrize("is_lagging", [False, True])
def test_a_failover_after_a_crash(start, pair, layout, wait_until, is_lagging):
    master, replica = pair
    sentinel = start(monitor(master), "sentinel down-after-milliseconds main 2000", sentinel=True)
    wait_until(lambda: knows_replica(sentinel))
    gate = bg.ExactSetGate(store=sentinel_url(sentinel), name="a", layout=layout)
    assert all(gate.offer_many(keys(100)))
    wait_until(lambda: replica.client.info()["master_repl_offset"] == master.client.info()["master_repl_offset"])
    if is_lagging:
        master("ACL", "SETUSER", "default", "-psync", "-sync")
        master("CLIENT", "KILL", "TYPE", "replica")
        assert gate.offer("never copied")
    master.kill()
    if is_lagging:
        with pytest.raises(bg.GateLostError, match="Redis has forgotten"):
            gate.offer("never copied")
    else:
        assert gate.offer_many(keys(99, 101)) == [False, True]
