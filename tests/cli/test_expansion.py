"""Small inputs that stand for a great deal: each finishes in proportionate memory, or is refused by a stated limit."""

import json
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")

LONG_TEXT = "x" * 31_000
ROWS = 12_000
"""With `LONG_TEXT` in each, these rows are 372 MB."""
SPREADSHEET = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def capped(megabytes=350):
    """Options that run the command under a cap on its address space."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))}


def prep(cli, *args):
    return cli("prep", *args, "--threads", 1, **capped())


def refusal(cli, *args):
    return cli.error("prep", *args, "--threads", 1, **capped())


def write_zstd(name, content):
    with pa.CompressedOutputStream(name, "zstd") as file:
        file.write(content)
    return name


def write_arrow(name, **columns):
    table = pa.table(columns)
    with pa.ipc.new_file(name, table.schema) as file:
        file.write_table(table)
    return name


def write_workbook(name, rows, shared_strings):
    """`rows` are the XML of each row's cells, and `shared_strings` that of the strings, in pieces."""
    openpyxl.Workbook().save("empty.xlsx")
    with zipfile.ZipFile("empty.xlsx") as empty, zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as workbook:
        for part in set(empty.namelist()) - {"xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"}:
            workbook.writestr(part, empty.read(part))
        sheet = "".join(f"<row>{row}</row>" for row in rows)
        workbook.writestr(
            "xl/worksheets/sheet1.xml", f"<worksheet {SPREADSHEET}><sheetData>{sheet}</sheetData></worksheet>"
        )
        with workbook.open("xl/sharedStrings.xml", "w") as strings:
            for piece in [f"<sst {SPREADSHEET}>", *shared_strings, "</sst>"]:
                strings.write(piece.encode())
    return name


def shared(number):
    return f'<c t="s"><v>{number}</v></c>'


def strings(*texts):
    return [f"<si><t>{text}</t></si>" for text in texts]


def repeated(count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, "int32"), [LONG_TEXT])


def test_a_workbook_that_repeats_one_string(cli):
    rows = [shared(0) + shared(1)] + [f"<c><v>{number % 2}</v></c>{shared(2)}" for number in range(ROWS)]
    report = prep(cli, write_workbook("a.xlsx", rows, strings("id", "text", LONG_TEXT)))
    assert (report["rows"], report["kept"]) == (ROWS, 2)
    clean = list(openpyxl.load_workbook("a.clean.xlsx").active.values)
    assert clean == [("id", "text"), (0, LONG_TEXT), (1, LONG_TEXT)]


def test_a_workbook_row_has_a_limit(cli):
    name = write_workbook("a.xlsx", [shared(0), shared(1) * ROWS], strings("text", LONG_TEXT))
    assert "line 2: this row is longer than the limit of 128 MiB" in refusal(cli, name)


def test_a_workbook_may_not_unpack_to_any_size(cli):
    name = write_workbook("a.xlsx", [shared(0)], strings(LONG_TEXT * 34) * 520)
    assert "unpacks to more than the limit of 512 MiB" in refusal(cli, name)


@pytest.mark.smoke
def test_numbers_that_are_long_when_written_out(cli):
    name = write_zstd("a.jsonl.zst", b'{"a":[1]}\n{"a":[' + b"1e399," * 1_000_000 + b"1]}\n")
    assert "line 2: with each number written out in full, this row passes the limit" in refusal(cli, name)
    report = prep(cli, name, "--skip-bad-rows")
    assert (report["kept"], report["bad_rows"]) == (1, 1)


def test_numbers_that_normalising_makes_long(cli):
    rows = [b'{"a":[' + (b'"%s",' % number) * 700_000 + b"1]}\n" for number in [b"1e+399", b"10e+398"]]
    report = prep(cli, write_zstd("a.jsonl.zst", b"".join(rows)), "--normalize", "--dry-run")
    assert (report["rows"], report["kept"]) == (2, 1)


def test_a_row_with_more_keys_than_a_table_has_columns(cli):
    row = b"{" + b",".join(b'"%d":1e399' % number for number in range(600_000)) + b"}\n"
    assert "more keys than the limit of 100000" in refusal(cli, write_zstd("a.jsonl.zst", row))


@pytest.mark.parametrize(
    ("row", "output"),
    [
        ('{"id":%d,"meta":{"key%d":1}}', "out.parquet"),
        ('{"id":%d,"meta":[{"key%d":1}]}', "out.arrow"),
        ('{"id":%d,"text":"' + "x" * 1000 + '","meta":{"key%d":1}}', "out.parquet"),
        ('{"id":%d,"key%d":1}', "out.parquet"),
        ('{"id":%d,"key%d":1}', "out.csv"),
        ('{"id":%d,"key%d":1}', "out.xlsx"),
    ],
    ids=["nested", "in-a-list", "long-rows", "parquet", "csv", "xlsx"],
)
def test_rows_that_each_have_their_own_key(cli, write, row, output):
    name = write("a.jsonl", "".join(row % (number, number) + "\n" for number in range(20_000)))
    message = refusal(cli, name, "--write", output)
    assert "so many different keys" in message and "the limit is 1000 cells for each value" in message
    assert ('under "meta"' in message) == ("meta" in row)


def test_nested_keys_make_no_columns_in_a_flat_table(cli, write):
    rows = [{"meta": {f"key{number}": 1}} for number in range(20_000)]
    prep(cli, write("a.jsonl", "\n".join(map(json.dumps, rows))), "--write", "out.csv")
    assert Path("out.csv").read_text().splitlines()[-1] == '"{""key19999"": 1}"'


def test_a_long_column_name_over_many_rows(cli):
    name = write_zstd("a.csv.zst", f"{LONG_TEXT},b\n".encode() + b"1,2\n" * 100_000)
    assert "its column names take 31001 bytes" in refusal(cli, name)
    assert prep(cli, name, "--fields", "b")["kept"] == 1


@pytest.mark.parametrize("storage", ["dictionary", "runs", "parquet"])
def test_a_column_that_stores_a_long_value_once(cli, storage):
    ids = np.arange(ROWS) % 2
    if storage == "parquet":
        # Without statistics, the file does not say how large its strings are.
        name = "a.parquet"
        pq.write_table(pa.table({"id": ids, "text": repeated(ROWS)}), name, store_schema=False, write_statistics=False)
    else:
        runs = pa.RunEndEncodedArray.from_arrays([ROWS], [LONG_TEXT])
        name = write_arrow("a.arrow", id=ids, text=runs if storage == "runs" else repeated(ROWS))
    report = prep(cli, name, "--write", "out.csv")
    assert (report["rows"], report["kept"]) == (ROWS, 2)
    assert Path("out.csv").read_text() == f"id,text\n0,{LONG_TEXT}\n1,{LONG_TEXT}\n"


@pytest.mark.parametrize("items", [lambda: repeated(ROWS), lambda: pa.array(np.full(1_000_000, 1e308))])
def test_one_list_that_grows_past_the_limit(cli, items):
    name = write_arrow("a.arrow", list=pa.ListArray.from_arrays([0, len(items())], items()))
    assert "and the limit is 256 MiB" in refusal(cli, name)


def test_one_list_with_too_many_items(cli):
    count = 17_000_000
    pq.write_table(pa.table({"list": pa.ListArray.from_arrays([0, count], np.zeros(count, "int8"))}), "a.parquet")
    assert "a list has more items than the limit of 16777216" in refusal(cli, "a.parquet")


def survey(rows):
    """Answers of one digit below long questions."""
    return {f"{number}. {'How often? ' * 200}": np.zeros(rows, "int8") for number in range(10)}


def nested_survey(rows):
    return {"answers": pa.table(survey(rows)).to_struct_array()}


def empty_map(rows):
    """Floats with the value that stands for "no data" in maps."""
    return {f"band{number}": np.full(rows, -sys.float_info.max) for number in range(60)}


@pytest.mark.parametrize("columns", [survey, nested_survey, empty_map])
def test_parquet_that_grows_evenly_is_read_in_smaller_batches(cli, columns):
    pq.write_table(pa.table(columns(16_000)), "a.parquet")
    report = cli("prep", "a.parquet", "--dry-run", "--threads", 1)
    assert (report["rows"], report["kept"]) == (16_000, 1)
