"""The examples and the manual's code run."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

import bloomgate as bg
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

ROOT = Path(__file__).parent.parent


def example(name, *arguments):
    return subprocess.check_output([sys.executable, ROOT / "examples" / f"{name}.py", *arguments], text=True)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(
            f"docs/{name}.md"
            for name in ["datasets", "streams", "python", "redis", "experiment", "similar", "audit", "reference"]
        ),
    ],
)
def test_the_manuals_code_runs(samples, page, start):
    shutil.copytree(samples, "samples")
    text = (ROOT / page).read_text().replace("redis://localhost:6379", start().url)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    names = {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)  # noqa: S102
        else:
            code = code.replace("cargo run --release --", "bloomgate")
            subprocess.run(["bash", "-eo", "pipefail", "-c", code], env=os.environ | path, check=True)


def test_recipes(samples):
    assert example("own_files", samples / "train.csv") == "20 new rows\n[True, False]\n"
    assert [example("restarts").count("shipping") for _ in range(2)] == [3, 0]
    assert re.search(
        r"(?s)again: True.*new: False.*\nbloomgate_rotations_total 5\n", example("rotation_and_monitoring")
    )
    assert re.fullmatch(r"5000 kept, .* [1-9]\d+\n", example("confirm_with_sqlite"))
    assert example("loader_workers") == "700 rows\n"


def test_the_tour():
    expected = {
        "1_filter_by_hand": r"100 of 100\n.*seen: \d{2,3} of 10000",
        "2_three_gates": r"kept 80000 .*kept 50000 .*kept 49\d{3} ",
        "3_streaming_classifier": r"trained on \d{4} of 5000, accuracy 0\.9.*about space",
        "4_measuring_errors": r"filling: 0\.[12].*full: 0\.[789]",
        "5_in_production": r"\[True, False, True\].*second run ships \[\]\n1000 users .* [1-9]",
    }
    for name, pattern in expected.items():
        assert re.search(pattern, example(f"tour/{name}"), re.DOTALL)


@pytest.mark.parametrize("crash_in", ["flush", "commit"])
def test_the_kafka_loop_loses_nothing_in_a_crash(crash_in):
    """Against librdkafka's mock cluster, which lives as long as the client that made it."""
    forward_batch = runpy.run_path(ROOT / "examples" / "kafka_dedupe.py")["forward_batch"]
    cluster = Producer({"test.mock.num.brokers": 1})
    (broker,) = cluster.list_topics(timeout=30).brokers.values()
    address = {"bootstrap.servers": f"{broker.host}:{broker.port}"}
    for number in range(300):
        cluster.produce("in", b"event %d" % (number % 200), partition=0)
    assert cluster.flush(30) == 0

    def consumer(topic):
        client = Consumer(address | {"group.id": topic, "enable.auto.commit": False, "auto.offset.reset": "earliest"})
        client.assign([TopicPartition(topic, partition) for partition in range(4)])
        return client

    class Crashing:
        """Fails in the chosen call, once it has handled a message."""

        def __init__(self, client):
            self.client, self.produced = client, False

        def __getattr__(self, name):
            self.produced |= name == "produce"
            if name == crash_in and (self.produced or name == "commit"):
                raise InterruptedError
            return getattr(self.client, name)

    def forward_all(wrap):
        source, forwarded, deadline = consumer("in"), 0, time.monotonic() + 60
        try:
            with bg.ExactSetGate(store="seen") as gate:
                while forwarded < 300 and time.monotonic() < deadline:
                    forwarded += forward_batch(wrap(source), wrap(Producer(address)), gate, "out")
        finally:
            source.close()

    with pytest.raises(InterruptedError):
        forward_all(Crashing)
    forward_all(lambda client: client)
    output, received, deadline = consumer("out"), set(), time.monotonic() + 60
    while len(received) < 200 and time.monotonic() < deadline:
        received |= {message.value() for message in output.consume(1000, timeout=0.5)}
    output.close()
    assert received == {b"event %d" % number for number in range(200)}
