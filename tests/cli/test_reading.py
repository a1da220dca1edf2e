"""Files as people save them, and files that are broken."""

import csv
import gzip
import io
import json
import re
from pathlib import Path

import pytest

ROWS = [["id", "text", "label"], [1, "red, fox", "a"], [2, 'say "hi"', "b"], [3, "red, fox", "a"], [4, "café", "c"]]


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


CLEAN = table()
SAVED = {
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "tabs, all quoted": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "tabs, never quoted": "".join("\t".join(map(str, row)) + "\n" for row in ROWS),
    "spaces": 'id, text, label\n1, "red, fox", a\n2, "say ""hi""", b\n3, "red, fox", a\n4, café, c\n',
    "spaces, but not before quotes": CLEAN.replace(",", ", ").replace(', "', ',"').replace(",  ", ", "),
    "sep line": "sep=;\n" + table(delimiter=";"),
    "bom": "\ufeff" + CLEAN,
    "crlf": table(lineterminator="\r\n"),
    "cr": table(lineterminator="\r"),
    "blank rows": "\n" + CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n",
    "title": "Tickets, March\n\n" + CLEAN,
    "padded title": "Tickets,,\n" + CLEAN,
    "export details": "Exported by,Support\nRows,4\n\n" + CLEAN,
    "comments": "# exported, by Support\n# rows: 4\n" + CLEAN,
    "python on windows": table(lineterminator="\r\r\n"),
    "header case": CLEAN.replace("id,text,label", "ID,Text ,LABEL"),
    "no final newline": CLEAN.rstrip(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_table_reads_as_the_clean_one(cli, write, name):
    saved = write("saved.csv", SAVED[name])
    assert cli("prep", write("clean.csv", CLEAN), saved, "--dry-run")["dropped"] == 4
    report = cli("prep", saved, "--fields", "text")
    assert (report["rows"], report["dropped"]) == (4, 1)
    expected = [
        line for line in re.findall(r"[^\r\n]*(?:\r*\n|\r|$)", SAVED[name]) if not line.lstrip('"').startswith("3")
    ]
    assert Path("saved.clean.csv").read_bytes().decode() == "".join(expected)
    assert bool(report["notes"]) == any(word in name for word in ["title", "details", "comments"])


@pytest.mark.parametrize(
    ("encoding", "flags"),
    [("latin-1", ["--encoding", "latin-1"]), ("utf-16", []), ("utf-16-be", ["--encoding", "utf-16be"])],
)
def test_other_encodings_are_written_back_as_they_came(cli, write, encoding, flags):
    cli("prep", write("a.csv", CLEAN.encode(encoding)), "-f", "text", *flags)
    assert Path("a.clean.csv").read_bytes() == table(ROWS[:3] + ROWS[4:]).encode(encoding)


@pytest.mark.parametrize(
    ("name", "content", "flags", "expected"),
    [
        ("a.csv", CLEAN.encode("latin-1"), [], ["a.csv, line 5", "--encoding"]),
        ("a.txt", b"ok\n\x82\xff\n", ["--encoding", "shift_jis"], ["line 2", "--encoding"]),
        ("a.jsonl", b'{"a":1,"b":"\xff"}\n', ["-f", "a"], ["line 1", "--encoding"]),
        ("a.csv", CLEAN.encode("utf-16-le"), [], ["UTF-16", "--encoding"]),
        ("a.csv", 'a,b\n1,x\n2,"open\n3,y\n', [], ["line 3", "quote"]),
        ("a.csv", "a,b\n1,x\n2,y,z\n3,y\n", [], ["line 3", "3 cells"]),
        ("a.csv", "a,b;c\n1,2;3\n4,5;6\n", [], ["--delimiter"]),
        ("a.csv", "1,5;2,5\n1,7;3,5\n", ["--no-header"], ["--delimiter"]),
        ("a.csv", "a\ncafé\n".encode("euc-jp"), ["--encoding", "euc-jp"], ["cannot be written back"]),
        ("a.json", '[{"a":1},\n{"a":2}', [], ["line 1", "cut short"]),
        ("a.json", '{\n"data": []\n}', [], ["one JSON object"]),
        ("a.csv", CLEAN, ["-f", "txt"], ['no field "txt"', '"id", "text", "label"']),
        ("a.csv", "a,a\n1,2\n", ["-f", "a"], ["columns 1 and 2"]),
        ("a.jsonl", '{"a":1}\n{"a":\n', [], ["line 2", "JSON"]),
        ("a.jsonl", '{"a":{"b":1}}\n', ["-f", "a.c"], ['no field "a.c"']),
        ("a.jsonl", '{"a":' + "[" * 5000 + "]" * 5000 + "}", [], ["limit of 200"]),
        ("a.jsonl", '{"b":1,"a":' + "[" * 5000 + "]" * 5000 + "}", ["-f", "b"], ["limit of 200"]),
        ("a.csv", "," * 200_000 + "x\n", [], ["limit of 100000"]),
        ("a.csv.gz", gzip.compress(CLEAN.encode() * 50)[:-12], [], ["a.csv.gz", "cut short"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) and value else "",
)
def test_bad_input_is_named_and_leaves_no_output(cli, write, name, content, flags, expected):
    message = cli.error("prep", write(name, content), *flags, "--dropped", "why.jsonl")
    assert all(part in message for part in expected), message


def test_a_row_past_the_limit_is_refused(cli, write):
    bomb = gzip.compress(b"x" * (1 << 20))
    message = cli.error("inspect", write("a.txt.gz", gzip.compress(b"one\n") + bomb * 2000))
    assert "line 2" in message and "128 MiB" in message


def test_bad_rows_can_be_set_aside(cli, write):
    source = write("a.csv", b'a,b\n1,x\n2,"open\n3,\xff\n4\n5,"y"\n1,x\n')
    report = cli("prep", source, "--skip-bad-rows")
    assert (report["rows"], report["dropped"], report["bad_rows"]) == (3, 1, 3)
    assert [bad["line"] for bad in report["bad_row_examples"]] == [3, 4, 5]
    assert Path("a.clean.csv").read_text() == 'a,b\n1,x\n5,"y"\n'
    assert Path(report["bad_rows_file"]).read_bytes() == b'2,"open\n3,\xff\n4\n'


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a.csv", 'item,n\n27" monitor,1\ncable,2\n32" monitor,3\n', 3),
        ("a.tsv", 'label\ttext\nham\t"never closed\nspam\tplain\nham\tends with"\n', 3),
        ("a.tsv", 'label\ttext\nham\t"same"\nham\tsame\nham\tother\n', 3),
        ("a.tsv", 'text\tlabel\n"two\nlines"\ta\nplain\tb\n', 2),
        ("a.tsv", "text\tn\n" + "".join(f"t\t{n}\n" for n in range(90_000)) + '"late\n""quote"""\t1\n', 90_001),
        ("a.csv", "text\nsalt; pepper\noil; vinegar\n", 2),
        ("a.csv", "name;price\nbread;1,5\nmilk;0,9\n", 2),
        ("a.csv", "genres\nDrama\nAction|Drama\nAction|Comedy\nAction|War\n", 4),
        ("a.csv", "text,,\na,x,\na,,x\n", 2),
        ("a.csv", "text\nfoo\nbar\rfoo\nbaz\n", 3),
        ("a.tsv", 'l\ttext\n1\t"a\tb"\n2\t"a\tb"\n', 2),
        ("a.tsv", '"text"\t"label"\n"1"\t"a"\t"x"\n"2"\t"b"\t"y"\n', 2),
    ],
    ids=range(12),
)
def test_no_rows_are_merged_or_split(cli, write, name, content, rows):
    report = cli("inspect", write(name, content))
    assert (report["rows"], report["distinct"]) == (rows, rows)


def test_gzip_members_are_all_read(cli, write):
    assert cli("inspect", write("a.txt.gz", gzip.compress(b"a\nb\n") + gzip.compress(b"c\na\n")))["distinct"] == 3


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.txt"])
def test_an_empty_file_has_no_rows(cli, write, name):
    report = cli("prep", write(name, ""), "-f", "text")
    assert report["rows"] == 0 and Path(report["written"][0]).read_bytes() == b""


def test_the_format_of_a_pipe_is_recognised(cli):
    assert cli.run("dedupe", stdin=b'{"a":1,"b":2}\n{"b":2,"a":1}\n').stdout == b'{"a":1,"b":2}\n'
    assert cli.run("dedupe", stdin=b"a,b\nplain\na,b").stdout == b"a,b\nplain\n"
    assert cli("dedupe", "-f", "text", stdin=gzip.compress(SAVED["semicolons"].encode()))["dropped"] == 1
    table = b'text,label\n"one\ntwo",a\n"three\ntwo",a\n'
    assert cli.run("dedupe", stdin=table).stdout == table
    assert "--format csv" in cli.error("dedupe", stdin=b'text\n"one\ntwo"\n"three\ntwo"\n')


def test_a_spreadsheet_saved_as_txt_is_a_table_when_a_column_is_named(cli, write):
    source = write("a.txt", "text\tlabel\nhi\t1\nhi\t0\n")
    assert (cli("inspect", source, "-f", "text")["duplicates"], cli("inspect", source)["rows"]) == (1, 3)


def test_a_signal_after_the_end_of_an_array_keeps_its_last_row(cli):
    process = cli.start("dedupe", "--format", "json", "-f", "id")
    process.stdin.write(b'[{"id":1},\n{"id":2}]\n')
    start = process.stdout.read(1)
    process.terminate()
    assert process.wait(30) == 0
    assert json.loads(start + process.stdout.read()) == [{"id": 1}, {"id": 2}]
