"""Figures for public datasets that were computed without bloomgate. Pairs are (exact, normalised)."""

import json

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
