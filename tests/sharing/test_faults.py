"""No fault loses a key or gives a guessed verdict."""

import asyncio
import itertools
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bloomgate as bg
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:a stored gate was dropped")

KINDS = {"exact": bg.ExactSetGate, "bloom": lambda **place: bg.BloomGate(100, 1e-9, **place)}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def keys(*span):
    return [f"key {number}" for number in range(*span)]


def is_offer(request):
    return b"\r\noffer\r\n" in request


def assert_lost(*calls):
    for call in calls:
        with pytest.raises(bg.GateLostError, match="Redis has forgotten"):
            call()


def test_a_retry_after_a_lost_reply_returns_the_first_verdicts(proxy, layout, kind):
    turns = itertools.count()
    gate = kind(store=proxy.url, name="a", layout=layout)
    proxy.loses = lambda request: next(turns) % 3 == 0
    for first in range(0, 30_000, 1500):
        assert gate.offer_many(keys(first - 10, first + 1500)) == [first == 0] * 10 + [True] * 1500
    assert proxy.lost >= 10 and gate.stats.offered == 20 * 1510


def test_verdicts_are_recovered_from_a_snapshot(proxy):
    gate = bg.BloomGate(10_000, 1e-9, store=f"{proxy.url}?timeout=5m", name="a", layout="log")
    other = bg.BloomGate(store=proxy.server.url, name="a")
    gate.offer("first")
    proxy.loses = lambda request: not proxy.lost and is_offer(request) and other.offer_many(keys(1000) * 1000)
    assert gate.offer_many(["first", "key 1", "key 1", "x"]) == [False, True, False, True]
    assert proxy.lost == 1 and not proxy.server("XRANGE", "bloomgate:{a:0}:log", 0, 2)


def test_keys_of_an_offer_that_failed_are_still_new(proxy, layout, kind):
    gate, offers = kind(store=f"{proxy.url}?timeout=1s", name="a", layout=layout), itertools.count()
    gate.offer("key 0")
    batch = keys(3500 if layout == "direct" else 100_000)
    proxy.loses = lambda request: is_offer(request) and next(offers) >= 2
    with pytest.raises(bg.RedisError, match="cannot be reached"):
        gate.offer_many(batch)
    proxy.loses = lambda request: False
    assert gate.offer("unrelated") and gate.offer_many(batch[-1:]) == [True]
    assert gate.offer_many(batch) == [False] + [True] * (len(batch) - 2) + [False]
    assert not any(gate.offer_many(batch))


def stalled_worker(cli, flags, write, *options):
    """A worker that has claimed rows and cannot write them, since nobody reads its output."""
    write("in.txt", "".join(f"row {number:060}\n" for number in range(20_000)))
    worker = cli.start("dedupe", "in.txt", *flags, *options)
    assert worker.stdout.read(1) == b"r"
    return worker


def output_after_kill(worker):
    worker.kill()
    return set((b"r" + worker.communicate()[0]).splitlines()[:-1])


@pytest.mark.parametrize("options", [["--worker", "w", "--lease", "1h"], ["--lease", "1s", "--no-confirm"]])
def test_a_killed_worker_loses_nothing_when_its_input_is_replayed(cli, flags, write, options):
    options = [*options, "--error-rate", "1e-9"]
    written = output_after_kill(stalled_worker(cli, flags, write, *options))
    assert len(written) < 20_000
    again = cli.run("dedupe", "in.txt", *flags, *options).stdout.splitlines()
    assert len(written | set(again)) == 20_000 and len(again) == len(set(again))
    assert cli.run("dedupe", "in.txt", *flags).stdout == b""


def test_a_slow_worker_keeps_its_claims(cli, flags, write):
    worker = stalled_worker(cli, flags, write, "--lease", "1500ms")
    with open("other.txt", "wb") as output:
        other = cli.start("dedupe", "in.txt", *flags, stdout=output)
    time.sleep(2)
    written = b"r" + worker.communicate()[0]
    assert other.wait(60) == 0
    assert sorted((written + Path("other.txt").read_bytes()).splitlines()) == Path("in.txt").read_bytes().splitlines()


def test_rows_that_a_reader_left_in_the_pipe_pass_again(cli, flags, write):
    write("in.txt", "".join(f"{number}\n" for number in range(50_000)))
    worker = cli.start("dedupe", "in.txt", *flags)
    worker.stdout.close()
    assert worker.wait() == 0 and cli("dedupe", "in.txt", *flags)["kept"] == 50_000


def test_a_run_that_fails_frees_its_claims(cli, flags, write):
    write("in.jsonl", "".join(f'{{"id": {number}, "text": "{"x" * 50}"}}\n' for number in range(30_000)) + "{\n")
    assert "line 30001" in cli.error("dedupe", "in.jsonl", *flags, "--lease", "1h", "-w", "out.jsonl")
    assert cli("dedupe", "in.jsonl", *flags, "--skip-bad-rows", "-w", "out.jsonl")["kept"] == 30_000


def test_two_workers_cannot_append_to_one_file(cli, flags, wait_until):
    arguments = ["dedupe", *flags, "-w", "all.txt", "--append"]
    with cli.start(*arguments) as first:
        first.stdin.write(b"a\n")
        wait_until(lambda: Path("all.txt").exists() and Path("all.txt").read_text() == "a\n")
        assert "another run is appending" in cli.error(*arguments, stdin=b"b\n")
    assert Path("all.txt").read_text() == "a\n"


def test_a_python_workers_keys_are_pending_until_it_commits(place):
    other = bg.ExactSetGate(**place)
    with pytest.raises(KeyError), bg.ExactSetGate(worker="w", **place) as gate:
        assert gate.offer("done")
        gate.commit()
        assert gate.offer("undone") and not other.offer("undone")
        raise KeyError
    assert other.peek_many(["done", "undone"]) == [False, True]
    assert other.offer_many(["done", "undone", "undone"]) == [False, True, False]


def test_a_worker_hears_that_its_claims_were_freed(place):
    first = bg.ExactSetGate(worker="w", **place)
    assert first.offer("a") and bg.ExactSetGate(worker="w", **place).peek("a")
    with pytest.raises(bg.StateError, match="claims were freed"):
        first.close()


def test_a_worker_can_commit_after_a_refusal(place):
    with bg.ExactSetGate(2, on_full="error", worker="w", **place) as gate:
        gate.offer("a")
        with pytest.raises(bg.GateFullError):
            gate.offer_many(["b", "c"])
    assert bg.ExactSetGate(**place).peek_many(["a", "b"]) == [False, True]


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


def test_a_restart_is_noticed_unless_everything_was_saved(start, layout, kind):
    server = start()
    place = {"store": server.url, "name": "a", "layout": layout}
    gate, early = kind(**place), kind(**place)
    assert early.offer("early") and gate.offer("saved")
    server("SAVE"), server.kill(), server.start()
    assert gate.offer_many(["saved", "unsaved"]) == [False, True]

    server.kill(), server.start()
    # The version passes the one that `gate` knows, and only its receipt can tell.
    assert all(early.offer(key) for key in keys(5))
    assert_lost(lambda: gate.offer("unsaved"), lambda: early.offer("x"), lambda: kind(**place))
    gate.clear()
    assert gate.offer("saved") and not early.offer("saved")

    server.kill(), (server.folder / "dump.rdb").unlink(), server.start()
    assert_lost(lambda: gate.offer("saved"), lambda: gate.peek("saved"), lambda: gate.stats)


def test_a_flush_is_noticed_even_if_the_gate_was_made_again(start, layout, kind, cli):
    server = start()
    place = {"store": server.url, "name": "a", "layout": layout}
    gate = kind(**place)
    with cli.start("dedupe", "--redis", server.url, "--name", "a") as worker:
        worker.stdin.write(b"a\n")
        assert worker.stdout.readline() == b"a\n"
        server("FLUSHALL")
        assert_lost(lambda: gate.offer("a"))
        output, message = worker.communicate(b"a\n")
    assert (worker.returncode, output) == (2, b"") and b"Redis has forgotten" in message
    assert kind(**place).created
    assert_lost(lambda: gate.offer("a"))


@pytest.mark.parametrize("window", [None, 3600])
def test_the_loss_of_any_one_key_is_noticed(nodes, place, kind, window):
    gate = kind(window=window, **place)
    gate.offer_many(keys(3000) * (100 if place["layout"] == "log" else 1))
    held = [(node, key) for node in nodes for key in node("KEYS", f"*{{{place['name']}:*")]
    assert len(held) >= 2
    for node, key in held:
        dump = node("DUMP", key)
        node("DEL", key)
        assert_lost(lambda: gate.peek_many(keys(3000)), lambda: kind(**place))
        node("RESTORE", key, 0, dump)
    assert not any(gate.offer_many(keys(3000)))


@pytest.mark.parametrize("policy", ["allkeys-random", "allkeys-lru", "volatile-lru"])
def test_eviction_is_noticed(start, layout, policy):
    server = start("maxmemory 8mb", f"maxmemory-policy {policy}")
    gate = bg.BloomGate(100_000, window="1h", store=server.url, name="a", layout=layout)
    gate.offer_many(keys(1000))
    whole = len(server("KEYS", "bloomgate:*"))
    for number in itertools.takewhile(lambda _: len(server("KEYS", "bloomgate:*")) == whole, range(10**6)):
        server("SET", number, "x" * 100_000, "EX", 3600)
    assert_lost(lambda: gate.offer("key 1"))


def test_a_server_out_of_memory_refuses_a_batch_whole(start, layout, kind):
    server = start()
    gate = kind(store=server.url, name="a", layout=layout)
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
    return sum(kind["count"] for kind in node.client.info("errorstats").values())


def test_an_offer_waits_while_its_slot_moves(shared, layout, wait_until):
    nodes = shared["cluster"]
    name = f"moving-{layout}"
    gate = bg.BloomGate(100, 1e-9, store=f"{nodes[0].url}?timeout=5m", name=name, layout=layout)
    gate.offer_many(keys(1000))
    slot = nodes[0]("CLUSTER", "KEYSLOT", f"{{{name}:0}}")
    source, target = sorted(nodes, key=lambda node: -node("CLUSTER", "COUNTKEYSINSLOT", slot))[:2]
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


def test_a_window_of_many_slices_is_asked_in_small_calls(proxy, kind):
    slices = 300
    gate = kind(store=proxy.url, name="a", window="1h", resolution="1s")
    next_second = """local state = cmsgpack.unpack(redis.call('HGET', KEYS[1], 'state'))
                     state.skew = state.skew + 1000
                     redis.call('HSET', KEYS[1], 'state', cmsgpack.pack(state))"""
    direct = kind(store=proxy.server.url, name="a")
    for key in keys(slices):
        assert direct.offer(key)
        proxy.server("EVAL", next_second, 1, "bloomgate:{a:0}:state")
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


@pytest.mark.parametrize("is_lagging", [False, True])
def test_a_sentinel_failover(start, layout, wait_until, is_lagging):
    master = start("repl-diskless-sync-delay 0")
    replica = start(f"replicaof 127.0.0.1 {master.port}")
    wait_until(lambda: replica.client.info()["master_link_status"] == "up")
    watch = [f"sentinel monitor main 127.0.0.1 {master.port} 1", "sentinel down-after-milliseconds main 500"]
    sentinel = start(*watch, sentinel=True)
    wait_until(lambda: any(b"ok" in known for known in sentinel("SENTINEL", "REPLICAS", "main")))
    url = f"redis+sentinel://127.0.0.1:{sentinel.port}/main?timeout=60s"
    gate = bg.ExactSetGate(store=url, name="a", layout=layout)
    assert all(gate.offer_many(keys(100)))
    wait_until(lambda: replica.client.info()["master_repl_offset"] == master.client.info()["master_repl_offset"])
    if is_lagging:
        master("ACL", "SETUSER", "default", "-psync", "-sync")
        master("CLIENT", "KILL", "TYPE", "replica")
        assert gate.offer("never copied")
    master.kill()
    if is_lagging:
        assert_lost(lambda: gate.offer("never copied"))
    else:
        assert gate.offer_many(keys(99, 101)) == [False, True]


def test_an_unreachable_server_is_an_error(start, cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot be reached" in cli.error("dedupe", "--redis", url, "--name", "a", stdin=b"a\n")
    server = start()
    gate = bg.ExactSetGate(store=f"{server.url}?timeout=600ms", name="a")
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(bg.RedisError, match="did not answer"):
        gate.offer("a")
    server.process.send_signal(signal.SIGCONT)
    assert [gate.offer("a"), gate.offer("a")] == [True, False]


def test_an_offer_that_arrives_after_its_client_left_does_no_harm(proxy, layout):
    gate, strays = bg.ExactSetGate(store=proxy.url, name="a", layout=layout), []
    gate.offer("first")
    proxy.loses = lambda request: not strays and is_offer(request) and not strays.append(request)
    assert gate.offer("second")
    gate.close()
    del gate
    with socket.create_connection(("127.0.0.1", proxy.server.port)) as late:
        late.sendall(strays[0])
        assert late.recv(1) == b"*"
    assert bg.ExactSetGate(store=proxy.server.url, name="a").offer_many(["second", "third"]) == [False, True]


def test_a_gate_can_be_deleted(place):
    assert bg.ExactSetGate(**place).offer("a")
    bg.delete(place["store"], place["name"])
    assert bg.ExactSetGate(**place).created


def test_keys_expire_on_time_after_the_servers_clock_steps_back(start, layout):
    server = start()
    gate = bg.ExactSetGate(store=server.url, name="a", layout=layout, window=1, resolution=0.1)
    # As if the gate had last been used when the clock was an hour ahead.
    ahead = """local state = cmsgpack.unpack(redis.call('HGET', KEYS[1], 'state'))
               state.clock = (redis.call('TIME')[1] + 3600) * 1000
               redis.call('HSET', KEYS[1], 'state', cmsgpack.pack(state))"""
    server("EVAL", ahead, 1, "bloomgate:{a:0}:state")
    assert gate.offer_many(["a", "a"]) == [True, False]
    time.sleep(1.3)
    assert gate.offer("a")
