import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest_plugins = ["redis_servers"]

ROOT = Path(__file__).resolve().parent.parent
ENTRY_POINT = Path(sys.executable).with_name("bloomgate")
"""The command that the Python package installs."""
BINARY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / "bloomgate"
"""The command that Cargo builds."""


def pytest_configure(config):
    config.addinivalue_line("markers", "smoke: the test runs Cargo's binary as well as Python's entry point")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("smoke"):
        metafunc.parametrize("cli", [ENTRY_POINT, BINARY], ids=["python", "cargo"], indirect=True)


class Command:
    """Runs the command in a test's own folder."""

    def __init__(self, path):
        self.path = path

    def run(self, *args, status=0, stdin=b"", **options):
        command = [self.path, *map(str, args)]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, check=False, **options)
        assert done.returncode == status, done.stderr.decode()
        return done

    def __call__(self, *args, **options):
        done = self.run(*args, "--json", **options)
        return json.loads(done.stderr or done.stdout)

    def error(self, *args, **options):
        """The message of a run that must fail and leave its folder as it was."""
        before = sorted(Path().rglob("*"))
        message = self.run(*args, status=2, **options).stderr.decode()
        assert sorted(Path().rglob("*")) == before
        assert "panicked" not in message
        return message

    def start(self, *args, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([self.path, *map(str, args)], bufsize=0, **pipes | options)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(request):
    path = getattr(request, "param", ENTRY_POINT)
    assert path.exists(), f"{path} is missing; `make test` builds it"
    return Command(path)


@pytest.fixture
def write():
    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def lines():
    return lambda name: [json.loads(line) for line in Path(name).read_text().splitlines()]


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets; docs/contributing.md lists them."""
    folder = os.environ.get("BLOOMGATE_DATA")
    if not folder:
        pytest.skip("BLOOMGATE_DATA does not name the folder of public datasets")
    assert (ROOT / folder).is_dir(), f"BLOOMGATE_DATA names {folder}, which is not a folder"
    return (ROOT / folder).resolve()


@pytest.fixture(scope="session")
def samples():
    return ROOT / "samples"
