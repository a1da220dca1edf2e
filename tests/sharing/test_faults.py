"""No fault of a connection or a server loses a key or gives a guessed verdict."""

import itertools
import json
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import bloomgate as bg
import pytest
from redis_servers import change_state, is_offer, keys, port_of, state_key

pytestmark = pytest.mark.filterwarnings("ignore:a stored gate was dropped")


def test_a_retry_after_a_lost_reply_returns_the_first_verdicts(proxy, layout, gate_kind):
    turns = itertools.count()
    gate = gate_kind(store=proxy.url, name="a", layout=layout)
    proxy.loses = lambda request: next(turns) % 3 == 0
    for first in range(0, 30_000, 1500):
        assert gate.offer_many(keys(first - 10, first + 1500)) == [first == 0] * 10 + [True] * 1500
    assert proxy.lost >= 10 and gate.stats.offered == 20 * 1510


def test_verdicts_are_recovered_from_a_snapshot(proxy):
    gate = bg.BloomGate(10_000, 1e-9, store=f"{proxy.url}?timeout=5m", name="a", layout="log")
    other = bg.BloomGate(store=proxy.server.url, name="a")
    gate.offer("first")

    def lose_the_first_reply_while_the_log_is_trimmed(request):
        if proxy.lost or not is_offer(request):
            return False
        other.offer_many(keys(1000) * 1000)
        return True

    proxy.loses = lose_the_first_reply_while_the_log_is_trimmed
    assert gate.offer_many(["first", "key 1", "key 1", "x"]) == [False, True, False, True]
    assert proxy.lost == 1 and not proxy.server("XRANGE", "bloomgate:{a:0}:log", 0, 2)


def test_keys_of_an_offer_that_failed_are_still_new(proxy, layout, gate_kind):
    gate = gate_kind(store=f"{proxy.url}?timeout=3s", name="a", layout=layout)
    offers = itertools.count()
    gate.offer("key 0")
    batch = keys(3500 if layout == "direct" else 100_000)
    proxy.loses = lambda request: is_offer(request) and next(offers) >= 2
    with pytest.raises(bg.RedisError, match="cannot be reached"):
        gate.offer_many(batch)
    proxy.loses = lambda request: False
    assert gate.offer("unrelated") and gate.offer_many(batch[-1:]) == [True]
    assert gate.offer_many(batch) == [False] + [True] * (len(batch) - 2) + [False]
    assert not any(gate.offer_many(batch))


def test_a_server_out_of_memory_refuses_a_batch_whole(start, layout, gate_kind):
    server = start()
    gate = gate_kind(store=server.url, name="a", layout=layout)
    gate.offer("a")
    server("CONFIG", "SET", "maxmemory", 1)
    with pytest.raises(bg.RedisError, match="OOM"):
        gate.offer_many(keys(100))
    assert not gate.peek("a")
    server("CONFIG", "SET", "maxmemory", 0)
    assert all(gate.offer_many(keys(100)))


def test_flushed_scripts_are_sent_again(nodes, place):
    gate = bg.ExactSetGate(**place)
    assert all(gate.offer_many(keys(100)))
    for node in nodes:
        node("SCRIPT", "FLUSH")
    assert gate.offer_many(keys(99, 101)) == [False, True]


def refusals(node):
    return sum(errors["count"] for errors in node.client.info("errorstats").values())


def test_an_offer_waits_while_its_slot_moves(shared, layout, wait_until):
    nodes = shared["cluster"]
    name = f"moving-{layout}"
    gate = bg.BloomGate(100, 1e-9, store=f"{nodes[0].url}?timeout=5m", name=name, layout=layout)
    gate.offer_many(keys(1000))
    slot = nodes[0]("CLUSTER", "KEYSLOT", f"{{{name}:0}}")
    source, target, _bystander = sorted(nodes, key=lambda node: node("CLUSTER", "COUNTKEYSINSLOT", slot), reverse=True)
    parts = sorted(source("CLUSTER", "GETKEYSINSLOT", slot, 100))
    assert len(parts) >= (3 if layout == "direct" else 2)

    def move(part):
        source("MIGRATE", "127.0.0.1", target.port, part, 0, 5000)

    def wait_for_retries(offer):
        before = refusals(source)
        wait_until(lambda: offer.done() or refusals(source) >= before + 3)

    target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
    move(parts[0])
    with ThreadPoolExecutor() as threads:
        offer = threads.submit(gate.offer_many, keys(2000))
        for part in parts[1:]:
            wait_for_retries(offer)
            move(part)
        wait_for_retries(offer)
        for node in [target, *nodes]:
            node("CLUSTER", "SETSLOT", slot, "NODE", target("CLUSTER", "MYID"))
        assert offer.result() == [False] * 1000 + [True] * 1000


def test_a_window_of_many_slices_is_asked_in_small_calls(proxy, gate_kind):
    slices = 300
    gate = gate_kind(store=proxy.url, name="a", window="1h", resolution="1s")
    unproxied = gate_kind(store=proxy.server.url, name="a")
    for key in keys(slices):
        assert unproxied.offer(key)
        change_state(proxy.server, state_key("a"), "state.skew = state.skew + 1000")
    requests = []
    proxy.loses = requests.append
    assert gate.peek_many(keys(1000)) == gate.offer_many(keys(1000)) == [False] * slices + [True] * (1000 - slices)
    call_sizes = [int(size) for size in re.findall(rb'"offered":(\d+)', b"".join(requests))]
    assert max(call_sizes) * slices <= 50_000


@pytest.mark.parametrize("password", [None, "secret"])
def test_a_server_with_too_many_clients_says_so_and_is_waited_for(start, wait_until, password):
    server = start(f'requirepass "{password or ""}"', password=password)
    url = server.url.replace("//", f"//:{password}@") if password else server.url
    gate = bg.ExactSetGate(store=f"{url}?timeout=5m", name="a")
    server("CLIENT", "KILL", "TYPE", "normal")
    server("CONFIG", "SET", "maxclients", 1)
    with pytest.raises(bg.RedisError, match="maxclients"):
        bg.ExactSetGate(store=url, name="a")
    with ThreadPoolExecutor() as threads:
        offer = threads.submit(gate.offer, "a")
        wait_until(lambda: offer.done() or server.client.info("stats")["rejected_connections"] >= 4)
        server("CONFIG", "SET", "maxclients", 100)
        assert offer.result()


def test_an_unreachable_server_is_an_error(start, cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{port_of(closed)}"
        assert "cannot be reached" in cli.error("dedupe", "--redis", url, "--name", "a", stdin=b"a\n")
    server = start()
    gate = bg.ExactSetGate(store=f"{server.url}?timeout=3s", name="a")
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(bg.RedisError, match="did not answer"):
        gate.offer("a")
    server.process.send_signal(signal.SIGCONT)
    assert [gate.offer("a"), gate.offer("a")] == [True, False]


def test_an_offer_that_arrives_after_its_client_left_does_no_harm(proxy, layout):
    gate = bg.ExactSetGate(store=proxy.url, name="a", layout=layout)
    gate.offer("first")
    strays = []

    def keep_the_first_offer_and_lose_its_reply(request):
        if strays or not is_offer(request):
            return False
        strays.append(request)
        return True

    proxy.loses = keep_the_first_offer_and_lose_its_reply
    assert gate.offer("second")
    gate.close()
    del gate
    with socket.create_connection(("127.0.0.1", proxy.server.port)) as late:
        late.sendall(strays[0])
        assert late.recv(1) == b"*"
    assert bg.ExactSetGate(store=proxy.server.url, name="a").offer_many(["second", "third"]) == [False, True]


def test_keys_expire_on_time_after_the_servers_clock_steps_back(start, layout):
    server = start()
    gate = bg.ExactSetGate(store=server.url, name="a", layout=layout, window=1, resolution=0.1)
    # As if the gate had last been used when the clock was an hour ahead.
    change_state(server, state_key("a"), "state.clock = (redis.call('TIME')[1] + 3600) * 1000")
    assert gate.offer_many(["a", "a"]) == [True, False]
    time.sleep(1.3)
    assert gate.offer("a")


def test_a_full_shard_loses_no_key_that_the_other_shards_took(shared):
    nodes = shared["cluster"]
    place = {"store": nodes[0].url, "name": "full-shard"}
    bg.BloomGate(100, 1e-9, **place)
    # The gate may grow no layer, as if it had grown all that it may.
    first_shard = state_key("full-shard")
    (node,) = [node for node in nodes if node("KEYS", first_shard)]
    spec = json.loads(node("HGET", first_shard, "spec"))
    del spec["layers"][1:]
    node("HSET", first_shard, "spec", json.dumps(spec))

    gate = bg.BloomGate(**place)
    batch = keys(spec["shards"] * spec["layers"][0]["capacity"])
    with pytest.raises(bg.GateFullError):
        gate.offer_many(batch)
    assert gate.stats.keys > 0
    gate.close()
    assert all(bg.BloomGate(**place).peek_many(batch))
