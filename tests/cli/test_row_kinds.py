"""A stored gate records what a row is, and a later run adopts that or is refused."""

import shutil
from pathlib import Path

import pytest
from redis_servers import NAMES

GOLDEN = Path(__file__).parent.parent / "golden"


@pytest.fixture(params=["file", "redis"])
def gate(request):
    if request.param == "file":
        return ["--state", "seen"]
    return ["--redis", request.getfixturevalue("shared")["server"][0].url, "--name", next(NAMES)]


@pytest.fixture
def passed(cli, gate):
    return lambda *args, stdin="": cli.run("dedupe", *gate, *args, stdin=stdin.encode()).stdout.decode()


def test_a_position_stands_for_the_name_that_its_column_had(cli, gate, passed, write):
    passed(write("1.csv", "id,qty\n1,7\n2,8\n"), "-f", "1")
    swapped = write("2.csv", "qty,id\n1,3\n9,2\n")
    assert 'column 1 was "id"' in cli.error("dedupe", swapped, "-f", "1", *gate)
    assert passed(swapped) == "qty,id\n1,3\n"
    assert passed("-f", "1", stdin="ID,qty\n3,0\n4,0\n") == "ID,qty\n4,0\n"
    assert passed("-f", "1", "--no-header", stdin="4,0\n5,0\n") == "5,0\n"
    assert 'no field "id"' in cli.error("dedupe", write("3.csv", "qty,order\n1,6\n"), *gate)


def test_a_near_gate_knows_its_column_too(cli):
    flags = ["dedupe", "--state", "seen"]
    cli(*flags, "-f", "1", "--near", "--shingle", "char:3", stdin=b"title,source\nMarkets rally,Reuters\n")
    assert cli(*flags, stdin=b"source,title\nMarkets rally,Reuters\n")["kept"] == 1


def test_a_table_with_no_header_stays_one(passed):
    passed("-f", "2", "--no-header", stdin="a,1\nb,2\n")
    assert passed(stdin="c,2\nd,3\n") == "d,3\n"


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        ("id,qty\n", "1,7\n", "2,7\n"),
        ("text,label\n", "fine,good\n", "awful,bad\n"),
        ("country,2020,2021\n", "Chad,1,2\n", "Peru,1,2\n"),
        ("id,qty,note\n", "1,2,x\n", "3,4\n"),
        ("from, to\n", "ann, bob\n", "bob, cy\n"),
        ("id\n", "1\n", "2\n"),
        ("Orders of the day\n\nid;qty\n", "1;7\n", "2;7\n"),
        ("id,what the customer said to us\n", '1,"Hello,\nthanks\nAnn"\n', '2,"Hello,\nthanks\nBob"\n'),
    ],
)
def test_each_day_of_a_piped_table_has_its_header_and_whole_rows(passed, header, old, new):
    assert passed(stdin=header + old) == header + old
    assert passed(stdin=header + old + new) == header + new


def test_a_cell_of_several_lines_is_whole_in_a_piped_table_with_no_header(cli):
    rows = b'1,"Hello,\nthanks\nAnn"\n2,"Hello,\nthanks\nBob"\n'
    assert cli.run("dedupe", stdin=rows).stdout == rows


def test_a_piped_header_is_written_once_to_a_file_that_is_appended_to(cli, gate):
    for rows in [b"id,qty\n1,7\n", b"id,qty\n2,7\n"]:
        cli("dedupe", *gate, "-w", "all.csv", "--append", stdin=rows)
    with open("all.csv", "a") as output:
        assert cli.start("dedupe", *gate, stdout=output).communicate(b"id,qty\n3,7\n")
    assert Path("all.csv").read_text() == "id,qty\n1,7\n2,7\n3,7\n"


@pytest.mark.parametrize("file_first", [True, False])
def test_a_file_and_a_pipe_see_each_others_rows(passed, write, file_first):
    runs = [lambda rows: passed(write("day.csv", rows)), lambda rows: passed(stdin=rows)]
    first, second = runs if file_first else reversed(runs)
    first("id,qty\n1,7\n")
    assert second("id,qty\n1,7\n2,7\n") == "id,qty\n2,7\n"
    assert first("id,qty\n2,7\n3,7\n") == "id,qty\n3,7\n"


def test_lines_under_another_header_are_refused(cli, gate, passed, write):
    passed(stdin="id,qty\n1,7\n")
    for rows in [b"qty,id\n1,7\n", b"id,price\n1,7\n"]:
        assert "under the header" in cli.error("dedupe", *gate, stdin=rows)
    assert "compares lines" in cli.error("dedupe", write("day.jsonl", '{"id":1,"qty":7}\n'), *gate)


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        ("id,2020,2021", "id,2021,2020", "1,2,3"),
        ("id,qty,note", "qty,id,note", "1,2,x\n3,4"),
        ("from, to", "to, from", "a, b"),
    ],
)
def test_lines_under_the_same_names_in_another_order_are_refused(cli, gate, passed, first, second, rows):
    passed(stdin=f"{first}\n{rows}\n")
    assert "under the header" in cli.error("dedupe", *gate, stdin=f"{second}\n{rows}\n".encode())


def test_a_position_is_named_by_the_first_table_and_only_if_the_name_is_its_own(cli, write):
    cli("dedupe", write("ids.txt", "1\n"), "-f", "1", "--state", "a")
    cli("dedupe", write("1.csv", "id,qty\n2,7\n"), "--state", "a")
    assert cli("dedupe", write("2.csv", "qty,id\n2,3\n"), "--state", "a")["kept"] == 1
    cli("dedupe", write("3.csv", "id,id\n1,2\n"), "-f", "2", "--state", "b")
    assert cli("dedupe", write("4.csv", "id,id\n9,2\n1,3\n"), "--state", "b")["kept"] == 1


def test_lines_are_refused_by_a_gate_of_table_rows(cli, gate, passed, write):
    passed(write("1.csv", "id,qty\n1,7\n"))
    assert passed(stdin='{"qty":7,"id":1}\n') == ""
    assert "no such header" in cli.error("dedupe", *gate, stdin=b"a\nb\n")
    assert "no such header" in cli.error("dedupe", write("2.txt", "a\nb\n"), *gate)


@pytest.mark.parametrize("lines", ["Hello, world\nGood night\n", "1,x\n2,y\n", "a\nb\n", 'a\n{"b":1}\n'])
def test_plain_lines_have_no_header(passed, lines):
    assert passed(stdin=lines) == lines
    assert passed(stdin=lines) == passed(stdin="".join(reversed(lines.splitlines(keepends=True)))) == ""


def test_an_empty_input_decides_nothing(passed, write):
    passed()
    assert passed(write("1.csv", "id,qty\n1,7\n1,7\n")) == "id,qty\n1,7\n"
    assert passed(stdin="qty,id\n7,1\n") == "qty,id\n"


def test_gates_of_different_columns_do_not_merge(cli):
    cli("dedupe", "--state", "a", "-f", "1", stdin=b"id,qty\n1,7\n")
    cli("dedupe", "--state", "b", "-f", "1", stdin=b"qty,id\n2,7\n")
    assert "different columns" in cli.error("gate", "merge", "a", "--state", "b")


def test_a_gate_with_no_record_keeps_its_keys_and_gains_one(cli):
    """The file has the rows of `id,qty / 1,7 / 2,8`, by `-f 1`, in the first release's format."""
    shutil.copy(GOLDEN / "v1-position.bloomgate", "seen")
    assert cli.run("dedupe", "--state", "seen", stdin=b"id,qty\n2,0\n3,0\n").stdout == b"id,qty\n3,0\n"
    assert cli.run("dedupe", "--state", "seen", stdin=b"qty,id\n1,4\n0,1\n").stdout == b"qty,id\n1,4\n"
