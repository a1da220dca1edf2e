import csv
import json
import os
import random
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import bloomgate as bg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bloomgate import spark
from bloomgate.spark import _batches, _components, _near
from pyspark.sql import functions as F

EXAMPLES = Path(__file__).parents[2] / "examples"


def seeded(seed, count):
    """Copies, other spellings and long chains of edits."""
    chance, texts = random.Random(seed), [None, "", "😀", "!"]
    while len(texts) < count:
        words = (chance.choice(texts[-30:]) or "").split() if chance.random() < 0.75 else []
        words = words or [f"w{chance.randrange(5000)}" for _ in range(chance.choice([2, 70, 90]))]
        words = chance.choice([words, [*words[1:], f"e{len(texts)}"], [word.upper() for word in words]])
        texts.append(" ".join(words))
    return pa.table({"id": range(count), "text": texts})


def scattered(session, table, partitions):
    return session.createDataFrame(table).repartition(partitions, F.xxhash64("id"))


def evidence(result):
    rows = (
        (row.id, row.against_id is not None, row.match_id or row.against_id or 0, row.reason, row.similarity)
        for row in result.dropped.collect()
    )
    return sorted(rows)


@pytest.mark.parametrize("partitions", [1, 3, 16])
def test_prep_equals_the_command(session, cli, lines, partitions, monkeypatch):
    # The ways of a large corpus: components by rounds, and heavy ones split by their verified matches.
    monkeypatch.setattr(_components, "MOST_KEYS_IN_ONE_TASK", 0 if partitions == 16 else 10_000)
    monkeypatch.setattr(_near, "MOST_UNVERIFIED_BYTES", 3000 if partitions == 3 else 1 << 30)
    table = seeded(partitions, 2000)
    reference = pa.table({"id": range(100), "text": table["text"].take(list(range(5, 2000, 20)))})
    pq.write_table(table, "rows.parquet"), pq.write_table(reference, "reference.parquet")
    frame, against = scattered(session, table, partitions), session.createDataFrame(reference)
    plain = {1: ({}, []), 3: ({"normalize": True}, ["--normalize"]), 16: ({}, [])}[partitions]
    for (options, flags), has_reference in [(plain, partitions != 3), (({"near": 0.8}, ["--near"]), partitions == 3)]:
        flags += ["--against", "reference.parquet"] * has_reference
        report = cli("prep", "rows.parquet", "-f", "text", "--dropped", "why.jsonl", *flags)
        result = spark.prep(frame, "text", id="id", against=against if has_reference else None, **options)
        why = [
            (line["row"], line["match_file"] != "rows.parquet", line["match_row"], line["reason"], line["similarity"])
            for line in lines("why.jsonl")
        ]
        assert evidence(result) == why and len(why) > 300
        assert all(report[name] == value for name, value in result.to_dict().items())
        assert result.data.toArrow().sort_by("id").to_pylist() == pq.read_table("rows.clean.parquet").to_pylist()


def test_groups_are_never_cut(monkeypatch):
    monkeypatch.setattr(_batches, "GATHERED_BYTES", 20)
    chance = random.Random(0)
    for _ in range(100):
        groups = sorted(chance.choices(range(12), k=50))
        batches = pa.table({"group": groups}).to_batches(chance.randint(1, 9))
        tables = [table["group"].to_pylist() for table in _batches.whole_groups(iter(batches))]
        assert [group for table in tables for group in table] == groups and sum(
            len(set(table)) for table in tables
        ) == len(set(groups))


def test_times_that_spark_saved_are_kept(session, cli):
    frame = session.sql("SELECT timestamp'9999-12-31 00:00:00Z' AS until, array(timestamp'2024-01-01 10:00:00Z') AS at")
    frame.coalesce(1).write.parquet(str(Path("saved").resolve()))
    cli("prep", "saved", "-w", "out.parquet")
    ((until, (at,)),) = session.read.parquet(str(Path("out.parquet").resolve())).collect()
    assert (str(until), str(at)) == ("9999-12-31 00:00:00", "2024-01-01 10:00:00")
    session.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
    frame.write.parquet(str(Path("zoned").resolve()))
    session.conf.unset("spark.sql.parquet.outputTimestampType")
    (alone,) = cli("fingerprint", "zoned", "--rows")["datasets"]
    assert spark.fingerprint(frame).datasets[0].rows_digest == alone["rows_digest"]


def test_spark_reads_the_categories_that_the_command_wrote(session, cli):
    labels = pa.array(["b", None, "a"] * 7).dictionary_encode()
    pq.write_table(pa.table({"id": range(21), "label": labels}), "rows.parquet")
    cli("prep", "rows.parquet")
    frame = session.read.parquet(str(Path("rows.clean.parquet").resolve()))
    assert [row.label for row in frame.collect()] == labels.to_pylist() and frame.where("label = 'a'").count() == 7


def test_contamination_in_a_field_that_a_partition_lacks(session):
    item = "one two three four five"
    frame = session.createDataFrame([(0, {"body": item}), (1, {"title": "a"})], "id int, page map<string, string>")
    assert spark.contamination(frame.repartition(2), [item], "page.body", id="id").contaminated_rows == 1
    with pytest.raises(bg.MissingFieldError):
        spark.contamination(frame, [item], "page.text", id="id")


def test_with_no_id_the_frames_order_counts(session):
    rows = [(9 - at, {"b": text}) for at, text in enumerate(["x", "y", "x", "X", "y"])]
    frame = session.createDataFrame(rows, "n int, Meta struct<b: string>")
    assert sorted(row.n for row in spark.prep(frame, "meta.b").data.collect()) == [6, 8, 9]
    assert spark.prep(frame.limit(0), "meta", near=True).rows == 0


def test_limits_are_those_of_a_single_machine(session):
    frame = session.createDataFrame(enumerate(["one two three four five"] * 2 + ["a", "b"]), "id int, text string")
    # `limit(1)` would take a row from whichever partition comes first.
    first = frame.where("id = 0")
    results = [
        (spark.prep(frame, "text", id="id"), "1 of 4 rows were dropped"),
        (spark.leakage(train=first, test=frame, fields="text", id="id"), "2 of 4 rows of test leak"),
        (spark.contamination(frame, ["one two three four five", "c"], "text", id="id"), "1 of 2 rows of benchmark"),
    ]
    for result, message in results:
        result.assert_clean("50%")
        with pytest.raises(AssertionError, match=message):
            result.assert_clean()


def test_a_second_run_sees_changed_files(session):
    for texts, kept in [("aa", 1), ("ab", 2)]:
        pq.write_table(pa.table({"ID": [0, 1], "the.text": list(texts)}), "rows.parquet")
        frame = session.read.parquet(str(Path("rows.parquet").resolve()))
        assert spark.prep(frame, "the.text", id="id").data.count() == kept


def read(session, path):
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.open()]
    elif path.suffix == ".csv":
        rows = [{"text": row["text"], "label": row["category"]} for row in csv.DictReader(path.open(newline=""))]
    else:
        rows = [{"text": row[0], "label": row[1]} for row in csv.reader(path.open(newline=""), delimiter="\t")]
    return session.createDataFrame(pa.Table.from_pylist([row | {"id": at} for at, row in enumerate(rows)]))


@pytest.mark.parametrize(
    ("files", "duplicates", "leaks", "conflicts"),
    [
        ("banking77/{train,test}.csv", [0, 4], [[0, 7]], [0, 0]),
        ("goemotions/{train,dev,test}.tsv", [183, 221], [[43, 49], [37, 42]], [74, 81]),
        ("clinc150/{train,val,test}.jsonl", [0, 0], [[3, 3], [2, 2]], [4, 4]),
    ],
)
def test_public_datasets(session, data, files, duplicates, leaks, conflicts):
    folder, names, ending = files.replace("}", "{").split("{")
    splits = {name: read(session, data / folder / f"{name}{ending}") for name in names.split(",")}
    found = spark.leakage(splits, id="id", label="label")
    assert [[pair.exact.rows, pair.normalized.rows] for pair in found.pairs if pair.source == "train"] == leaks
    assert (found.fields, list(found.label_conflicts.values())) == (["text"], conflicts)
    assert [
        spark.prep(splits["train"], "text", id="id", normalize=level)["dropped"] for level in [False, True]
    ] == duplicates


def test_text_messages_and_citations(session, data):
    messages = [
        line.split("\t", 1) for line in (data / "sms-spam" / "SMSSpamCollection.tsv").read_text().split("\n") if line
    ]
    frame = session.createDataFrame(
        pa.Table.from_pylist([{"id": at, "label": row[0], "text": row[1]} for at, row in enumerate(messages)])
    )
    results = [spark.prep(frame, "text", id="id", label="label", normalize=level) for level in [False, True]]
    assert [(result["dropped"], result.label_conflicts) for result in results] == [(403, 0), (415, 0)]
    records = pa.Table.from_pylist(
        list(csv.DictReader((data / "citations" / "stroke" / "records_pre_merged.csv").open()))
    )
    options = {"fields": ["title", "author"], "near": 0.8, "shingle": "char:5"}
    kept = spark.prep(session.createDataFrame(records), id="ID", **options).data.toArrow().sort_by("ID")
    assert kept.to_pylist() == bg.prep(records.sort_by("ID"), **options).data.to_pylist()


def test_near_leaks_in_newsgroups(session, data, lines):
    with tarfile.open(data / "20news" / "20news-bydate.tar.gz") as archive:
        posts = {
            post.name: archive.extractfile(post).read().decode("latin-1").partition("\n\n")[2]
            for post in archive
            if post.isfile()
        }
    texts = {split: [text for name, text in posts.items() if f"-{split}/" in name] for split in ["train", "test"]}
    tables = {split: pa.table({"id": range(len(own)), "text": own}) for split, own in texts.items()}
    found = spark.leakage(
        {name: session.createDataFrame(table) for name, table in tables.items()}, fields="text", id="id", near=True
    )
    alone = bg.leakage(tables, fields="text", near=True, matches="found.jsonl").pairs[0]
    assert found.pairs[0].near.rows == 44 and all(
        found.pairs[0][level] == alone[level] for level in ["exact", "normalized", "near"]
    )
    expected = [(line["row"], line["match_row"], line["reason"], line["similarity"]) for line in lines("found.jsonl")]
    assert (
        sorted((int(row.id), int(row.match_id), row.reason, row.similarity) for row in found.matches.collect())
        == expected
    )


def test_contamination_in_gsm8k(session, data):
    train, test = data / "gsm8k" / "train.jsonl", data / "gsm8k" / "test.jsonl"
    found = spark.contamination(read(session, train), {"gsm8k": test}, "question", id="id")
    alone = bg.contamination(train, test, "question")
    items = [
        [(item.row, item.coverage, item.documents) for item in result.benchmarks[0].matches]
        for result in [found, alone]
    ]
    assert items[0] == items[1] and [row for row, *_ in items[0]] == [581, 602, 632]
    assert found.data.count() == alone.rows - alone.contaminated_rows == found.rows - found.contaminated_rows


def test_a_fingerprint_equals_the_commands(session, cli):
    table = seeded(1, 5000).append_column("score", [[at % 7 / 4 for at in range(5000)]]).drop_columns("id")
    pq.write_table(table, "rows.parquet")
    frame = session.read.parquet(str(Path("rows.parquet").resolve())).repartition(3)
    (alone,) = cli("fingerprint", "rows.parquet", "--save", "alone.print")["datasets"]
    assert spark.fingerprint(frame).datasets[0].rows_digest == alone["rows_digest"]
    spark.fingerprint(frame, save="spark.print")
    # Only the command has a digest of the bytes, and each file ends with its own checksum.
    assert Path("spark.print").read_bytes()[14:-32] == Path("alone.print").read_bytes()[46:-32]
    assert spark.fingerprint(frame.where("score > 0"), frame).pairs[0].verdict == "subset"


def test_a_million_copies_and_a_giant_cluster(session):
    copies = session.range(1_000_000).withColumn("text", F.lit("the same"))
    session.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 10_000)
    assert spark.prep(copies, "text", id="id").kept == 1
    boilerplate = " ".join(f"w{number}" for number in range(100))
    cluster = session.range(20_000).withColumn("text", F.concat(F.lit(f"{boilerplate} x"), F.col("id").cast("string")))
    assert [row.id for row in spark.prep(cluster, "text", id="id", near=True).data.collect()] == [0]
    session.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 700)


def test_bad_ids_and_fields_are_named(session):
    frame = session.createDataFrame([(1, None, "a"), (1, 2, "b")], "twice int, holes int, text string")
    with pytest.raises(bg.DataError, match="has the value 1 more than once"):
        spark.prep(frame, "text", id="twice")
    with pytest.raises(bg.DataError, match="is null"):
        spark.prep(frame, "text", id="holes")
    for options in [{"fields": "body"}, {"fields": "text.part"}, {"fields": "text", "id": "number"}]:
        with pytest.raises(bg.MissingFieldError, match="the fields are"):
            spark.prep(frame, **options)


def test_a_missing_wheel_is_named(session, write):
    """A package of that name on the executors' path fails as an absent one does."""
    write("shadow/bloomgate/__init__.py", "raise ModuleNotFoundError(\"No module named 'bloomgate'\")")
    environment = session.sparkContext.environment
    before = dict(environment)
    environment["PYTHONPATH"] = os.pathsep.join([str(Path("shadow").resolve()), before.get("PYTHONPATH", "")])
    try:
        with pytest.raises(bg.OptionError, match="not installed on the executors"):
            spark.prep(session.range(3), id="id")
    finally:
        environment.clear(), environment.update(before)


def test_killing_an_executor_changes_nothing(session):
    table, marker = seeded(7, 2000), Path("passes").resolve()
    marker.mkdir()

    def sabotage(batches):
        """When the texts are read again, halfway through the job, a worker kills its own executor, once."""
        if len(os.listdir(marker)) >= 4 and not (marker / "killed").exists():
            (marker / "killed").touch()
            daemon = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()
            os.kill(int(daemon[1]), signal.SIGKILL)
        (marker / os.urandom(8).hex()).touch()
        yield from batches

    frame = scattered(session, table, 4)
    result = spark.prep(frame.mapInArrow(sabotage, frame.schema), "text", id="id", near=0.8, shingle="word:5")
    alone = bg.prep(table, "text", near=0.8, shingle="word:5")
    assert (marker / "killed").exists()
    assert evidence(result) == [(row.row, False, row.match_row, "near", row.similarity) for row in alone.dropped]


def shards():
    table = seeded(2, 600)
    pq.write_to_dataset(table, "shards", max_rows_per_file=200, row_group_size=200)
    return table


def test_the_spark_submit_example(spark_environment):
    table, folder = shards(), Path(sys.executable).parent
    command = [
        folder / "spark-submit",
        "--master",
        "local[2]",
        "--conf",
        "spark.ui.enabled=false",
        "--conf",
        "spark.sql.shuffle.partitions=2",
    ]
    path = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([*command, EXAMPLES / "spark_prep.py", "shards", "out"], env=spark_environment | path, check=True)
    assert pq.read_table("out/clean").sort_by("id").to_pylist() == bg.prep(table, "text", near=0.8).data.to_pylist()


def test_the_ray_recipe():
    table = shards()
    # One machine, on loopback, and nothing reported to anyone.
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_ADDRESS": "local"}
    paths = [Path(name).resolve() for name in ["shards", "out"]]
    subprocess.run([sys.executable, EXAMPLES / "ray_dedupe.py", *paths], env=os.environ | private, check=True)
    assert pq.read_table("out").sort_by("id").to_pylist() == bg.prep(table, "text").data.to_pylist()
