"""Figures for public datasets that were computed without bloomgate. Pairs are (exact, normalised)."""

import json
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest

NO_HEADER = ["--no-header"]
DATASETS = {
    "banking77": ("csv", [], "text", "category", {"train": 10003, "test": 3080}, (0, 4), [(0, 7)], (0, 0)),
    "goemotions": (
        "tsv", NO_HEADER, "1", "2", {"train": 43410, "dev": 5426, "test": 5427},
        (183, 221), [(43, 49), (37, 42)], (74, 81),
    ),
    "clinc150": (
        "jsonl", [], "text", "label", {"train": 15100, "val": 3100, "test": 5500}, (0, 0), [(3, 3), (2, 2)], (4, 4),
    ),
    "sms-spam": ("tsv", NO_HEADER, "2", "1", {"SMSSpamCollection": 5574}, (403, 415), [], (0, 0)),
}  # fmt: skip


@pytest.mark.parametrize("name", DATASETS)
def test_known_figures(cli, data, name):
    extension, flags, text, label, rows, duplicates, leaks, conflicts = DATASETS[name]
    files = [data / name / f"{split}.{extension}" for split in rows]
    flags = [*flags, "--fields", text]

    assert [cli("inspect", file, *flags)["rows"] for file in files] == list(rows.values())
    found = cli("inspect", files[0], *flags)
    assert (found["duplicates"], found["duplicates_normalized"]) == duplicates
    for level, dropped, conflicting in zip([[], ["--normalize"]], duplicates, conflicts, strict=True):
        assert cli("prep", files[0], *flags, *level, "--write", f"clean.{extension}")["dropped"] == dropped
        assert cli("inspect", f"clean.{extension}", *flags)["rows"] == found["rows"] - dropped
        assert cli("dedupe", files[0], *flags, *level)["dropped"] == dropped
        assert cli("prep", *files, *flags, *level, "--label", label, "--dry-run")["label_conflicts"] == conflicting
    if leaks:
        report = cli("leakage", *files, *flags, "--label", label)
        assert [(pair["exact"]["rows"], pair["normalized"]["rows"]) for pair in report["pairs"][: len(leaks)]] == leaks
        assert tuple(report["label_conflicts"].values()) == conflicts


def test_csv_spectrum_reads_as_its_json_twins(cli, data, write):
    files = sorted((data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert len(files) == 11
    for file in files:
        rows = json.loads((data / "csv-spectrum" / "json" / f"{file.stem}.json").read_text())
        # An empty cell is a null.
        twin = write("twin.jsonl", "".join(json.dumps({k: v or None for k, v in row.items()}) + "\n" for row in rows))
        report = cli("prep", file, twin, "--dry-run")
        assert (report["kept"], report["dropped"]) == (len(rows), len(rows)), file.name


def is_blank(value):
    if isinstance(value, dict | list):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str | bytes) and not value.strip())


def test_parquet_files_agree_with_pyarrow(cli, data):
    files = sorted((data / "parquet-testing").glob("*.parquet"))
    assert len(files) == 15
    for file in files:
        table = pq.read_table(file)
        for name in [None, *table.column_names]:
            values = (table[name] if name else table).to_pylist()
            blank = [row for row, value in enumerate(values) if is_blank(value)]
            firsts = {repr(value): row for row, value in reversed(list(enumerate(values))) if not is_blank(value)}
            fields = ["-f", name] if name else []
            report = cli("inspect", file, *fields)
            assert (report["rows"], report["distinct"], report["no_key"]) == (len(values), len(firsts), len(blank))
            cli("prep", file, *fields, "-w", "out.parquet")
            assert pq.read_table("out.parquet").equals(table.take(sorted([*blank, *firsts.values()]))), file.name


def test_banking77_is_the_same_in_every_format(cli, data):
    train, test = data / "banking77" / "train.csv", data / "banking77" / "test.csv"
    frame = pd.read_csv(test)
    frame.to_parquet("test.parquet")
    frame.to_json("test.jsonl", orient="records", lines=True)
    frame.sample(frac=1, random_state=1)[["category", "text"]].to_parquet("shuffled.parquet", index=False)
    for other in [test, "test.parquet", "test.jsonl"]:
        (pair,) = cli("leakage", train, other, "-f", "text")["pairs"]
        assert (pair["exact"]["rows"], pair["normalized"]["rows"]) == (0, 7)
    (pair,) = cli("fingerprint", test, "shuffled.parquet")["pairs"]
    assert (pair["verdict"], pair["normalized"]) == ("same_rows", False)


def test_newsgroup_posts_as_files(cli, data):
    subprocess.run(["tar", "xzf", data / "20news" / "20news-bydate.tar.gz"], check=True)
    train, test = "20news-bydate-train", "20news-bydate-test"
    found = cli("inspect", "--files", train, "--encoding", "latin1")
    assert (found["rows"], found["duplicates"], found["duplicates_normalized"]) == (11314, 0, 0)
    (pair,) = cli("leakage", "--files", train, test)["pairs"]
    assert (pair["target_rows"], pair["exact"]["rows"], pair["normalized"]["rows"]) == (7532, 0, 0)
