"""The same rows give the same answers, in whatever form they come and whichever job is asked."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import bloomgate as bg
import pandas as pd
import polars as pl
import pytest

WORDS = ["card", "bank", "cash", "loan", "rate", "fee", "pin", "app", "limit", "fraud", "refund", "salary", "branch"]
LABELS = ["billing", "access", "other"]
SHARD_ROWS = 50


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(6, 12)))


def respelled(text, rng):
    """The text as it is, or in a form that matches it only once normalised, or only as a near-duplicate."""
    return rng.choice([text, text, text.upper(), text.replace(" ", "  "), text + " too"])


def tickets(count, texts, rng):
    """A table whose texts repeat at every level. Some are blank, and some need quotes."""
    rows = []
    for number in range(count):
        row = {"id": number, "text": respelled(rng.choice(texts), rng), "label": rng.choice(LABELS)}
        if number % 40 == 7:
            row["text"] = None
        row["user"] = f"user {rng.randrange(200)}"
        row["vector"] = str([rng.randint(-3, 3) for _ in range(4)])
        rows.append(row)
    return pd.DataFrame(rows)


@dataclass
class Splits:
    train: pd.DataFrame
    test: pd.DataFrame


@pytest.fixture
def splits():
    """The training split is `train.csv` and the shards in `shards/`, and the test split is `test.csv`."""
    rng = random.Random(2027)
    texts = [sentence(rng) for _ in range(100)]
    texts[50:53] = ['my 27" monitor, the one on the café card', "two lines\nabout a lost card and its pin", "ok"]
    train = tickets(130, texts[:70], rng)
    test = tickets(40, texts[45:], rng)
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    Path("shards").mkdir()
    for start in range(0, len(train), SHARD_ROWS):
        train[start : start + SHARD_ROWS].to_csv(f"shards/part-{start:03}.csv", index=False)
    return Splits(train, test)


class Command:
    """Gives the training split to the command under the name `train`, which is `-` for a pipe."""

    def __init__(self, cli, train):
        self.cli = cli
        self.train = train

    def run(self, *args, **options):
        flags = []
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            flags.append(flag if value is True else f"{flag}={value}")
        stdin = b""
        if self.train == "-":
            stdin = Path("train.csv").read_bytes()
            # With no fields, a pipe is read as lines.
            if "fields" not in options:
                flags.append("--format=csv")
        return self.cli(*args, *flags, stdin=stdin)

    def inspect(self, **options):
        return self.run("inspect", self.train, **options)

    def prep(self, **options):
        return self.run("prep", self.train, **options)

    def leakage(self, **options):
        return self.run("leakage", f"train={self.train}", "test=test.csv", **options)

    def audit(self, **options):
        return self.run("audit", f"train={self.train}", "test=test.csv", **options)

    def contamination(self, **options):
        return self.run("contamination", self.train, benchmark="quiz=test.csv", **options)

    def fingerprint(self, **options):
        return self.run("fingerprint", self.train, "test.csv", **options)


class Package:
    """Gives the training split to the Python package as `train`, which is a path or a data frame."""

    def __init__(self, train):
        self.train = train

    def inspect(self, **options):
        return bg.inspect(self.train, **options).to_dict()

    def prep(self, **options):
        return bg.prep(self.train, **options).to_dict()

    def leakage(self, **options):
        return bg.leakage(train=self.train, test="test.csv", **options).to_dict()

    def audit(self, **options):
        return bg.audit(train=self.train, test="test.csv", **options).to_dict()

    def contamination(self, **options):
        return bg.contamination(self.train, {"quiz": "test.csv"}, **options).to_dict()

    def fingerprint(self, **options):
        return bg.fingerprint(self.train, "test.csv", **options).to_dict()


@pytest.fixture
def forms(cli, splits):
    """Each way to give the rows of `train.csv` to a job."""
    return {
        "a folder": Command(cli, "shards"),
        "a glob": Command(cli, "shards/*.csv"),
        "a pipe": Command(cli, "-"),
        "a folder in Python": Package("shards"),
        "a glob in Python": Package("shards/*.csv"),
        "pandas": Package(splits.train),
        "Polars": Package(pl.read_csv("train.csv")),
    }


# The parts of a report that describe files, and so differ between the forms.
ABOUT_FILES = {"files", "file", "match_file", "line", "digest", "written", "a", "fix"}


def about_rows(report):
    """A report or a line of evidence without what is about files, and with rows counted through all shards."""
    if isinstance(report, list):
        return [about_rows(item) for item in report]
    if not isinstance(report, dict):
        return report
    kept = {key: about_rows(value) for key, value in report.items() if key not in ABOUT_FILES}
    for file, row in [("file", "row"), ("match_file", "match_row")]:
        if row in report:
            kept[row] += first_row_of(report[file])
    if "rows_digest" in report:
        del kept["name"]
    return kept


def first_row_of(file):
    """A shard is named after the number of its first row."""
    stem = Path(file).stem
    return int(stem.removeprefix("part-")) if stem.startswith("part-") else 0


def take_outputs():
    """Removes the files that a job wrote, and returns what they held."""
    outputs = {}
    table = Path("out.csv")
    if table.exists():
        outputs["table"] = table.read_text()
        table.unlink()
    evidence = Path("why.jsonl")
    if evidence.exists():
        outputs["evidence"] = [about_rows(json.loads(line)) for line in evidence.read_text().splitlines()]
        assert outputs["evidence"], "the data is too clean to show anything"
        evidence.unlink()
    return outputs


PREP_OUTPUTS = {"write": "out.csv", "dropped": "why.jsonl"}
JOBS = {
    "inspect whole rows": ("inspect", {}),
    "inspect": ("inspect", {"fields": "text", "near": True}),
    "prep": ("prep", {"fields": "text", "label": "label", **PREP_OUTPUTS}),
    "prep against": ("prep", {"fields": "text", "against": "test.csv", "keep": "max:id", **PREP_OUTPUTS}),
    "prep near": ("prep", {"fields": "text", "near": True, "against": "test.csv", **PREP_OUTPUTS}),
    "prep by vectors": ("prep", {"fields": "text", "vectors": "vector", "keep": "last", **PREP_OUTPUTS}),
    "leakage by a guess": ("leakage", {"matches": "why.jsonl"}),
    "leakage": ("leakage", {"fields": "text", "label": "label", "group": "user", "near": True, "matches": "why.jsonl"}),
    "audit by a guess": ("audit", {}),
    "audit": ("audit", {"fields": "text", "label": "label", "near": True, "vectors": "vector"}),
    "contamination": ("contamination", {"fields": "text", "ngram": 6, "write": "out.csv", "matches": "why.jsonl"}),
    "fingerprint": ("fingerprint", {"rows": True}),
    "fingerprint of a field": ("fingerprint", {"fields": "text"}),
}


@pytest.mark.parametrize(("job", "options"), JOBS.values(), ids=JOBS)
def test_a_folder_a_glob_a_pipe_and_a_frame_agree(cli, forms, job, options):
    expected_report = about_rows(getattr(Command(cli, "train.csv"), job)(**options))
    expected_outputs = take_outputs()
    for name, form in forms.items():
        assert about_rows(getattr(form, job)(**options)) == expected_report, name
        assert take_outputs() == expected_outputs, name


def test_a_gate_passes_the_same_rows_in_every_form(cli, splits):
    texts = splits.train["text"]
    is_new = texts.isna() | ~texts.duplicated()
    new_rows = splits.train[is_new].to_csv(index=False)
    for train in ["train.csv", "shards", "shards/*.csv", "-"]:
        done = cli.run("dedupe", train, "--fields=text", "--write=-", stdin=Path("train.csv").read_bytes())
        assert done.stdout.decode() == new_rows, train
    for column in [texts, pl.read_csv("train.csv")["text"]]:
        assert list(bg.ExactSetGate().offer_many(column)) == list(is_new)


LEAKED_ROWS = 40
SOURCES = {"train": ["web", "forum"], "test": ["mail", "chat"]}
# In each of these, a test row's value mostly differs from that of the training row with its text.
COLUMNS = {
    "id": lambda split, number, rng: f"{split}-{number}",
    "label": lambda split, number, rng: rng.choice(LABELS),
    "tags": lambda split, number, rng: " ".join(rng.sample(WORDS, 2)),
    "annotator": lambda split, number, rng: rng.choice(["ann", "bo", "cy", "di", "ed"]),
    "source": lambda split, number, rng: rng.choice(SOURCES[split]),
    "origin": lambda split, number, rng: rng.choice([*SOURCES[split], "import"]),
}
TABLES = {name: {name: value_of} for name, value_of in COLUMNS.items()} | {"all": COLUMNS}


def write_splits_with(columns):
    """Writes a training split, and a test split whose every text is in it, with `columns` beside the text.

    A column is a function of the split's name, the row's number and a source of randomness.
    """
    rng = random.Random(16)
    train_texts = [sentence(rng) for _ in range(120)]
    test_texts = [respelled(text, rng) for text in rng.sample(train_texts, LEAKED_ROWS)]
    for split, texts in {"train": train_texts, "test": test_texts}.items():
        table = {"text": texts}
        for name, value_of in columns.items():
            table[name] = [value_of(split, number, rng) for number in range(len(texts))]
        pd.DataFrame(table).to_csv(f"{split}.csv", index=False)


@pytest.mark.parametrize("fields", [[], ["--fields=text"]], ids=["guessed", "given"])
@pytest.mark.parametrize("columns", TABLES.values(), ids=TABLES)
def test_leakage_agrees_with_audit(cli, columns, fields):
    write_splits_with(columns)
    arguments = ["train=train.csv", "test=test.csv", "--near", "--fail-above=0", *fields]
    audit = cli("audit", *arguments, status=1)
    leakage = cli("leakage", *arguments, status=1)

    assert leakage["fields"] == audit["fields"] == ["text"]
    assert leakage["splits"] == audit["splits"]
    [pair] = leakage["pairs"]
    [audited_pair] = audit["leakage"]["pairs"]
    for level in ["exact", "normalized", "near"]:
        assert pair[level] == audited_pair[level], level
    assert pair["near"]["rows"] == LEAKED_ROWS


@pytest.mark.parametrize("fields", [{}, {"fields": "text"}], ids=["guessed", "given"])
def test_leakage_agrees_with_audit_on_frames_with_a_named_label(fields):
    write_splits_with(COLUMNS)
    frames = {"train": pd.read_csv("train.csv"), "test": pl.read_csv("test.csv")}
    audit = bg.audit(frames, label="label", near=True, **fields).to_dict()
    leakage = bg.leakage(frames, label="label", near=True, **fields).to_dict()

    assert leakage["fields"] == audit["fields"] == ["text"]
    assert leakage["pairs"] == audit["leakage"]["pairs"]
    for level in ["exact", "normalized"]:
        assert leakage["label_conflicts"][level] == audit["label_conflicts"][level] > 0
