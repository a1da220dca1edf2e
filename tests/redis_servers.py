"""Real servers on free loopback ports, and a proxy that loses replies."""

import contextlib
import itertools
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

NAMES = (f"gate{number}" for number in itertools.count())


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def until(is_ready, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(redis.RedisError):
            if is_ready():
                return
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


class Server:
    def __init__(self, *lines, sentinel=False, password=None):
        self.folder, self.port, self.sentinel = Path(tempfile.mkdtemp()), free_port(), sentinel
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 1), protocol=2)
        lines = ["bind 127.0.0.1", f"port {self.port}", *([] if sentinel else ['save ""']), *lines]
        (self.folder / "redis.conf").write_text("\n".join(lines) + "\n")
        self.start()

    def start(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        assert program, "`make test` installs Redis"
        command = [program, self.folder / "redis.conf", *["--sentinel"] * self.sentinel]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self.client.ping)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __call__(self, *command):
        return self.client.execute_command(*command)


class Proxy:
    """Passes requests on. It cuts the connection in place of each reply for which `loses(request)` is true."""

    def __init__(self, server):
        self.listener, self.server = socket.create_server(("127.0.0.1", 0)), server
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        self.loses, self.lost = lambda request: False, 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, request = self.listener.accept()[0], bytearray()
                server = socket.create_connection(("127.0.0.1", self.server.port))
                for ends in [(client, server, request, False), (server, client, request, True)]:
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, sink, request, is_reply):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 20):
                if not is_reply:
                    request += data
                elif request:
                    asked, request[:] = bytes(request), b""
                    if self.loses(asked):
                        self.lost += 1
                        break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def servers():
    started = []
    try:
        yield lambda *lines, **options: started.append(Server(*lines, **options)) or started[-1]
    finally:
        for server in started:
            server.kill()
            shutil.rmtree(server.folder)


def form_cluster(start):
    buses = [free_port() for _ in range(3)]
    nodes = [start("cluster-enabled yes", f"cluster-port {bus}") for bus in buses]
    for node, slots in zip(nodes, [(0, 5460), (5461, 10922), (10923, 16383)], strict=True):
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
    with servers() as start:
        yield {"server": [start()], "cluster": form_cluster(start)}


@pytest.fixture(params=["direct", "log"])
def layout(request):
    return request.param


@pytest.fixture(params=["server", "cluster"])
def nodes(request, shared):
    return shared[request.param]


@pytest.fixture
def place(nodes, layout):
    """The options of a new gate, in each layout, on a server and on a Cluster."""
    return {"store": nodes[0].url, "name": next(NAMES), "layout": layout}


@pytest.fixture
def flags(place):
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
