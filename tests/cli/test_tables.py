"""Parquet, Arrow, JSON arrays and Excel, and conversions, checked with other programs' readers."""

import datetime as dt
import json
import random
import struct
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import openpyxl.chart
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

WHEN = dt.datetime(2024, 3, 1, 10, 30, 0, 250000)
# An Arrow value, and the JSON that must be the same key.
TYPES = [
    (pa.bool_(), True, "true"),
    (pa.uint64(), 2**64 - 1, "18446744073709551615"),
    (pa.float16(), 0.1, "0.1"),
    (pa.float32(), 0.1, "0.1"),
    (pa.float64(), 7.0, '"7"'),
    (pa.decimal128(30, 3), Decimal("12.500"), "12.5"),
    (pa.large_string(), "é", '"é"'),
    (pa.string_view(), "a string longer than twelve", '"a string longer than twelve"'),
    (pa.binary(2), b"hi", '"hi"'),
    (pa.date32(), WHEN.date(), '"2024-03-01"'),
    (pa.time64("us"), WHEN.time(), '"10:30:00.25"'),
    (pa.timestamp("ms"), WHEN, '"2024-03-01T10:30:00.25"'),
    (pa.timestamp("ns", "Asia/Tokyo"), WHEN, '"2024-03-01T10:30:00.25Z"'),
    (pa.duration("ms"), dt.timedelta(seconds=90), '"PT90S"'),
    (pa.dictionary(pa.int32(), pa.string()), "cat", '"cat"'),
    (pa.list_(pa.int8()), [1, None], "[1, null]"),
    (pa.list_(pa.float32(), 2), [0.5, 1], "[0.5, 1]"),
    (pa.large_list(pa.struct({"b": pa.string(), "a": pa.int32()})), [{"b": "x", "a": None}], '[{"b": "x"}]'),
    (pa.map_(pa.string(), pa.int32()), [("k", 1), ("j", 2)], '{"j": 2, "k": 1}'),
]


@pytest.mark.parametrize(("kind", "value", "text"), TYPES, ids=str)
@pytest.mark.parametrize("extension", ["parquet", "arrow"])
def test_each_type_is_its_text_and_comes_back_unchanged(cli, write, extension, kind, value, text):
    save, load = (
        (pq.write_table, pq.read_table) if extension == "parquet" else (feather.write_feather, feather.read_table)
    )
    save(pa.table({"v": pa.array([None, value, value], kind), "n": [0, 1, 2]}), f"a.{extension}")
    cli("prep", f"a.{extension}", "-f", "v")
    assert load(f"a.clean.{extension}").equals(load(f"a.{extension}").slice(0, 2))
    cli("prep", f"a.{extension}", "-w", "converted.jsonl")
    for twin in [write("twin.jsonl", f'{{"v": {text}}}'), "converted.jsonl"]:
        assert cli("leakage", twin, f"a.{extension}", "-f", "v")["pairs"][0]["exact"]["rows"] == 2


def test_floats_are_nan_null_or_a_number(cli):
    other_nan = struct.unpack("d", struct.pack("Q", 0x7FF8000000000005))[0]
    pq.write_table(pa.table({"v": [float("nan"), other_nan, None, 0.0, -0.0]}), "a.parquet")
    report = cli("inspect", "a.parquet")
    assert (report["distinct"], report["no_key"]) == (2, 1)


def test_a_frame_saved_as_csv_and_as_parquet_leaks(cli):
    frame = pd.DataFrame({"n": [1, None], "x": [1e-7, 2.0], "ok": [True, False], "note": ["", "a"]})
    frame["day"] = pd.to_datetime(["2024-01-01", "2024-01-02"])
    frame["at"] = pd.to_datetime(["2024-01-01 10:00:00.5", "2024-06-01 11:00:00.0"]).tz_localize("Europe/Paris")
    frame.to_csv("train.csv", index=False)
    frame.to_parquet("test.parquet")
    report = cli("leakage", "train.csv", "test.parquet", "-f", ",".join(frame.columns))
    assert report["pairs"][0]["normalized"]["rows"] == 2


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_parquet_keeps_its_codec_and_metadata(cli, codec):
    table = pa.table({"t": [f"row {n % 150_000}" for n in range(200_000)]}, metadata={"huggingface": '{"info": {}}'})
    pq.write_table(table, "a.parquet", compression=codec, row_group_size=180_000)
    for threads in [1, 3]:
        cli("prep", "a.parquet", "--threads", threads, "-w", f"{threads}.parquet")
    assert Path("1.parquet").read_bytes() == Path("3.parquet").read_bytes()
    assert pq.read_table("1.parquet").equals(table.slice(0, 150_000), check_metadata=True)
    before, after = (pq.read_metadata(name) for name in ["a.parquet", "1.parquet"])
    assert after.row_group(0).column(0).compression == before.row_group(0).column(0).compression
    assert after.metadata[b"huggingface"] == before.metadata[b"huggingface"]


def test_an_arrow_stream_stays_a_stream_with_its_codec(cli):
    table = pa.table({"t": ["x" * 100_000, "y", "y"]})
    with pa.ipc.new_stream("a.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write(table)
    cli("prep", "a.arrow", "--mark")
    assert pa.ipc.open_stream("a.clean.arrow").read_all()["is_duplicate"].to_pylist() == [False, False, True]
    assert Path("a.clean.arrow").stat().st_size < 5000


def test_a_dropped_row_leaves_no_bytes_in_an_arrow_file(cli):
    pl.DataFrame({"k": [1, 1], "t": [["the row that is kept"], ["the row that is dropped"]]}).write_ipc("a.arrow")
    cli("prep", "a.arrow", "-f", "k")
    assert b"dropped" not in Path("a.clean.arrow").read_bytes()
    assert pl.read_ipc("a.clean.arrow")["t"].to_list() == [["the row that is kept"]]


@pytest.mark.parametrize("extension", ["parquet", "arrow", "xlsx"])
def test_damage_is_an_error_or_harmless_and_never_a_crash(cli, write, extension):
    cli("prep", write("a.csv", "t\n" + "".join(f"text {n}\n" for n in range(300))), "-w", f"a.{extension}")
    whole, chance = Path(f"a.{extension}").read_bytes(), random.Random(1)
    for length in [0, 7, len(whole) // 2, len(whole) - 30]:
        assert f"cut.{extension}" in cli.error("prep", write(f"cut.{extension}", whole[:length]))
    for _ in range(20):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 0xFF
        process = cli.start("inspect", write(f"damaged.{extension}", bytes(damaged)))
        assert b"panicked" not in process.communicate()[1] and process.returncode in (0, 2)


def test_parquet_from_a_pipe(cli):
    pq.write_table(pa.table({"t": ["a", "a"]}), "a.parquet")
    piped = Path("a.parquet").read_bytes()
    assert cli("inspect", "-", stdin=piped)["duplicates"] == 1
    assert "--format parquet" in cli.error("dedupe", stdin=piped)
    assert pq.read_table(pa.BufferReader(cli.run("dedupe", "--format", "parquet", stdin=piped).stdout)).num_rows == 1


def test_a_json_array_keeps_its_rows_as_they_are(cli, write, lines):
    rows = [{"t": 'a,]}"\\', "n": [1, {"x": 2}]}, {"t": "b"}] * 3
    source = write("a.json", json.dumps(rows, indent=2))
    cli("prep", source, "--dropped", "why.jsonl")
    assert Path("a.clean.json").read_text() == json.dumps(rows[:2], indent=2) + "\n"
    assert lines("why.jsonl")[0]["line"] == 14
    cli("prep", source, "-w", "b.jsonl")
    cli("prep", "b.jsonl", "-w", "c.json", "--mark")
    assert json.loads(Path("c.json").read_text()) == [row | {"is_duplicate": False} for row in lines("b.jsonl")]
    assert lines("b.jsonl") == rows[:2]


def test_a_long_json_array_on_one_line(cli, write):
    rows = [{"t": f"row {n % 30_000}"} for n in range(60_000)]
    cli("prep", write("a.json", json.dumps(rows)))
    assert json.loads(Path("a.clean.json").read_text()) == rows[:30_000]


FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "arrow", "xlsx"]


@pytest.mark.parametrize("first", FORMATS)
def test_conversions_change_no_value(cli, write, first):
    texts = ["007", "=1+1", 'say "hi"', "two\nlines", " padded", "tab\there", "漢字", "1.50", "_x000D_", "\x01"]
    rows = [{"text": text, "n": 2**60 + n, "x": n / 8, "ok": n > 3, "none": None} for n, text in enumerate(texts)]
    source = write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    cli("prep", source, "-w", f"first.{first}")
    for second in FORMATS:
        cli("prep", f"first.{first}", "-w", f"second.{second}")
        (pair,) = cli("fingerprint", source, f"second.{second}")["pairs"]
        assert (pair["verdict"], pair["normalized"], pair["renamed"]) in [
            ("same_rows", False, False),
            ("identical", False, False),
        ], second


def test_json_becomes_typed_columns(cli, write):
    text = '{"n":1,"m":[{"a":1}],"mixed":1,"big":1}\n{"n":1.5,"m":[{"b":"x"}],"mixed":"one","big":123456789012345678901,"late":true}\n'
    cli("prep", write("a.jsonl", text), "-w", "a.parquet")
    assert pq.read_table("a.parquet").to_pylist() == [
        {"n": 1.0, "m": [{"a": 1, "b": None}], "mixed": "1", "big": "1", "late": None},
        {"n": 1.5, "m": [{"a": None, "b": "x"}], "mixed": "one", "big": "123456789012345678901", "late": True},
    ]
    assert '"v"' in cli.error("prep", write("b.jsonl", '{"v":1}\n{"v":[1]}\n'), "-w", "b.parquet")


def test_what_a_format_cannot_hold_is_refused(cli, write):
    pq.write_table(pa.table({"image": [b"\xff\xd8"]}), "a.parquet")
    assert "binary" in cli.error("prep", "a.parquet", "-w", "a.csv")
    assert "one column" in cli.error("prep", write("b.csv", "a,b\n1,2\n"), "-w", "b.txt")
    assert "32,767" in cli.error("prep", write("c.txt", "x" * 40_000), "-w", "c.xlsx")


def test_a_workbook_keeps_its_cells_and_gains_no_formula(cli, lines):
    book = openpyxl.Workbook()
    book.active.title = "Labels"
    rows = [
        ["March tickets"],
        [],
        ["Text", "score", "when"],
        ["=1+1", 1, WHEN],
        ["b", "n/a", WHEN.date()],
        ["=1+1", 2.5, True],
    ]
    for row in rows:
        book.active.append(row)
    book.active["A4"].data_type = book.active["A6"].data_type = "s"
    book.create_sheet("Other").append(["only"])
    book.save("a.xlsx")

    report = cli("prep", "a.xlsx", "-f", "text")
    assert (report["rows"], report["dropped"], len(report["notes"])) == (3, 1, 2)
    sheet = openpyxl.load_workbook("a.clean.xlsx")["Labels"]
    assert list(sheet.values) == list(openpyxl.load_workbook("a.xlsx")["Labels"].values)[:5]
    assert sheet["A4"].data_type == "s"
    cli("prep", "a.xlsx", "-w", "a.jsonl")
    assert lines("a.jsonl")[0] == {"Text": "=1+1", "score": "1", "when": "2024-03-01T10:30:00.25"}
    assert cli("inspect", "a.xlsx", "--sheet", "other", "--no-header")["rows"] == 1
    assert '"Labels", "Other"' in cli.error("inspect", "a.xlsx", "--sheet", "third")


def test_what_pandas_and_openpyxl_save_by_default(cli):
    frame = pd.DataFrame({"t": list("abaa")}).iloc[[0, 2, 3, 1]]
    frame.to_parquet("a.parquet")
    assert cli("inspect", "a.parquet")["duplicates"] == 2
    frame.to_json("a.json")
    assert "records" in cli.error("inspect", "a.json")
    pd.DataFrame({"t": ["a", "a"], "sum": ["=1+1", "=2+5"]}).to_excel("a.xlsx", index=False)
    assert cli("inspect", "a.xlsx")["duplicates"] == 0


def test_a_cover_sheet_is_passed_over(cli):
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"Exported in March": []}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"t": list("aab")}).to_excel(book, sheet_name="Rows", index=False)
    assert [cli("inspect", "a.xlsx", *fields)["rows"] for fields in ([], ["-f", "t"])] == [3, 3]


def test_old_parquet_types_are_read_whole_or_refused(cli):
    duckdb.sql("COPY (SELECT unnest([INTERVAL 1 DAY, INTERVAL 2 DAY]) AS span) TO 'days.parquet'")
    duckdb.sql("COPY (SELECT unnest([INTERVAL 1 MONTH, INTERVAL 2 MONTH]) AS span, 1 AS n) TO 'months.parquet'")
    assert cli("prep", "days.parquet")["kept"] == 2 and cli("inspect", "months.parquet", "-f", "n")["distinct"] == 1
    assert "intervals of months" in cli.error("prep", "months.parquet", "-f", "n")
    pq.write_table(pa.table({"to": [dt.datetime(9999, 12, 31)]}), "far.parquet", flavor="spark", store_schema=False)
    assert "1677 to 2262" in cli.error("prep", "far.parquet")


def test_a_dictionary_of_long_texts_is_not_multiplied(cli):
    """Past 2 GB of text in a row group, from a writer that does not state that size."""
    duckdb.sql("COPY (SELECT repeat('x', 20000) AS text, range % 2 AS n FROM range(120000)) TO 'long.parquet'")
    assert cli("prep", "long.parquet", "-f", "n")["kept"] == len(pq.read_table("long.clean.parquet")) == 2


def stream_of(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write(table)
    return sink.getvalue().to_pybytes()


def test_arrow_streams_joined_with_cat(cli, write):
    write("both.arrows", stream_of(pa.table({"a": [1, 2]})) + stream_of(pa.table({"a": [2, 3]})))
    assert cli("prep", "both.arrows")["kept"] == 3
    write("unlike.arrows", stream_of(pa.table({"a": [1]})) + stream_of(pa.table({"b": [1]})))
    assert "different columns" in cli.error("prep", "unlike.arrows")


def test_a_small_file_of_endless_nulls_is_refused(cli, write):
    nulls = pa.Array.from_buffers(pa.null(), 2**31 - 1, [None])
    write("nulls.arrows", stream_of(pa.table({"a": pa.LargeListArray.from_arrays([0, len(nulls)], nulls)})))
    assert "more items than the limit" in cli.error("inspect", "nulls.arrows")


@pytest.mark.parametrize("rows", [[["text"], ["a"]], [["id", "text"], [1, "a"], [1, "a"]]])
def test_a_chart_may_have_the_first_tab(cli, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.create_chartsheet("Chart1", 0).add_chart(openpyxl.chart.BarChart())
    workbook.save("a.xlsx")
    report = cli("prep", "a.xlsx", "--dry-run")
    assert (report["rows"], report["kept"]) == (len(rows) - 1, 1)
