"""`dedupe` holds a row whose key another worker has only claimed, until the claim is final or lapses."""

import json
import signal
import subprocess
import threading
from pathlib import Path

import pyarrow.parquet as pq
import pytest

ROWS = [f"row {n}\n".encode() for n in range(4000)]
CLAIMED = ROWS[::2]


@pytest.fixture
def keys(cli, flags):
    return lambda: cli("gate", "stats", *flags[:4])["keys"]


@pytest.fixture
def worker(cli, flags):
    """Starts a worker whose input stays open. Its window makes it judge rows as they come."""
    started = []

    def start(*more, **options):
        started.append(cli.start("dedupe", *flags, "--window", "1h", "--lease", "1s", *more, **options))
        return started[-1]

    cli("dedupe", *flags, "--window", "1h")
    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def claimant(worker, keys, wait_until):
    """A live worker that has claimed every other row, for a file that appears only at its end."""
    process = worker("-w", "claimant.txt")
    process.stdin.write(b"".join(CLAIMED))
    wait_until(lambda: keys() == len(CLAIMED))
    return process


def lines(name):
    if name.endswith(".parquet"):
        return [f"{text}\n".encode() for text in pq.read_table(name)["text"].to_pylist()]
    return Path(name).read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize("output", [[], ["-w", "out.txt", "--append"], ["-w", "out.txt"], ["-w", "out.parquet"]])
def test_a_running_worker_writes_the_rows_of_one_that_is_killed(worker, claimant, keys, wait_until, output):
    with open("stdout.txt", "wb") as stdout:
        survivor = worker(*output, "--json", stdout=stdout)
    survivor.stdin.write(b"".join(ROWS))
    wait_until(lambda: keys() == len(ROWS))
    claimant.kill()
    errors = survivor.communicate()[1]
    assert survivor.returncode == 0, errors
    assert sorted(lines(output[1] if output else "stdout.txt")) == sorted(ROWS)
    assert json.loads(errors or Path("stdout.txt").read_text())["kept"] == len(ROWS)
    assert worker().communicate(b"".join(ROWS))[0] == b""


def test_held_rows_come_out_while_the_input_is_idle(worker, claimant):
    survivor = worker()
    survivor.stdin.write(ROWS[0] + ROWS[1])
    assert survivor.stdout.readline() == ROWS[1]
    claimant.kill()
    survivor.stdin.write(ROWS[3])
    assert {survivor.stdout.readline(), survivor.stdout.readline()} == {ROWS[0], ROWS[3]}


@pytest.mark.parametrize("dies", [True, False])
def test_a_file_is_written_again_if_a_claim_lapses_after_it_appeared(worker, claimant, write, wait_until, dies):
    survivor = worker(write("in.txt", b"".join(ROWS)), "-w", "out.txt")
    wait_until(Path("out.txt").exists)
    with pytest.raises(subprocess.TimeoutExpired):
        survivor.wait(0.3)
    if dies:
        claimant.kill()
    claimant.communicate()
    assert survivor.wait(60) == 0
    assert lines("out.txt") == (ROWS if dies else ROWS[1::2])


@pytest.mark.parametrize("output", [["--append"], []])
def test_two_workers_that_hold_each_others_rows_both_finish(worker, claimant, keys, wait_until, output):
    other = worker("-w", "other.txt", *output)
    other.stdin.write(b"".join(ROWS))
    wait_until(lambda: keys() == len(ROWS))
    ending = threading.Thread(target=other.communicate)
    ending.start()
    claimant.communicate(b"".join(ROWS))
    ending.join()
    assert (claimant.returncode, other.returncode) == (0, 0)
    assert (lines("claimant.txt"), lines("other.txt")) == (CLAIMED, ROWS[1::2])


@pytest.mark.parametrize("output", [["--append"], []])
def test_ctrl_c_writes_the_rows_that_are_held(worker, claimant, keys, wait_until, output):
    other = worker("-w", "other.txt", *output)
    other.stdin.write(b"".join(ROWS))
    wait_until(lambda: keys() == len(ROWS))
    other.send_signal(signal.SIGINT)
    assert other.wait(60) == 0
    assert sorted(lines("other.txt")) == sorted(ROWS)


@pytest.mark.parametrize("output", [["--append"], []])
def test_a_worker_does_not_wait_for_ever_on_one_that_waits_for_it(cli, flags, write, output):
    source = write("in.txt", b"".join(ROWS))
    unread = cli.start("dedupe", write("claimed.txt", b"".join(CLAIMED)), *flags)
    assert unread.stdout.read(1) == b"r"
    assert b"idle" in cli.run("dedupe", source, *flags, "--lease", "500ms", "-w", "out.txt", *output).stderr
    unread.communicate()
    assert sorted(lines("out.txt")) == sorted(ROWS)


def test_a_log_that_grows_between_the_passes_does_not_shift_the_next_input(worker, claimant, write, wait_until):
    log = write("log.txt", ROWS[0])
    survivor = worker(log, write("later.txt", ROWS[1] + ROWS[3]), "-w", "out.txt")
    wait_until(Path("out.txt").exists)
    with log.open("ab") as writer:
        writer.write(b"not judged\n")
    claimant.kill()
    assert survivor.wait(60) == 0
    assert lines("out.txt") == [ROWS[0], ROWS[1], ROWS[3]]
