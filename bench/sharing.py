"""Gates in Redis, on a server of our own on loopback."""

import json
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from measure import BUILT, RUNS, ratio


@dataclass
class Load:
    way: str
    capacity: str
    keys: int
    batch: int = 1000
    clients: int = 1
    window_ms: int | None = None


@contextmanager
def server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = shutil.which("redis-server") or "valkey-server"
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.01)
            yield f"redis://127.0.0.1:{port}"
        finally:
            process.kill()


def run_once(load: Load) -> tuple[float, float]:
    """Keys a second, and the share of them that was wrongly called seen."""
    with server() as url:
        arguments = [BUILT / "redis-client", url, load.way, load.capacity, load.keys // load.clients, load.batch]
        commands = [[*arguments, client, *filter(None, [load.window_ms])] for client in range(load.clients)]
        clients = [
            subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            for command in commands
        ]
        assert all(client.stdout and client.stdout.readline() for client in clients)
        assert all(client.stdin and client.stdin.write(b"\n") for client in clients)
        ends = [json.loads(client.communicate()[0]) for client in clients]
    seconds = max(end["end"] for end in ends) - min(end["start"] for end in ends)
    wrong = sum(end["wrong"] for end in ends) / load.keys
    assert wrong < 0.011, f"{load} is outside its error rate"
    return load.keys / seconds, wrong


def race(loads: Sequence[Load]) -> list[tuple[float, float]]:
    rounds = [[run_once(load) for load in loads] for _ in range(RUNS)]
    return [
        (statistics.median(rate for rate, _ in runs), statistics.median(wrong for _, wrong in runs))
        for runs in zip(*rounds, strict=True)
    ]


def speed(rate: float) -> str:
    return f"{rate / 1000:,.0f}k keys/s"


def redis() -> Iterator[str]:
    plain = [("direct", 10**6, 1000, 1.6), ("log", 10**7, 1000, 25), ("log", 10**7, 10_000, 37)]
    loads = [Load(way, "10M", keys, batch) for way, keys, batch, _ in plain]
    (peer, _), *ours = race([Load("setbit", "10000000", 300_000), *loads])
    for (way, _, batch, target), (rate, _) in zip(plain, ours, strict=True):
        yield f"| `{way}`, batches of {batch:,} | {speed(rate)} | SETBIT {speed(peer)} | {ratio(rate / peer, target)} | |"
    # Each capacity is above what that way can offer in one window.
    windows = [("setbit", "1000000", 50_000), ("direct", "1M", 300_000), ("log", "20M", 10**7)]
    (peer, _), *ours = race([Load(way, capacity, keys, window_ms=1200) for way, capacity, keys in windows])
    for (way, target), (rate, _) in zip([("direct", 3), ("log", 50)], ours, strict=True):
        beside = f"GETBIT and SETBIT {speed(peer)}"
        yield f"| `{way}`, a 12-slice window | {speed(rate)} | {beside} | {ratio(rate / peer, target)} | |"


def classic() -> Iterator[str]:
    yield "\n| Keys | Filter | Clients | Batch | `direct` | False positives | `log` | False positives |"
    yield "|--:|--:|--:|--:|--:|--:|--:|--:|"
    runs = [(10**4, "1024KB", 1, batch) for batch in (1, 1000)] + [(10**5, "500KB", 1, batch) for batch in (1, 1000)]
    runs += [(10**5, "500KB", clients, 1) for clients in (2, 4, 8)]
    runs += [(2 * 10**6, "1024KB", clients, 1000) for clients in (1, 2, 4, 8)]
    for keys, size, clients, batch in runs:
        results = race([Load(way, size, keys, batch, clients) for way in ("direct", "log")])
        figures = " | ".join(f"{speed(rate)} | {round(wrong * keys):,} ({wrong:.3%})" for rate, wrong in results)
        yield f"| {keys:,} | {size} | {clients} | {batch:,} | {figures} |"
