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
    for name in ["README.md", "_SUCCESS", ".part.crc", "labels.txt"]:
        write(f"data/{name}", "not data")
    write("data/dataset_info.json", '{"features": {}}')
    write("data/state.json", '{"_data_files": []}')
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


@pytest.mark.parametrize("job", ["prep", "dedupe"])
@pytest.mark.parametrize(
    "inputs",
    [
        ["h/*/*.csv"],
        ["h/**/*.csv"],
        ["h/*"],
        ["h/label=0/part.csv", "h/label=1/part.csv"],
        ["h/label=0", "h/label=1"],
        ["h/label=0/part.csv", "h/label=0/../label=1/part.csv"],
        ["zero", "one"],
    ],
)
def test_partitions_are_seen_however_the_files_are_named(cli, write, job, inputs):
    for label, link in [("0", "zero"), ("1", "one")]:
        write(f"h/label={label}/part.csv", "user\nu1\n")
        Path(link).symlink_to(f"h/label={label}")
    assert 'the column "label"' in cli.error(job, *inputs, "-w", "out")
    assert "write to a folder" in cli.error(job, *inputs, "-f", "user", "-w", "one.csv")


def test_a_partition_above_all_files_tells_no_rows_apart(cli, write):
    shards = [write(f"run=7/{name}/part.csv", "user\nu1\n") for name in "ab"]
    assert cli("prep", *shards, "-w", "one.csv")["dropped"] == 1
    assert cli("prep", "run=7")["dropped"] == 1


@pytest.mark.parametrize("name", ["state.json", "license.json", "changelog.json", "dataset_info.json"])
def test_a_shard_is_read_whatever_it_is_called(cli, write, name):
    write("data/city.json", '[{"t": "Paris"}]')
    write(f"data/{name}", '[{"t": "Ohio"}]')
    assert cli("prep", "data")["kept"] == 2
    assert b"Ohio" in tree("data.clean")[name]


@pytest.mark.parametrize("job", ["prep", "inspect", "fingerprint", "audit"])
def test_what_might_be_data_is_named_if_it_is_not_read(cli, write, job):
    for name in ["a.txt", "state.txt", "license.txt", "_more.json", ".b.txt", ".old/c.txt", ".git/HEAD"]:
        write(f"data/{name}", "a row\n")
    assert 'data: not taken as shards: ".b.txt", ".old", "_more.json", "license.txt"' in cli(job, "data")["notes"]


def test_audit_names_the_files_that_it_takes_for_no_split(cli, write):
    for name in ["train.txt", "test.txt", "valid.avro", "dev.clean.txt", "manifest.json"]:
        write(f"data/{name}", "a row\n")
    notes = "\n".join(cli("audit", "data")["notes"])
    assert '"dev.clean.txt", "manifest.json", "valid.avro"' in notes


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("prep shards", "shards.clean"),
        ("prep shards --files", "shards.clean"),
        ("prep shards -w out --dropped out/why.jsonl", "out"),
        ("prep shards/*.txt -w out/", "out"),
        ("dedupe shards -w out", "out"),
        ("contamination shards --benchmark quiz.txt -w out", "out"),
        ("contamination quiz.txt --benchmark shards --write-benchmark out", "out"),
    ],
)
def test_a_rerun_never_mixes_its_shards_with_stale_ones(cli, write, command, folder):
    write("quiz.txt", "what is the capital of France\n")
    write("shards/a.txt", "the first of two shards\n")
    gone = write("shards/b.txt", "the second of two shards\n")
    cli(*command.split())
    cli(*command.split())
    before = tree(folder)
    gone.unlink()
    assert 'earlier run: "b.txt";' in cli.error(*command.split())
    assert tree(folder) == before


def test_single_files_may_share_an_output_folder(cli, write):
    for name in ["train.txt", "test.txt"]:
        cli("prep", write(name, "a row\n"), "-w", "out/")
    assert sorted(tree("out")) == ["test.txt", "train.txt"]


def large_file(path, start):
    """A file just over 128 MiB that takes no room on disk."""
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "wb") as file:
        file.write(start)
        file.truncate((128 << 20) + 1)


@pytest.mark.parametrize(
    "command",
    [
        "contamination large --benchmark quiz.txt",
        "prep large --near",
        "prep large --normalize",
        "prep small --against large",
        "inspect large --near",
        "dedupe large --near --shingle word:5 -w out",
        "leakage large small",
        "audit train=large test=small",
    ],
)
def test_a_file_too_large_to_search_is_never_called_clean(cli, write, command):
    question = write("quiz.txt", "what is the capital of France\n").read_bytes()
    write("small/a.txt", question)
    large_file("large/book.txt", question)
    assert "large/book.txt: a file over the limit of 128 MiB" in cli.error(*command.split(), "--files")


def test_large_binary_files_are_matched_by_digest(cli):
    large_file("train/a.mp4", b"\xff")
    large_file("test/b.mp4", b"\xff")
    report = cli("leakage", "--files", "train", "test")
    assert report["pairs"][0]["exact"]["rows"] == 1
    assert 'over 128 MiB, so matched only with exact copies: "test/b.mp4"' in report["notes"]


def test_a_shard_may_start_like_a_marker(cli, write):
    for name in ["a.csv", "_started_jobs.csv", "_committed_jobs.csv", "_started_123", "_committed_123"]:
        write(f"data/{name}", f"name,count\n{name},1\n")
    report = cli("prep", "data", "--dry-run")
    assert (report["rows"], report["notes"]) == (3, [])


def test_an_editors_lock_in_a_folder_is_passed_over(cli, write):
    write("data/a.txt", "a row\n")
    Path("data/.#a.txt").symlink_to("user@host.1234")
    assert cli("prep", "data", "--dry-run")["notes"] == ['data: not taken as shards: ".#a.txt"']
    Path("data/b.txt").symlink_to("gone.txt")
    assert "b.txt" in cli.error("prep", "data", "--dry-run")


def test_a_glob_never_finds_standard_input(cli, write):
    write("-", "one\ntwo\n")
    assert cli("inspect", "*")["rows"] == 2
