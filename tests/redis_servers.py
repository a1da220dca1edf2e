"""Real servers on free loopback ports, and a proxy that loses replies."""

import contextlib
import functools
import itertools
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import bloomgate as bg
import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

NAMES = (f"gate{number}" for number in itertools.count())


def keys(*span):
    return [f"key {number}" for number in range(*span)]


def is_offer(request):
    return b"\r\noffer\r\n" in request


def state_key(name, shard=0):
    return f"bloomgate:{{{name}:{shard}}}:state"


def change_state(node, key, change):
    """Runs the Lua statements `change` on a shard's `state`, in place of a wait or a fault."""
    script = f"""
        local state = cmsgpack.unpack(redis.call('HGET', KEYS[1], 'state'))
        {change}
        redis.call('HSET', KEYS[1], 'state', cmsgpack.pack(state))
    """
    node("EVAL", script, 1, key)


def end_leases(nodes, name):
    for node in nodes:
        for key in node("KEYS", state_key(name, shard="*")):
            change_state(node, key, "for _, lease in pairs(state.leases) do lease.ends = 0 end")


def documented_grants(user):
    """The grants that the manual gives `user`."""
    manual = (Path(__file__).parent.parent / "docs" / "redis.md").read_text()
    return re.search(f"ACL SETUSER {user} on >PASSWORD (.*)", manual).group(1).split()


def port_of(bound):
    _host, port = bound.getsockname()
    return port


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return port_of(free)


def until(is_ready, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(redis.RedisError):
            if is_ready():
                return
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


class Server:
    """A Redis server or a Sentinel, with `lines` in its configuration. Call it to send a command."""

    def __init__(self, *lines, sentinel=False, password=None):
        self.folder = Path(tempfile.mkdtemp())
        self.port = free_port()
        self.is_sentinel = sentinel
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 1), protocol=2)
        configuration = ["bind 127.0.0.1", f"port {self.port}"]
        if not sentinel:
            configuration.append('save ""')
        configuration.extend(lines)
        (self.folder / "redis.conf").write_text("\n".join(configuration) + "\n")
        self.start()

    def start(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        assert program, "`make test` installs Redis"
        command = [program, self.folder / "redis.conf"]
        if self.is_sentinel:
            command.append("--sentinel")
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self.is_up)

    def is_up(self):
        assert self.process.poll() is None, "the server did not start"
        return self.client.ping()

    def restart(self):
        """Kills the server and starts it again, with only what it has saved."""
        self.kill()
        self.start()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __call__(self, *command):
        return self.client.execute_command(*command)


class Proxy:
    """Passes requests on. It cuts the connection in place of each reply for which `loses(request)` is true."""

    def __init__(self, server):
        self.server = server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{port_of(self.listener)}"
        self.loses = lambda request: False
        self.lost = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _address = self.listener.accept()
                server = socket.create_connection(("127.0.0.1", self.server.port))
                unanswered = bytearray()
                for direction in [self.pass_requests, self.pass_replies]:
                    threading.Thread(target=direction, args=(client, server, unanswered), daemon=True).start()

    def pass_requests(self, client, server, unanswered):
        with contextlib.suppress(OSError), client:
            while data := client.recv(1 << 20):
                unanswered += data
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, client, server, unanswered):
        with contextlib.suppress(OSError), server:
            while data := server.recv(1 << 20):
                request = bytes(unanswered)
                unanswered.clear()
                if request and self.loses(request):
                    self.lost += 1
                    break
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def servers():
    """Gives a function that starts a server, and ends all those servers afterwards."""
    started = []

    def start(*lines, **options):
        server = Server(*lines, **options)
        started.append(server)
        return server

    try:
        yield start
    finally:
        for server in started:
            server.kill()
            shutil.rmtree(server.folder)


def form_cluster(start):
    slot_ranges = [(0, 5460), (5461, 10922), (10923, 16383)]
    buses = [free_port() for _ in slot_ranges]
    nodes = [start("cluster-enabled yes", f"cluster-port {bus}") for bus in buses]
    for node, slots in zip(nodes, slot_ranges, strict=True):
        node("CLUSTER", "ADDSLOTSRANGE", *slots)
        for other, bus in zip(nodes, buses, strict=True):
            node("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
    until(lambda: all(b"cluster_state:ok" in node("CLUSTER", "INFO") for node in nodes))
    return nodes


@pytest.fixture
def start():
    """Starts a server that the test may break."""
    with servers() as start:
        yield start


@pytest.fixture(scope="session")
def shared():
    """A server and a Cluster, each as a list of nodes, that tests share and must leave whole."""
    with servers() as start:
        yield {"server": [start()], "cluster": form_cluster(start)}


@pytest.fixture(params=["direct", "log"])
def layout(request):
    return request.param


@pytest.fixture(params=["exact", "bloom"])
def gate_kind(request):
    """Opens an exact gate, or a Bloom gate that soon grows and is practically never wrong."""
    if request.param == "exact":
        return bg.ExactSetGate
    return functools.partial(bg.BloomGate, 100, 1e-9)


@pytest.fixture(params=["server", "cluster"])
def nodes(request, shared):
    return shared[request.param]


@pytest.fixture
def place(nodes, layout):
    """The options of a new gate, in each layout, on a server and on a Cluster."""
    # With the default time-out, a busy machine looks like a server that does not answer.
    return {"store": f"{nodes[0].url}?timeout=1m", "name": next(NAMES), "layout": layout}


@pytest.fixture
def flags(place):
    """The same options, for the command."""
    return ["--redis", place["store"], "--name", place["name"], "--layout", place["layout"]]


@pytest.fixture
def proxy(start):
    proxy = Proxy(start())
    with proxy.listener:
        yield proxy
        proxy.listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def wait_until():
    return until


@pytest.fixture
def port():
    return free_port()
