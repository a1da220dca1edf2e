"""An input that changes during a job is an error.

No test here depends on timing. Each job also has a named pipe to read or to write, and waits there while the test
changes a file.
"""

import os
from pathlib import Path

import numpy as np
import pytest

ROWS = [f"row {number:05} has a few more words in it\n" for number in range(300)]
TEXT = "".join(ROWS)
OTHER_TEXT = "".join(reversed(ROWS))


def replace(path):
    before = path.stat()
    new = Path("new")
    new.write_text(OTHER_TEXT)
    os.utime(new, ns=(before.st_atime_ns, before.st_mtime_ns))
    new.replace(path)


def rewrite(path):
    before = path.stat()
    with path.open("r+") as file:
        file.write(OTHER_TEXT)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    os.truncate(path, len(TEXT) // 2)


def grow(path):
    with path.open("a") as file:
        file.write("one more row\n")


def refill(path):
    path.write_text(OTHER_TEXT * 2)


def run_while_changing(cli, command, change, piped="a row that comes from the pipe\n"):
    """Runs a command that reads `pipe.txt`, and calls `change` once the command has opened that pipe."""
    os.mkfifo("pipe.txt")
    process = cli.start(*command.split())
    with open("pipe.txt", "w") as pipe:
        change()
        pipe.write(piped)
    _, errors = process.communicate(timeout=60)
    return process.returncode, errors.decode()


def assert_refused(outcome, name):
    status, message = outcome
    assert status == 2, message
    assert f"{name}: this input changed during the job" in message
    assert not list(Path().glob("out*"))
    assert not list(Path().glob(".bloomgate*"))


@pytest.mark.parametrize("change", [replace, rewrite, truncate, grow])
def test_every_kind_of_change_is_an_error(cli, write, change):
    data = write("data.txt", TEXT)
    command = "prep data.txt --against pipe.txt --keep last --write out.txt --dropped out.jsonl"
    assert_refused(run_while_changing(cli, command, lambda: change(data)), "data.txt")


@pytest.mark.parametrize(
    "command",
    [
        "prep pipe.txt --against data.txt --write out.txt",
        "prep data.txt pipe.txt --near --write out.txt",
        "inspect data.txt pipe.txt",
        "leakage data.txt pipe.txt --matches out.jsonl",
        "audit train=data.txt test=pipe.txt --fields text --write out",
        "audit train=pipe.txt --fields text --benchmark data.txt --write out",
        "contamination pipe.txt --benchmark data.txt --write out.txt",
        "contamination data.txt --benchmark pipe.txt --write out.txt",
        "fingerprint data.txt pipe.txt",
        "dedupe data.txt pipe.txt --write out.txt",
    ],
)
def test_every_job_checks_every_input(cli, write, command):
    data = write("data.txt", TEXT)
    assert_refused(run_while_changing(cli, command, lambda: rewrite(data)), "data.txt")


def test_files_as_rows_are_checked(cli, write):
    data = write("folder/data.txt", TEXT)
    command = "prep folder --files --against pipe.txt --write out"
    assert_refused(run_while_changing(cli, command, lambda: rewrite(data)), "data.txt")


def test_a_folder_may_not_gain_a_shard(cli, write):
    write("folder/a.txt", TEXT)
    outcome = run_while_changing(cli, "prep folder pipe.txt --write out.txt", lambda: write("folder/b.txt", "new\n"))
    assert_refused(outcome, "folder")


def test_vectors_are_checked(cli, write):
    np.save("vectors.npy", np.eye(2))
    command = "prep pipe.txt --vectors vectors.npy --write out.txt"
    outcome = run_while_changing(cli, command, lambda: np.save("vectors.npy", np.ones((2, 2))), piped="a\nb\n")
    assert_refused(outcome, "vectors.npy")


def test_a_file_replaced_while_its_verdicts_are_applied(cli, write):
    write("first.txt", "".join(f"{number}\n" for number in range(600_000)))
    second = write("second.txt", "same\nsame\nsame\n")
    process = cli.start("prep", "first.txt", "second.txt", "--keep", "last", "--threads", "1", "--write", "-")
    # Output starts in the last pass, and the full pipe then holds the job in the first file.
    process.stdout.read(1)
    write("new", "red\ngreen\nblue\n").replace(second)
    rows, errors = process.communicate(timeout=60)
    assert_refused((process.returncode, errors.decode()), "second.txt")
    assert rows.endswith(b"599999\n")


def test_dedupe_reads_a_log_that_grows(cli, write):
    log = write("log.txt", TEXT)
    command = "dedupe pipe.txt log.txt --threads 1 --write out.txt"
    status, message = run_while_changing(cli, command, lambda: grow(log), piped=ROWS[0])
    assert status == 0, message
    assert Path("out.txt").read_text() == TEXT + "one more row\n"


@pytest.mark.parametrize(("change", "output"), [(refill, "out.txt"), (truncate, "out.txt"), (grow, "out.parquet")])
def test_dedupe_allows_no_other_change(cli, write, change, output):
    log = write("log.txt", TEXT)
    outcome = run_while_changing(cli, f"dedupe log.txt pipe.txt --write {output}", lambda: change(log))
    assert_refused(outcome, "log.txt")
