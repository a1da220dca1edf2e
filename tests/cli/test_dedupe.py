import math
import select
from pathlib import Path

import pytest

NUMBERS = "".join(f"{n}\n" for n in range(20_000)).encode()


def test_no_new_row_is_lost_by_default(cli, write):
    source = write("a.txt", NUMBERS * 2)
    report = cli("dedupe", source, "--error-rate", "20%", "-w", "out.txt")
    assert Path("out.txt").read_bytes() == NUMBERS
    assert report["gate"]["capacity"] == 24_000 and report["gate"]["false_positives"] > 0

    alone = cli("dedupe", source, "--error-rate", "20%", "--no-confirm")
    assert alone["kept"] == 20_000 - report["gate"]["false_positives"]
    assert (alone["gate"]["bytes"], alone["gate"]["false_positives"]) == (report["gate"]["bytes"], None)


def test_a_full_filter_grows_rotates_or_stops(cli):
    flags = ["dedupe", "--no-confirm", "--capacity", "1k"]
    grown = cli(*flags, stdin=NUMBERS)
    assert grown["dropped"] <= 200 and grown["gate"]["growths"] > 0
    rotated = cli(*flags, "--on-full", "rotate", stdin=NUMBERS)
    assert rotated["dropped"] <= 200 and rotated["gate"]["bytes"] < 4000
    assert "full at 1000" in cli.error(*flags, "--on-full", "error", "-w", "out.txt", stdin=NUMBERS)


def test_a_size_can_stand_for_the_capacity(cli):
    assert 60_000 < cli("dedupe", "--capacity", "64KB", stdin=b"a\n")["gate"]["bytes"] <= 64_000
    assert cli("dedupe", stdin=b"a\n")["gate"]["capacity"] == 1_000_000


@pytest.mark.parametrize(
    ("flag", "value", "expected"),
    [
        ("--capacity", "0", "at least 1"),
        ("--capacity", "1e15", "bytes of memory"),
        ("--error-rate", "0", "error rate"),
        ("--error-rate", "1", "error rate"),
        ("--error-rate", "NaN", "not a rate"),
        ("--headroom", "0.5", "at least 1"),
    ],
)
def test_impossible_settings(cli, flag, value, expected):
    assert expected in cli.error("dedupe", flag, value, stdin=b"a\n")


@pytest.mark.parametrize(
    ("flags", "first", "repeat", "second"),
    [
        ([], b"a\n", b"a\n", b"b\n"),
        (["-f", "k"], b'{"k":1}\n', b'{"k":1,"x":2}\n', b'{"k":2}\n'),
        (["-f", "k"], b"k,v\r\n1,x\r\n", b"1,y\r\n", b'2,"two\r\nlines"\r\n'),
    ],
)
def test_a_row_comes_out_while_the_pipe_is_open(cli, flags, first, repeat, second):
    process = cli.start("dedupe", *flags)
    for sent, expected in [(first, first), (repeat + second, second)]:
        for byte in sent:
            process.stdin.write(bytes([byte]))
        received = b""
        while len(received) < len(expected):
            assert select.select([process.stdout], [], [], 30)[0], "the row was held back"
            received += process.stdout.read(100)
        assert received == expected
    process.stdin.close()
    assert process.wait(30) == 0


@pytest.mark.smoke
def test_a_closed_pipe_ends_the_run_quietly(cli):
    process = cli.start("dedupe")
    process.stdout.close()
    process.stdin.write(b"a\n")
    assert (process.wait(30), process.stderr.read()) == (0, b"")


@pytest.mark.smoke
def test_a_bad_row_ends_the_run_while_the_pipe_is_open(cli):
    process = cli.start("dedupe")
    process.stdin.write(b'{"a":1}\n{oops\n')
    assert process.wait(30) == 2


def test_append_adds_rows_under_the_same_header(cli, write):
    output = write("all.csv", "a,b\n1,x")
    cli("dedupe", write("new.csv", "A,B\n2,y\n2,y\n"), "-w", output, "--append")
    assert output.read_text() == "a,b\n1,x\n2,y\n"
    assert "differ" in cli.error("dedupe", write("other.csv", "b,a\nz,3\n"), "-w", output, "--append")
    assert output.read_text() == "a,b\n1,x\n2,y\n"


@pytest.mark.smoke
def test_the_sizing_table(cli):
    (row,) = cli("size", "--capacity", "1M", "--error-rate", "0.01", "--headroom", "1")["sizing"]
    assert 1 < row["bits"] / (-1e6 * math.log(0.01) / math.log(2) ** 2) < 1.1
    assert (row["capacity"], row["hashes"], row["bytes"] * 8) == (1_000_000, 8, row["bits"])
    assert row["gate_bytes"] == cli("dedupe", stdin=b"")["gate"]["bytes"]
