"""Datasets in many files, folders of files, and the memory cap."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_the_first_copy_in_argument_order_survives(cli, write, threads):
    shards = [write(f"in/{name}.txt", f"{name}\nshared\n") for name in "cadb"]
    cli("prep", *shards, "-w", "out", "--threads", threads)
    assert tree("out") == {"c.txt": b"c\nshared\n", "a.txt": b"a\n", "d.txt": b"d\n", "b.txt": b"b\n"}


def test_a_folder_is_mirrored_shard_for_shard(cli, write):
    write("data/a/1.jsonl.gz", gzip.compress(b'{"t":"x"}\n{"t":"y"}\n'))
    write("data/b/1.csv", "T\nx\n")
    pq.write_table(pa.table({"t": ["y", "z"]}), "data/c.parquet")
    for name in ["README.md", "_SUCCESS", ".hidden.csv", "dataset_info.json", "labels.txt"]:
        write(f"data/{name}", "not data")
    report = cli("prep", "data")
    assert (report["kept"], report["notes"]) == (3, ['data: not taken as shards: "labels.txt"'])
    clean = tree("data.clean")
    assert (gzip.decompress(clean["a/1.jsonl.gz"]), clean["b/1.csv"]) == (b'{"t":"x"}\n{"t":"y"}\n', b"T\n")
    assert (len(clean), pq.read_table("data.clean/c.parquet")["t"].to_pylist()) == (3, ["z"])
    assert cli("inspect", "data/**/1.*")["rows"] == 3
    assert "input folder" in cli.error("prep", "data", "-w", "data/clean")


def test_shards_can_be_joined_in_one_file(cli, write):
    cli("prep", write("1.csv", ""), write("2.csv", "a,b\n1,x"), write("3.csv", "A,B\n2,y\n"), "-w", "same.csv")
    assert Path("same.csv").read_text() == "a,b\n1,x\n2,y\n"
    cli("prep", "2.csv", write("4.csv", "c;b;a\n;x;1\nq;z;3\n"), "-w", "mixed.csv")
    assert Path("mixed.csv").read_text() == "a,b,c\n1,x,\n3,z,q\n"
    cli("prep", write("1.jsonl", '{"a":1}'), write("2.jsonl", '\n{"a":"%s"}\n' % ("x" * 200_000)), "-w", "all.jsonl")
    assert cli("inspect", "all.jsonl")["rows"] == 2


@pytest.mark.parametrize(
    ("name", "content", "fields", "cause"),
    [
        ("data/9.jsonl", '{"other":1}\n', "t", 'no field "t"'),
        ("data/9.jsonl.xz", b"\xfd7zXZ\0", "t", "xz"),
        ("data/9.jsonl", '{"id":1,"t":"a"}\n', "1", "by name"),
    ],
)
def test_one_bad_shard_leaves_no_output(cli, write, name, content, fields, cause):
    for number in range(50):
        write(f"data/{number:02}.jsonl", f'{{"t":"{number}","id":0}}\n')
    message = cli.error("prep", write(name, content).parent, "-f", fields, "-w", "out/deep")
    assert name in message and cause in message


def test_files_are_matched_by_content(cli, write, lines):
    for name, content in {
        "cat/1.jpg": b"\xff\0a",
        "cat/2.gz": b"\xff\0b",
        "dog/3.jpg": b"\xff\0a",
        "dog/4": b"",
    }.items():
        write(f"train/{name}", content)
    before = tree("train")
    report = cli("prep", "--files", "train", "--dropped", "why.jsonl")
    assert (report["rows"], report["dropped"], report["no_key"], report["label_conflicts"]) == (4, 1, 1, 1)
    assert [(line["file"], line["match_file"]) for line in lines("why.jsonl")] == [
        ("train/dog/3.jpg", "train/cat/1.jpg")
    ]
    assert tree("train") == before
    assert tree("train.clean") == {name: content for name, content in before.items() if name != "dog/3.jpg"}

    cli("prep", "--files", "train", "-w", "list.csv", "--mark")
    assert Path("list.csv").read_text().splitlines()[::3] == ["label,path,is_duplicate", "dog,train/dog/3.jpg,true"]
    write("test/cat/9.jpg", b"\xff\0b")
    assert cli("leakage", "--files", "train", "test")["pairs"][0]["exact"]["rows"] == 1
    assert "earlier run" in cli.error("prep", "--files", "train", "--against", "test")


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_memory_cap_changes_no_byte_and_leaves_no_file(cli, write, extension):
    cli(
        "prep",
        write("rows.csv", "id,t\n" + "".join(f"{n},{n * n % 200_003}\n" for n in range(300_000))),
        "-w",
        f"a.{extension}",
    )
    Path("tmp").mkdir()
    for name, flags in {"free": [], "capped": ["--memory", "1MB"]}.items():
        outputs = ["-w", f"{name}/a.{extension}", "--dropped", f"{name}/why.jsonl"]
        report = cli("prep", f"a.{extension}", "-f", "t", *outputs, *flags, env=os.environ | {"TMPDIR": "tmp"})
        assert report["spilled"] == bool(flags)
    assert tree("free") == tree("capped") and tree("tmp") == {}
    assert "TMPDIR" in cli.error("prep", f"a.{extension}", "--memory", "1MB", env=os.environ | {"TMPDIR": "none"})


def test_a_column_in_the_folders_names_is_never_lost(cli, write):
    for label in "01":
        write(f"data/label={label}/part.csv", "user\nu1\n")
    assert "--fields" in cli.error("prep", "data")
    assert "write to a folder" in cli.error("prep", "data", "-f", "user", "-w", "one.csv")
    assert cli("prep", "data", "-f", "user")["dropped"] == 1
