"""Runs contenders in turn and takes the median of each."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WORK = HERE / "work"
BUILT = HERE.parent / "target" / "release"
RUNS = 5

Command = Sequence[str | Path]


@dataclass
class Contender:
    name: str
    command: Command
    output: Path | None = None
    """The rows that it writes. They are its answer, and are removed before each run."""
    stdin: Path | None = None
    """If set, it is a filter from this file to `output`."""
    leaves: Path | None = None
    """Another file to remove before each run."""
    answer: Callable[[dict[str, Any]], object] = lambda printed: printed["answer"]


@dataclass
class Result:
    name: str
    seconds: float
    megabytes: float
    answer: Any


def ratio(measured: float, target: float | None) -> str:
    if target is None:
        return f"{measured:.1f}x"
    return f"{measured:.2f}x ({target:g}x{'' if measured >= target else ', **missed**'})"


def script(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, HERE / name, *arguments]


def workload(name: str) -> Path:
    path = WORK / name
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        partial = path.with_name(f"partial-{name}")
        subprocess.run(script("workloads.py", name, partial), check=True)
        partial.rename(path)
    return path


def run_once(contender: Contender) -> tuple[float, float, dict[str, Any]]:
    for path in filter(None, [contender.output, contender.leaves]):
        path.unlink(missing_ok=True)
    os.sync()
    with ExitStack() as files:
        stdin = stdout = None
        if contender.stdin and contender.output:
            stdin = files.enter_context(contender.stdin.open("rb"))
            stdout = files.enter_context(contender.output.open("wb"))
        start = time.perf_counter()
        process = subprocess.Popen(contender.command, stdin=stdin, stdout=stdout or subprocess.PIPE)
        printed = json.loads(process.stdout.read()) if process.stdout else {}
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - start
    if status:
        sys.exit(f"{contender.name} failed")
    return printed.get("seconds", elapsed), usage.ru_maxrss * 1024 / 1e6, printed


def race(contenders: Sequence[Contender], runs: int) -> list[Result]:
    """The first round warms the caches and gives the answers; it is not counted."""
    answers = []
    for contender in contenders:
        printed = run_once(contender)[2]
        if contender.output:
            printed = json.loads(subprocess.check_output(script("peers.py", "texts_in", contender.output)))
        answers.append(contender.answer(printed))
    rounds = [[run_once(contender) for contender in contenders] for _ in range(runs)]
    for contender in contenders:
        if contender.output:
            contender.output.unlink(missing_ok=True)
    return [
        Result(contender.name, statistics.median(t[0] for t in times), statistics.median(t[1] for t in times), answer)
        for contender, times, answer in zip(contenders, zip(*rounds, strict=True), answers, strict=True)
    ]
