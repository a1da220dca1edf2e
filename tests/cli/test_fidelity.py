"""What a table means beyond its cells survives cleaning, joining and converting."""

import json
import random
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather


@pytest.mark.parametrize(("rows", "categories"), [(5, 1), (9, 3), (3000, 300), (400_000, 17)])
def test_categories_keep_their_order(cli, rows, categories):
    chance, names = random.Random(rows), [f"c{-number}" for number in range(categories)]
    labels = pd.Categorical(chance.choices([*names[1:], None], k=rows), names, ordered=True)
    frame = pd.DataFrame({"text": [f"{chance.randrange(rows):030}" for _ in range(rows)], "label": labels})
    frame.to_parquet("rows.parquet", row_group_size=max(rows // 3, 1))
    clean = frame.drop_duplicates("text").reset_index(drop=True)
    for name, read in [("out.parquet", pd.read_parquet), ("out.feather", pd.read_feather)]:
        cli("prep", "rows.parquet", "-f", "text", "-w", name)
        pd.testing.assert_frame_equal(read(name), clean)
    expected = [None if pd.isna(label) else label for label in clean["label"]]
    assert (
        pl.read_parquet("out.parquet")["label"].to_list() == pl.read_ipc("out.feather")["label"].to_list() == expected
    )
    assert [label for (label,) in duckdb.sql("SELECT label FROM 'out.parquet'").fetchall()] == expected
    assert cli("fingerprint", "out.parquet", "out.feather")["pairs"][0]["verdict"] == "same_rows"


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "brotli", "lz4"])
@pytest.mark.parametrize("nullable", [True, False])
def test_a_categorical_column_has_the_codec_of_its_file(cli, codec, nullable):
    names = [f"{letter} " * 200 for letter in "zcba"]
    codes = pa.array([3, 1, 2] * 10_000, pa.int8())
    labels = pa.DictionaryArray.from_arrays(codes, names, ordered=True)
    schema = pa.schema([pa.field("id", pa.int64()), pa.field("label", labels.type, nullable)])
    pq.write_table(pa.table([range(len(labels)), labels], schema=schema), "rows.parquet", compression=codec)
    cli("prep", "rows.parquet", "-f", "id", "-w", "out.parquet")

    before = pq.read_metadata("rows.parquet").row_group(0).column(1)
    after = pq.read_metadata("out.parquet").row_group(0).column(1)
    assert after.compression == before.compression
    assert (after.total_compressed_size < after.total_uncompressed_size / 2) == (codec != "none")
    assert after.num_values == len(labels)
    # The category that no row has is in the dictionary, but is not the greatest value.
    assert after.statistics.min.startswith("a")
    assert after.statistics.max.startswith("c")
    assert pq.read_table("out.parquet")["label"].combine_chunks().equals(labels)


@pytest.mark.parametrize("read", [pq.read_table, feather.read_table])
def test_joining_keeps_each_value_in_its_column(cli, read):
    for name, columns in [("one", {"a": ["w", "z"], "A": ["x", None]}), ("two", {"A": ["y", "x"], "a": ["z", "v"]})]:
        table = pa.table({column: pa.array(values).dictionary_encode() for column, values in columns.items()})
        feather.write_feather(table, f"{name}.arrow")
    output = "all.parquet" if read is pq.read_table else "all.feather"
    cli("prep", "one.arrow", "two.arrow", "-w", output)
    assert read(output).to_pydict() == {"a": ["w", "z", "z", "v"], "A": ["x", None, "y", "x"]}


def test_an_id_that_pandas_stored_as_a_range_stays_with_its_rows(cli):
    for at, first in enumerate([10, 50]):
        index = pd.RangeIndex(first, first + 8, 2, name="id")
        pd.DataFrame({"text": list(["abac", "cdde"][at])}, index).to_parquet(f"{at}.parquet", row_group_size=2)
    for output in ["all.parquet", "all.csv", "folder/"]:
        cli("prep", "0.parquet", "1.parquet", "-w", output)
    expected = {10: "a", 12: "b", 16: "c", 52: "d", 56: "e"}
    for frame in [pd.read_parquet("all.parquet"), pd.read_csv("all.csv", index_col="id"), pd.read_parquet("folder")]:
        assert frame["text"].to_dict() == expected and frame.index.name == "id"


def test_json_in_a_cell_is_as_it_was_written(cli, write):
    values = ['{"x": 1.50}', '{"y":[2], "x":"one"}']
    write("rows.jsonl", "".join(f'{{"meta": {value}, "none": {{}}}}\n' for value in values))
    cli("prep", "rows.jsonl", "-w", "rows.csv"), cli("prep", "rows.jsonl", "-w", "rows.parquet")
    assert pd.read_csv("rows.csv")["meta"].tolist() == values and len(pq.read_table("rows.parquet")) == 2
    assert cli("prep", write("empty.jsonl", "{}\n{}\n"), "-w", "empty.csv")["rows"] == 2


def test_namesakes_and_uuids_convert(cli, write):
    cli("prep", write("rows.csv", "a,a,a.1\n1,2,3\n"), "-w", "rows.jsonl")
    assert json.loads(Path("rows.jsonl").read_text()) == {"a": "1", "a.2": "2", "a.1": "3"}
    code = "0123abcd-0000-4000-8000-00000000ffff"
    duckdb.sql(f"COPY (SELECT UUID '{code}' AS id) TO 'ids.parquet'")
    cli("prep", "ids.parquet", "-w", "ids.csv")
    assert Path("ids.csv").read_text() == f"id\n{code}\n"
    pq.write_table(pa.table({"image": [b"\xff"]}), "images.parquet")
    assert 'in "image", a value is binary' in cli.error("prep", "images.parquet", "-w", "images.csv")
