"""A row reaches its reader, or the gate passes it again: kills, signals and readers that die."""

import fcntl
import gzip
import json
import os
import signal
import socket
import struct
import subprocess
import termios
import time
import zlib
from pathlib import Path

import pyarrow.parquet as pq
import pytest

DAY = "".join(f"row {n}\n" for n in range(5000))


def unread(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


def hidden():
    return list(Path().rglob(".*"))


@pytest.fixture
def killed_while_appending(cli, wait_until):
    def kill(output, rows, *flags):
        size = (Path(output).stat().st_size if Path(output).exists() else 0) + len(rows)
        process = cli.start("dedupe", "-w", output, "--append", *flags)
        process.stdin.write(rows)
        wait_until(lambda: Path(output).exists() and Path(output).stat().st_size >= size)
        process.kill()
        process.wait()

    return kill


def test_repair_leaves_another_runs_rows(cli, killed_while_appending):
    first = b'{"item": "mouse"}\n'
    others = "".join(json.dumps({"item": item}) + "\n" for item in ['27" monitor', *range(1000)]).encode()
    killed_while_appending("all.jsonl", first, "--state", "a")
    cli("dedupe", "--state", "b", "-w", "all.jsonl", "--append", stdin=others)
    cli("dedupe", "--state", "a", "-w", "all.jsonl", "--append", stdin=b'{"item": "desk"}\n')
    assert Path("all.jsonl").read_bytes() == first + others + b'{"item": "desk"}\n'
    assert hidden() == []


def test_repair_leaves_what_another_program_appended(cli, killed_while_appending):
    killed_while_appending("all.txt", b"a\n", "--state", "a")
    with open("all.txt", "a") as output:
        output.write("b\nno line break")
    cli("dedupe", "--state", "a", "-w", "all.txt", "--append", stdin=b"c\n")
    assert Path("all.txt").read_text() == "a\nb\nno line break\nc\n"


@pytest.mark.parametrize("next_run", [["--state", "a"], ["--state", "b"], []])
def test_a_write_that_a_kill_tore_is_finished_by_any_later_run(cli, killed_while_appending, next_run):
    rows = b'a,b\n1,x\n2,"half a\nrow"\n'
    killed_while_appending("out.csv", rows, "--format", "csv", "--state", "a")
    os.truncate("out.csv", rows.index(b"row"))
    cli("dedupe", "--format", "csv", "-w", "out.csv", "--append", *next_run, stdin=b"a,b\n3,y\n")
    assert Path("out.csv").read_bytes() == rows + b"3,y\n"


def test_an_open_quote_that_is_not_the_killed_runs_is_neither_cut_nor_appended_to(cli, killed_while_appending):
    command = ["dedupe", "--format", "csv", "--state", "a", "-w", "out.csv", "--append"]
    killed_while_appending("out.csv", b"a,b\n1,x\n", *command[1:5])
    with open("out.csv", "a") as output:
        output.write('2,"half a\n')
    assert "quote open" in cli.error(*command, stdin=b"a,b\n3,y\n")
    with open("out.csv", "a") as output:
        output.write('row"\n')
    cli(*command, stdin=b"a,b\n3,y\n")
    assert Path("out.csv").read_text() == 'a,b\n1,x\n2,"half a\nrow"\n3,y\n'


def test_rows_are_not_appended_to_a_compressed_stream_that_a_kill_left_open(cli, killed_while_appending):
    killed_while_appending("out.txt.gz", b"a\n" * 6)
    assert "killed" in cli.error("dedupe", "-w", "out.txt.gz", "--append", stdin=b"b\n")


def test_a_row_is_not_joined_to_half_a_line_that_the_shell_appends_to(cli, write):
    with write("all.txt", "a\nhal").open("a") as output:
        cli.start("dedupe", "--state", "seen", stdout=output).communicate(b"new\n")
    assert Path("all.txt").read_text() == "a\nhal\nnew\n"


def test_half_a_line_at_the_end_of_a_growing_log_is_left_for_the_next_run(cli, write):
    log = write("log.csv", "id,text\n" + "".join(f"{n},{'x' * 60}\n" for n in range(100_000)))
    process = cli.start("dedupe", log, "-f", "id", "--state", "seen", "--threads", "1")
    assert process.stdout.read(1) == b"i"
    with log.open("a", buffering=1) as writer:
        print("last,hel", end="", file=writer, flush=True)
        assert process.communicate()[0].endswith(b"x\n")
        print("lo", file=writer)
    assert cli.run("dedupe", log, "--state", "seen").stdout == b"id,text\nlast,hello\n"


def test_a_failed_run_does_not_take_back_another_programs_rows(cli, wait_until):
    process = cli.start("dedupe", "-w", "out.txt.gz", "--append")
    process.stdin.write(b"a\n")
    wait_until(lambda: Path("out.txt.gz").exists() and Path("out.txt.gz").stat().st_size > 10)
    with open("out.txt.gz", "ab") as output:
        output.write(b"not this run's")
    process.stdin.write(b"\xff\n")
    assert process.wait(30) == 2
    assert Path("out.txt.gz").read_bytes().endswith(b"not this run's")


@pytest.mark.parametrize("channel", ["pipe", "socket", "named pipe"])
@pytest.mark.parametrize("name", ["day.txt", "day.json"])
def test_rows_that_a_stalled_reader_never_read_are_not_committed(cli, write, wait_until, channel, name):
    source = write(name, DAY if name == "day.txt" else json.dumps([{"n": n} for n in range(1000)]))
    if channel == "named pipe":
        os.mkfifo("fifo")
        reader = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)
        process = cli.start("dedupe", source, "--state", "seen", "-w", "fifo")
    else:
        reader, writer = os.pipe() if channel == "pipe" else [end.detach() for end in socket.socketpair()]
        process = cli.start("dedupe", source, "--state", "seen", stdout=writer)
        os.close(writer)
    wait_until(lambda: unread(reader) > 0)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    os.close(reader)
    assert process.wait(30) == 0
    assert cli("dedupe", source, "--state", "seen")["dropped"] == 0


def test_rows_are_committed_once_a_slow_reader_has_them(cli, wait_until):
    process = cli.start("dedupe", "--state", "seen")
    process.stdin.write(b"a\nb\n")
    wait_until(lambda: unread(process.stdout) == 4)
    time.sleep(0.4)
    assert cli("gate", "stats", "--state", "seen")["keys"] == 0
    assert process.stdout.read(4) == b"a\nb\n"
    wait_until(lambda: cli("gate", "stats", "--state", "seen")["keys"] == 2)
    process.communicate()


def test_a_signal_ends_the_wait_for_a_stalled_reader(cli, write, wait_until):
    process = cli.start("dedupe", write("day.txt", DAY), "--state", "seen")
    wait_until(lambda: unread(process.stdout) == len(DAY))
    process.terminate()
    assert process.wait(30) == 130
    assert cli("gate", "stats", "--state", "seen")["keys"] == 0


@pytest.fixture
def interrupt(cli, wait_until):
    """Sends the bytes down a pipe that stays open, and then Ctrl-C."""

    def interrupt(sent, *flags):
        process = cli.start("dedupe", "--json", *flags)
        process.stdin.write(sent)
        wait_until(lambda: unread(process.stdin) == 0)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0, process.stderr.read()
        assert "signal" in json.loads(process.stdout.read())["notes"][-1]
        assert hidden() == []

    return interrupt


@pytest.mark.parametrize(
    ("name", "flags", "sent", "kept"),
    [
        ("out.txt", [], b"a\nb\na\nhalf a li", b"a\nb\n"),
        ("out.csv", ["-f", "b"], b'a,b\n1,x\n2,"half a\nce', b"a,b\n1,x\n"),
        ("out.json", ["--format", "json"], b'[{"a":1},{"a":1},{"a":2},{"a', b'[\n{"a":1},\n{"a":2}\n]\n'),
        ("out.txt", ["--state", "seen"], b"a\nb\nc", b"a\nb\n"),
    ],
)
def test_ctrl_c_keeps_the_whole_rows_that_a_pipe_brought(interrupt, name, flags, sent, kept):
    interrupt(sent, "-w", name, *flags)
    assert Path(name).read_bytes() == kept


def test_ctrl_c_keeps_rows_that_are_decompressed_or_converted(interrupt):
    packer = zlib.compressobj(wbits=31)
    interrupt(packer.compress(b"a\nb\nhalf") + packer.flush(zlib.Z_SYNC_FLUSH), "-w", "out.txt.gz")
    assert gzip.decompress(Path("out.txt.gz").read_bytes()) == b"a\nb\n"
    interrupt(b'{"a":1}\n{"a":1}\n{"a":2}\n{"a', "-w", "out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"a": [1, 2]}


def test_a_table_in_a_pipe_is_still_known_by_its_first_bytes(cli, write):
    cli("prep", write("in.jsonl", '{"a":1}\n{"a":2}\n'), "-w", "in.parquet")
    cli("dedupe", "-w", "out.parquet", stdin=Path("in.parquet").read_bytes())
    assert pq.read_table("out.parquet").to_pydict() == {"a": [1, 2]}


def test_hidden_files_are_cleared_after_a_kill_and_not_before(cli, wait_until):
    running = cli.start("dedupe", "-w", "out/running.txt")
    killed = cli.start("dedupe", "-w", "out/killed.txt")
    for process in [running, killed]:
        process.stdin.write(DAY.encode() * 30)
    wait_until(lambda: sum(path.stat().st_size == len(DAY) for path in hidden()) == 2)
    killed.kill()
    killed.wait()
    cli("dedupe", "-w", "out/later.txt", stdin=b"a\n")
    running.communicate()
    assert sorted(path.name for path in Path("out").iterdir()) == ["later.txt", "running.txt"]
    assert Path("out/running.txt").read_text() == DAY


def test_the_saved_copy_of_a_pipe_is_cleared_after_a_kill(cli, wait_until):
    Path("scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(Path("scratch").absolute())}
    killed = cli.start("inspect", "-", env=environment)
    wait_until(lambda: any(path.suffix != ".lock" for path in Path("scratch").iterdir()))
    killed.kill()
    killed.wait()
    cli("inspect", "-", stdin=b"a\n", env=environment)
    assert list(Path("scratch").iterdir()) == []


def test_a_closed_output_is_the_null_device(cli, write):
    cli.run("dedupe", write("first.txt", "a\n"), "--state", "state")
    cli.run("dedupe", write("second.txt", "b\n"), "--state", "state", preexec_fn=lambda: os.close(1))
    cli.run("dedupe", "second.txt", "--state", "new state", preexec_fn=lambda: os.close(1))
    for state, unseen in [("state", b"c\n"), ("new state", b"a\nc\n")]:
        assert cli.run("dedupe", "--state", state, stdin=b"a\nb\nc\n").stdout == unseen
