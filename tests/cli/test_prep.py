import gzip
import os
import resource
import signal
import stat
import time
import zlib
from pathlib import Path

import pyarrow as pa
import pytest


@pytest.mark.smoke
def test_evidence_names_both_rows(cli, samples, lines):
    train, test = samples / "train.csv", samples / "test.csv"
    report = cli("prep", train, "-f", "text", "--against", test, "--dropped", "why.jsonl", "--dry-run")
    assert (report["dropped"], report["dropped_against"], report["written"]) == (5, 2, [])
    assert lines("why.jsonl")[1] == {
        "file": str(train), "row": 7, "line": 9, "match_file": str(test), "match_row": 3,
        "reason": "normalized", "similarity": 1.0,
    }  # fmt: skip


def test_against_deletes_nothing_on_a_guess(cli, samples, write):
    assert "--fields" in cli.error("prep", samples / "train.csv", "--against", samples / "test.csv", "-w", "out.csv")
    cli("prep", write("a.txt", "one\ntwo\n"), "--against", write("b.csv", "sentence\nTWO\n"))
    assert Path("a.clean.txt").read_text() == "one\n"


def test_a_label_changes_what_is_reported_and_not_what_is_dropped(cli, write):
    report = cli("prep", write("a.csv", "text,y\nhi,a\nhi,b\nhi,a\n"), "--label", "y")
    assert (report["dropped"], report["label_conflicts"]) == (1, 1)
    assert [row["label"] for row in report["label_conflict_examples"][0].values()] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "content", "marked"),
    [
        ("a.csv", "a;b\r\n1;x;\r\n1;x", "a;b;is_duplicate\r\n1;x;false\r\n1;x;true"),
        ("a.jsonl", '{"a": 1}\n{"a":1 } \n{}\n',
         '{"a": 1, "is_duplicate": false}\n{"a":1, "is_duplicate": true } \n{"is_duplicate": false}\n'),
    ],
)  # fmt: skip
def test_mark_keeps_every_row(cli, write, name, content, marked):
    cli("prep", write(name, content), "--mark", "-w", f"marked-{name}")
    assert Path(f"marked-{name}").read_bytes().decode() == marked
    assert "already has" in cli.error("prep", f"marked-{name}", "--mark")


def test_keep_names_a_value_that_has_no_order(cli, write):
    message = cli.error("prep", write("a.csv", "t,when\nx,2024-01-01\nx,01/02/2024\n"), "--keep", "max:when")
    assert "line 3" in message and "01/02/2024" in message


def test_compressed_output_is_one_stream_on_any_thread_count(cli, write):
    text = "".join(f"line number {n}\n" for n in range(150_000))
    source = write("a.txt.gz", gzip.compress((text * 2).encode()))
    for extension in ["gz", "zst"]:
        for threads in [1, 3]:
            cli("prep", source, "--threads", threads, "-w", f"{threads}.txt.{extension}")
        assert Path(f"1.txt.{extension}").read_bytes() == Path(f"3.txt.{extension}").read_bytes()
        assert cli("inspect", f"1.txt.{extension}")["distinct"] == 150_000
    assert zlib.decompress(Path("1.txt.gz").read_bytes(), wbits=31).decode() == text
    assert pa.input_stream("1.txt.zst").read().decode() == text


def test_inputs_are_never_written(cli, write):
    source, other = write("a.txt", "a\na\n"), write("b.txt", "b\n")
    Path("link.txt").symlink_to(source)
    os.link(source, "hard.txt")
    assert "is an input" in cli.error("dedupe", source, "-w", "hard.txt", "--append")
    for flags in [["-w", "new/../a.txt"], ["-w", "link.txt"], ["--dropped", source], ["--against", other, "-w", other]]:
        assert "is an input" in cli.error("prep", source, *flags)
    assert "twice" in cli.error("prep", source, "-w", "out.txt", "--dropped", "out.txt")
    with source.open("rb") as stdin:
        assert cli.start("dedupe", "-w", source, stdin=stdin).wait() == 2
    assert source.read_text() == "a\na\n"


def test_an_output_is_replaced_whole_and_keeps_its_mode(cli, write):
    output = write("out.csv", "earlier")
    output.chmod(0o640)
    cli.error("prep", write("bad.csv", "a,b\n1,2\n3\n4,5\n"), "-w", output)
    assert output.read_text() == "earlier"
    cli("prep", write("a.csv", "a\n1\n1\n"), "-w", output)
    assert (output.read_text(), stat.S_IMODE(output.stat().st_mode)) == ("a\n1\n", 0o640)


@pytest.mark.smoke
def test_a_full_disk_leaves_no_partial_file(cli, write):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    source = write("a.txt", "".join(f"{n}\n" for n in range(200_000)))
    assert "out.txt" in cli.error("prep", source, "-w", "new/out.txt", preexec_fn=limit_file_size)


@pytest.mark.smoke
def test_ctrl_c_leaves_no_file(cli):
    process = cli.start("prep", "-", "-w", "out.txt", env=os.environ | {"TMPDIR": "."})
    process.stdin.write(b"some line\n" * 200_000)
    while not list(Path().iterdir()):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert list(Path().iterdir()) == []


@pytest.mark.smoke
def test_text_cannot_drive_the_terminal(cli, write):
    source = write("a\x1b[1m.txt", "\x1b[2J\u202egone\n" * 2)
    for command in ["inspect", "prep"]:
        summary = cli.run(command, source).stdout.decode()
        assert "gone" in summary and "\x1b" not in summary and "\u202e" not in summary


def test_every_pass_finds_the_same_header(cli):
    assert cli.run("prep", "-", "-f", "a", "--keep", "max:s", stdin=b"a,s\nx,1\nx,2\n").stdout == b"a,s\nx,2\n"
    assert cli("prep", "-", "--keep", "max:s", stdin=b"a,s\nx,1\nx,1\n")["dropped"] == 1
