"""Every command that writes, when it cannot. Each leaves its folder as it was."""

import gzip
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

WRITERS = {
    "prep": "prep rows.csv -f text -w {}/clean.csv --dropped {}/why.jsonl",
    "parquet": "prep rows.csv -f text -w {}/clean.parquet",
    "near": "prep rows.csv -f text --near -w {}/clean.csv.gz",
    "leakage": "leakage a=rows.csv b=rows.csv -f text --matches {}/found.jsonl",
    "contamination": "contamination rows.csv -f text --benchmark quiz.txt -w {}/clean.csv",
    "fingerprint": "fingerprint rows.csv --save {}/rows.print",
    "dedupe": "dedupe rows.csv -f text -w {}/new.csv --append",
    "state": "dedupe rows.csv -f text --no-confirm --state {}/seen",
    "audit": "audit rows.csv -f text --write {}/clean",
    "page": "audit rows.csv -f text --html {}/page.html",
    "report": "report --data rows.csv --label label --seeds 1 --out {}",
    "figures": "figures --out {}",
}
writers = pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
ROWS = "text,label\n" + "".join(
    f"row {number % 4000} of {number % 4000 * 7919},{number % 2}\n" for number in range(5000)
)


@pytest.fixture(autouse=True)
def inputs(write):
    write("rows.csv", ROWS), write("quiz.txt", "a question that is in no row\n")
    Path("out").mkdir()


def limited(kind, size):
    def apply():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(kind, (size, size))

    return {"preexec_fn": apply}


@writers
def test_a_disk_that_fills_up(cli, command):
    assert "out/" in cli.error(*command.replace("{}", "out").split(), **limited(resource.RLIMIT_FSIZE, 2000))


@writers
def test_a_folder_that_cannot_be_written(cli, command):
    """Root may write to any folder, except this one."""
    assert "/proc" in cli.error(*command.replace("{}", "/proc").split())


@writers
@pytest.mark.smoke
def test_a_closed_pipe_ends_a_command_quietly(cli, command):
    process = cli.start(*command.replace("{}", "out").split())
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("name", [name for name in WRITERS if name not in ("dedupe", "state", "figures")])
def test_ctrl_c(cli, name):
    os.mkfifo("pipe.csv")
    process = cli.start(*WRITERS[name].replace("rows.csv", "pipe.csv", 1).replace("{}", "out").split())
    with open("pipe.csv", "w") as pipe:
        pipe.write(ROWS), pipe.flush()
        time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert process.stderr.read() == b"bloomgate: interrupted\n" and not os.listdir("out")


def test_input_past_a_limit_is_refused_within_little_memory(cli, write):
    megabyte = gzip.compress(b"x" * (1 << 20))
    pq.write_table(pa.table({"a": [1]}), "footer.parquet")
    cases = {
        "128 MiB": write("long.txt.gz", megabyte * 20_000),
        "longer than": write("quoted.csv.gz", gzip.compress(b'a,b\n1,"') + megabyte * 20_000),
        "columns": write("wide.csv", ",".join(map(str, range(200_000))) + "\n"),
        "nest|recursion": write("deep.jsonl", '{"a":' + "[" * 100_000 + "]" * 100_000 + "}\n"),
        "footer.parquet": write("footer.parquet", Path("footer.parquet").read_bytes()[:-8] + b"\xff\xff\xff\x7fPAR1"),
    }
    for causes, path in cases.items():
        message = cli.error("prep", path, "--threads", 2, **limited(resource.RLIMIT_AS, 2 << 30))
        assert any(cause in message for cause in causes.split("|")), message
    header = json.dumps({"descr": "<f4", "fortran_order": False, "shape": "SHAPE"}).replace(
        '"SHAPE"', "(10000000000, 9)"
    )
    write(
        "huge.npy", b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.replace("false", "False").encode()
    )
    assert "cut short" in cli.error("prep", "rows.csv", "--vectors", "huge.npy", **limited(resource.RLIMIT_AS, 2 << 30))


@pytest.mark.smoke
def test_completions_know_the_commands(cli):
    script = cli.run("completions", "bash").stdout.decode()
    ask = 'COMP_WORDS=(bloomgate prep --ne); COMP_CWORD=2; _bloomgate bloomgate --ne prep; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash"], input=f"{script}\n{ask}", text=True) == "--near\n"


@pytest.mark.smoke
def test_a_closed_pipe_does_not_pass_a_check(cli, write):
    write("in.txt", "".join(f"{number % 90_000}\n" for number in range(100_000)))
    with cli.start("prep", "in.txt", "-w", "-", "--fail-above", 0) as run:
        run.stdout.close()
        assert b"--fail-above" in run.stderr.read() and run.wait() == 2
