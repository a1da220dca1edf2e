import os
import pickle
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import bloomgate as bg
import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

CONTAINERS = {
    "dicts": (lambda frame: frame.to_dict("records"), lambda rows: [row["id"] for row in rows]),
    "pandas": (lambda frame: frame, lambda frame: frame["id"].tolist()),
    "pandas objects": (lambda frame: frame.astype(object), lambda frame: frame["id"].tolist()),
    "polars": (pl.from_pandas, lambda frame: frame["id"].to_list()),
    "lazy": (lambda frame: pl.from_pandas(frame).lazy(), lambda frame: frame.collect()["id"].to_list()),
    "arrow": (pa.Table.from_pandas, lambda table: table["id"].to_pylist()),
    "batch": (pa.RecordBatch.from_pandas, lambda table: table["id"].to_pylist()),
    "dataset": (datasets.Dataset.from_pandas, lambda dataset: list(dataset["id"])),
}


@pytest.mark.parametrize("seed", range(20))
def test_every_interface_keeps_what_pandas_keeps(cli, seed):
    chance = random.Random(seed)
    size = chance.randrange(1, 80)
    frame = pd.DataFrame({"id": range(size)})
    frame["text"] = chance.choices(["a", "A", "a ", "é", 'say "hi", then', "two\nlines", "7"], k=size)
    frame["n"] = chance.choices([0, 7, 2**60, 2**60 + 1], k=size)
    frame["x"] = chance.choices([0.5, 1e-9, 7.0], k=size)
    fields, keep = chance.sample(["text", "n", "x"], chance.randint(1, 3)), chance.choice(["first", "last"])
    expected = frame.drop_duplicates(fields, keep=keep)["id"].tolist()

    for name, (make, ids) in CONTAINERS.items():
        result = bg.prep(data := make(frame), fields=fields, keep=keep)
        assert (type(result.data), ids(result.data)) == (type(data), expected), name
        assert np.flatnonzero(np.asarray(result.mask)).tolist() == expected, name
    frame.to_csv("a.csv", index=False)
    frame.to_parquet("a.parquet")
    assert pd.read_parquet(bg.prep(Path("a.parquet"), fields, keep=keep).data)["id"].tolist() == expected
    result = bg.prep("a.csv", fields, keep=keep)
    assert pd.read_csv(result.data)["id"].tolist() == expected
    assert cli("prep", "a.csv", "-f", ",".join(fields), "--keep", keep) == result.to_dict()


def test_the_index_of_pandas_is_kept_and_not_compared():
    frame = pd.DataFrame({"t": ["a", "b", "a", None, None], "o": [1, "x", 1.0, None, None]}, index=list("vwxyy"))
    result = bg.prep(frame)
    pd.testing.assert_frame_equal(result.data, frame.iloc[[0, 1, 3, 4]])
    assert (list(result.mask.index), result.no_key) == (list("vwxyy"), 2)
    assert [(row.row, row.match_row, row.reason) for row in result.dropped] == [(2, 0, "exact")]


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_a_column_comes_back_as_its_own_type(make):
    result = bg.prep(data := make(["a", "B", "a", "c"]), against=["b"])
    assert (type(result.data), np.asarray(result.data).tolist()) == (type(data), ["a", "c"])
    assert [row.match_file for row in result.dropped] == ["against", "data"]


def test_rows_of_a_matrix_and_of_a_shuffled_dataset():
    assert bg.prep(np.array([[1, 2], [2, 1], [1, 2]])).data.tolist() == [[1, 2], [2, 1]]
    dataset = datasets.Dataset.from_dict({"t": ["a", "b", "a", "c"], "id": [0, 1, 2, 3]}).select([2, 1, 0])
    assert list(bg.prep(dataset, "t").data["id"]) == [2, 1]
    stream = dataset.to_iterable_dataset()
    assert [row["id"] for row in bg.ExactSetGate().filter_new(stream, key="t")] == [2, 1]


def test_no_leakage_is_one_line(samples):
    train, test = pd.read_csv(samples / "train.csv"), pl.read_csv(samples / "test.csv")
    result = bg.leakage(train=train, test=test)
    assert (result.pairs[0].exact.rows, result.pairs[0].normalized.rows) == (1, 2)
    with pytest.raises(AssertionError, match=r"(?s)2 of 8 rows of test leak from train.*charged twice"):
        result.assert_clean()
    result.assert_clean(allow="25%")
    bg.leakage({"train": bg.prep(train, "text", against=test).data, "test": samples / "test.csv"}).assert_clean()


def test_inspect_and_fingerprint_take_frames(samples):
    frame = pd.read_csv(samples / "train.csv")
    assert bg.inspect(frame, fields="text").top[0].value == "Where is my parcel?"
    bg.fingerprint(frame, save="print")
    result = bg.fingerprint("print", samples / "train.csv", frame[::-1].to_dict("records"))
    assert [pair.verdict for pair in result.pairs] == ["same_rows"] * 3


def test_text_stays_text_in_a_notebook():
    page = bg.inspect(["<script>alert(1)</script>"] * 2)._repr_html_()
    assert "<table>" in page and "&lt;script&gt;" in page and "<script>" not in page


def test_errors_are_typed(write):
    with pytest.raises(bg.MissingFieldError, match='"a", "b"'):
        bg.prep([{"a": 1, "b": 2}], fields="c")
    with pytest.raises(bg.DataError, match="line 2"):
        bg.inspect(write("a.jsonl", "{}\n{\n"))
    with pytest.raises(TypeError, match="normalise"):
        bg.leakage(train=["a"], test=["b"], normalise=True)
    with pytest.raises(bg.RowTypeError, match="not dict"):
        bg.prep({"a": [1]})


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        (bg.prep, {"mark": "no"}, "mark cannot be 'no'"),
        (bg.prep, {"near": "high"}, "near cannot be 'high'"),
        (bg.prep, {"near": True, "shingle": "line:3"}, "shingle"),
        (bg.prep, {"shingle": "word:3"}, "shingle needs near"),
        (bg.prep, {"cosine": 0.9}, "cosine and partitioned need vectors or embed"),
        (bg.prep, {"cosine": "high", "vectors": [[1]]}, "cosine cannot be 'high'"),
        (bg.prep, {"normalize": "loose"}, "normalize: it is False, True or 'url'"),
        (bg.prep, {"keep": "best"}, "keep is first, last"),
        (bg.prep, {"label": object()}, "label cannot be <object"),
        (bg.prep, {"fields": 1.5}, "fields cannot be 1.5"),
        (bg.prep, {"write": 3}, "write cannot be 3"),
        (bg.prep, {"threads": -1}, "threads cannot be -1"),
        (bg.prep, {"memory": "much"}, 'memory: "much" is not a size'),
        (bg.inspect, {"top": 3, "error_rates": ["low"]}, r"error_rates cannot be \['low'\]"),
        (lambda rows, **options: bg.contamination(rows, rows, **options), {"min_words": "5"}, "min_words cannot be"),
        (lambda rows, **options: bg.audit(train=rows, **options), {"ngram": 1.5}, "ngram cannot be 1.5"),
        (lambda _, **options: bg.inspect("a.csv", **options), {"format": "word"}, "is not a format"),
        (lambda _, **options: bg.compare(synthetic=True, **options), {"loss": "square"}, "loss"),
    ],
)
def test_a_wrong_value_names_its_option(job, options, message):
    with pytest.raises(bg.OptionError, match=message):
        job(["a"], **options)


def test_an_error_names_options_as_its_reader_types_them(cli, write):
    write("rows.csv", "text,label\nred fox,a\n")
    write("other.csv", "text,label\ntall oak,b\n")
    with pytest.raises(bg.OptionError, match=r"^against= needs fields= to say"):
        bg.prep("rows.csv", against="other.csv")
    assert "--against needs --fields to say" in cli.error("prep", "rows.csv", "--against", "other.csv")
    with pytest.raises(bg.OptionError, match=r'^near= compares words.*leave out normalize="url"$'):
        bg.prep(["a"], near=True, normalize="url")


@pytest.mark.parametrize("job", [bg.prep, bg.inspect, bg.fingerprint, bg.compare])
def test_a_misspelt_option_is_a_type_error(job):
    with pytest.raises(TypeError, match="there is no option 'thread'"):
        job(["a"], thread=2)


def test_options_may_be_values_of_numpy_and_pandas():
    frame = pd.DataFrame({"id": [1, 2, 3], 0.5: ["a", "A", "b"], ("x", "y"): 1})
    assert bg.prep(frame, frame.columns[1:], normalize=np.True_, threads=np.int64(1)).kept == 2
    assert bg.prep(frame, (name for name in [0.5]), near=np.float32(0.5)).near["threshold"] == 0.5
    sizing = bg.inspect(frame, np.int64(1), error_rates=np.array([0.25]), headrooms=(2,)).sizing
    assert [(row.error_rate, row.headroom) for row in sizing] == [(0.25, 2)]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_need_not_be_utf8(write):
    name = Path(os.fsdecode(b"caf\xe9.txt"))
    bg.prep(write("rows.txt", "a\na\n"), write=name)
    assert name.read_text() == "a\n"


def test_a_limit_fails_where_the_commands_does(cli):
    texts = [" ".join(f"w{row}x{word}" for word in range(40)) for row in range(10)]
    alike = [texts[0], texts[1].upper(), texts[2] + " more"]
    pd.DataFrame({"text": texts + alike, "user": range(13)}).to_csv("train.csv", index=False)
    pd.DataFrame({"text": [*alike, "p", "q"], "user": [0, 1, 2, 3, 99]}).to_csv("test.csv", index=False)
    splits = {"train": "train.csv", "test": "test.csv"}
    checks = [
        ("inspect train.csv", bg.inspect("train.csv", "text"), 1),
        ("inspect train.csv --near", bg.inspect("train.csv", "text", near=True), 3),
        ("prep train.csv --dry-run --normalize", bg.prep("train.csv", "text", dry_run=True, normalize=True), 2),
        ("leakage train.csv test.csv", bg.leakage(splits, fields="text"), 3),
        ("leakage train.csv test.csv --group user", bg.leakage(splits, fields="text", group="user"), 4),
        ("contamination train.csv --benchmark test.csv", bg.contamination("train.csv", "test.csv", "text"), 3),
    ]
    for command, result, found in checks:
        arguments = [*command.split(), "--fields", "text", "--fail-above"]
        cli.run(*arguments, found)
        result.assert_clean(found)
        cli.run(*arguments, found - 1, status=1)
        with pytest.raises(AssertionError, match=f"^{found} of "):
            result.assert_clean(found - 1)


def test_a_pickled_result_still_checks_its_limit():
    for result in [bg.inspect(["a", "a"]), bg.leakage(train=["a"], test=["a", "b"])]:
        copy = pickle.loads(pickle.dumps(result))
        copy.assert_clean("50%")
        with pytest.raises(AssertionError, match="1 of 2 rows"):
            copy.assert_clean("49%")


def test_a_job_releases_the_gil_and_stops_on_ctrl_c():
    os.mkfifo("endless.txt")

    def interrupt():
        with open("endless.txt", "w") as pipe:
            pipe.write("a line\n" * 300_000)
            os.kill(os.getpid(), signal.SIGINT)
            stopped.wait(60)

    stopped, thread = threading.Event(), threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        bg.prep("endless.txt", write="out.txt")
    assert thread.is_alive() and not Path("out.txt").exists()
    stopped.set()


def test_it_needs_no_other_package_and_runs_as_a_module(samples):
    script = "import sys, bloomgate; bloomgate.prep(['a']); print({'numpy', 'pyarrow', 'pandas'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"
    assert b"24 rows" in subprocess.check_output([sys.executable, "-m", "bloomgate", "inspect", samples / "train.csv"])


def test_pandas_works_without_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import bloomgate as bg, pandas as pd
print(list(bg.prep(pd.DataFrame({"t": ["a", "a", None, None]})).data.index))"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"[0, 2, 3]\n"


def test_awkward_columns():
    frame = pd.DataFrame({"t": ["a", None, None, "a"], "month": pd.Period("2020-01"), "span": pd.Timedelta(days=1)})
    assert len(bg.prep(frame.to_dict("records"), "t").data) == len(bg.prep(frame["t"].rename("q"), "q").data) == 3
    assert len(bg.prep(frame).data) == 2
    assert len(bg.prep(pl.DataFrame({"a": [None, None], "b": [1, 1]})).data) == 1
    assert bg.prep([("a", 1), ("a", 2)], fields=[1]).data == [("a", 1)]
    assert bg.fingerprint(["a", "b"], pd.Series(["a", "b"])).pairs[0].verdict == "same_rows"


def test_a_recoded_label_hides_no_leak():
    train = pd.DataFrame({"text": [f"this is sentence number {n}" for n in range(40)], "y": ["cat", "dog"] * 20})
    assert bg.leakage(train=train, test=train[:8].assign(y=[0, 1] * 4)).pairs[0].exact.rows == 8


@pytest.mark.parametrize(
    ("make", "reorder"),
    [
        (list, list.reverse),
        (np.array, np.ndarray.sort),
        (pd.Series, lambda series: series.update(series.sort_values(ignore_index=True))),
        (pl.Series, lambda series: series.sort(in_place=True)),
    ],
)
def test_the_result_is_of_the_rows_as_they_were(make, reorder):
    rows = make(["c", "c", "a", "b"])
    result = bg.prep(rows)
    reorder(rows)
    assert list(result.data) == ["c", "a", "b"]


@pytest.mark.parametrize("other", [pl.Series([None] * 3), pl.Series([[None]] * 3), pl.Series([1] * 3, dtype=pl.Int128)])
def test_polars_keeps_nanoseconds_beside_any_column(other):
    frame = pl.DataFrame({"at": pl.Series([1, 2, 1]).cast(pl.Datetime("ns")), "other": other})
    assert list(bg.prep(frame).mask) == [True, True, False]


def test_an_id_in_a_tuple_hides_no_leak():
    splits = {"train": [(1, "red fox"), (2, "oak"), (3, "elm")], "test": [(4, "red fox"), (5, "ash")]}
    assert bg.leakage(splits).pairs[0].exact.rows == bg.leakage(splits, fields=2).pairs[0].exact.rows == 1


def test_kept_rows_are_those_that_the_job_read():
    rows = ["a", "a", "b"]

    def embed(texts):
        rows.reverse()
        return [[1, 0], [1, 0], [0, 1]]

    assert bg.prep(rows, embed=embed).data == ["a", "b"]

    numbers = np.array([1, 1, 2])
    view = numbers.view()
    view.flags.writeable = False
    result = bg.prep(view)
    numbers[:] = [7, 8, 9]
    assert result.data.tolist() == [1, 2]


def test_a_mapped_array_that_changes_is_an_error():
    np.save("rows.npy", [1, 1, 2])
    mapped = np.load("rows.npy", mmap_mode="r+")
    assert bg.prep(mapped).data.tolist() == [1, 2]
    result = bg.prep(mapped)
    mapped[1] = 5
    with pytest.raises(bg.DataError, match="this input changed"):
        result.data.tolist()


def test_a_file_that_changes_while_it_is_embedded_is_an_error(write):
    def embed(texts):
        write("rows.txt", "x\ny\nz\n")
        return [[1, 0], [1, 0], [0, 1]]

    with pytest.raises(bg.DataError, match="this input changed during the job"):
        bg.prep(write("rows.txt", "a\na\nb\n"), embed=embed)
    assert not Path("rows.clean.txt").exists()
