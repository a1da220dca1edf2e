"""A worker's keys are only claimed until it commits them."""

import time
from pathlib import Path

import bloomgate as bg
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:a stored gate was dropped")


def stalled_worker(cli, flags, write, *options):
    """A worker that has claimed rows and cannot write them, since nobody reads its output."""
    write("in.txt", "".join(f"row {number:060}\n" for number in range(20_000)))
    worker = cli.start("dedupe", "in.txt", *flags, *options)
    assert worker.stdout.read(1) == b"r"
    return worker


def rest_of_output(worker):
    """All that a stalled worker writes, with the byte that was read from it."""
    output, _errors = worker.communicate()
    return b"r" + output


def output_after_kill(worker):
    worker.kill()
    *whole_lines, _cut_line = rest_of_output(worker).split(b"\n")
    return set(whole_lines)


@pytest.mark.parametrize("options", [["--worker", "w", "--lease", "1h"], ["--lease", "1s", "--no-confirm"]])
def test_a_killed_worker_loses_nothing_when_its_input_is_replayed(cli, flags, write, options):
    options = [*options, "--error-rate", "1e-9"]
    written = output_after_kill(stalled_worker(cli, flags, write, *options))
    assert len(written) < 20_000
    again = cli.run("dedupe", "in.txt", *flags, *options).stdout.splitlines()
    assert len(written | set(again)) == 20_000 and len(again) == len(set(again))
    assert cli.run("dedupe", "in.txt", *flags).stdout == b""


def test_a_slow_worker_keeps_its_claims(cli, flags, write):
    worker = stalled_worker(cli, flags, write, "--lease", "3s")
    with open("other.txt", "wb") as output:
        other = cli.start("dedupe", "in.txt", *flags, stdout=output)
    time.sleep(4)
    written = rest_of_output(worker)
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
