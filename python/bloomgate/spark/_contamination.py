"""Each task gets the benchmarks, and the corpus is not shuffled to search it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _data, _native, jobs, results
from .._inputs import Benchmark, named_benchmarks, open_data
from .._options import Fields, own_options
from ._batches import Batches, gathered
from ._frames import ID, Rows, data_of, explained, map_batches, row_keys

GATHERED_BYTES = 64 << 20
"""The bytes of documents that share one index of the benchmarks."""
MATCH_KINDS = {
    "benchmark": T.StringType(),
    "match_row": T.LongType(),
    "similarity": T.DoubleType(),
    "word": T.LongType(),
    "covered": T.ArrayType(T.BooleanType()),
}
"""The columns of an item in a document, beside the document's id."""

Items = list[tuple[str, ...]]
"""For each item of a benchmark, the text of each field."""


class ContaminationResult(results.Result):
    """Benchmark items inside a corpus."""

    _parts = results.ContaminationResult._parts
    benchmarks: list[results.BenchmarkResult]
    """Their `matches` have each contaminated item's `row`, `coverage` and `documents`."""
    rows: int
    contaminated_rows: int
    data: DataFrame
    """The documents with no item in them."""
    numbered: DataFrame
    """The corpus with each row's id in `_bloomgate_id`."""
    matches: DataFrame
    """For each item in each document: `id`, `benchmark`, `match_row`, `similarity` and `word`."""
    assert_clean = results.ContaminationResult.assert_clean


def _checked_count(rows: Rows) -> int:
    """The number of rows. Only the rows can tell whether a dotted path leads to any value, so then they are hashed."""
    fields = rows.fields
    if any("." in field for field in fields):
        return rows.keyed(lambda batch: {"key": row_keys(batch, fields)}, key=T.BinaryType()).count
    return rows.checked(rows.frame.select(F.col(ID).alias("id"), F.lit(1).alias("key"))).count


def contamination(
    corpus: DataFrame,
    benchmark: Any,
    fields: Fields = None,
    *,
    id: str | None = None,
    benchmark_fields: Fields = None,
    ngram: int | None = None,
    min_words: int | None = None,
) -> ContaminationResult:
    """Search a corpus as `bloomgate.contamination` does.

    `benchmark` is a path, local data or a small DataFrame, or a dict of those. It is read on the driver.
    """
    options = own_options(locals(), apart=["corpus", "benchmark", "id"])
    local = {}
    for name, data in named_benchmarks(benchmark).items():
        local[str(name)] = data.toArrow() if isinstance(data, DataFrame) else data
    # A search of no documents checks the options, counts the items and chooses their fields.
    outline = jobs.contamination([], local, **options).to_dict()
    benchmarks = outline["benchmarks"]
    items = {report["name"]: _items(report["name"], local[report["name"]], report["fields"]) for report in benchmarks}

    rows = Rows("corpus", corpus, options["fields"], id)
    with explained():
        total = _checked_count(rows)
        matches = _search(rows, items, options).persist()
        found = _found_items(matches)
        contaminated_rows = matches.select("id").distinct().count()
    for report in benchmarks:
        report["matches"] = [
            {"row": item.match_row, "coverage": item.coverage, "documents": item.documents}
            for item in found
            if item.benchmark == report["name"]
        ]
        report["contaminated"] = len(report["matches"])
        report["share"] = report["contaminated"] / report["items"]

    result = ContaminationResult(
        {"benchmarks": benchmarks, "rows": total, "contaminated_rows": contaminated_rows, "ngram": outline["ngram"]}
    )
    result.data = rows.without(matches)
    result.matches = matches.drop("covered")
    result.numbered = rows.frame
    return result


def _items(name: str, data: Any, fields: list[str]) -> Items:
    """Reads a benchmark field by field, since a field that is just a number is normalised as one."""
    native = open_data(name, data, {}, fields).native
    if fields:
        columns = [native.texts([field], {}) for field in fields]
    else:
        columns = [native.texts([], {})]
    return list(zip(*columns, strict=True))


def _search(rows: Rows, items: dict[str, Items], options: dict[str, Any]) -> DataFrame:
    """Each item in each document."""
    sent = rows.frame.sparkSession.sparkContext.broadcast(items)
    # A task gets only the chosen fields of the items, and so compares them whole.
    options = options | {"fields": rows.fields, "benchmark_fields": None}

    def search(batches: Batches) -> Iterator[pa.RecordBatch]:
        benchmarks = [Benchmark(name, _data.Rows(own).native(name)) for name, own in sent.value.items()]
        for table in gathered(batches, GATHERED_BYTES):
            found = _native.occurrences(data_of(table), benchmarks, options, {"threads": 1})
            if not found["row"]:
                continue
            columns = {
                "id": table[ID].take(found["row"]),
                "benchmark": [benchmarks[position].name for position in found["benchmark"]],
                "match_row": found["item"],
                "similarity": found["coverage"],
                "word": found["word"],
                "covered": found["covered"],
            }
            yield from pa.table(columns).to_batches()

    return map_batches(rows.narrow(), search, id=rows.id_type, **MATCH_KINDS)


def _found_items(matches: DataFrame) -> list[Row]:
    """A row for each contaminated item, with its `coverage` by all documents together and the number of `documents`."""
    flags = matches.select("benchmark", "match_row", F.posexplode("covered").alias("position", "is_covered"))
    words = flags.groupBy("benchmark", "match_row", "position").agg(
        F.bool_or("is_covered").cast("int").alias("covered"), F.count("*").alias("documents")
    )
    items = words.groupBy("benchmark", "match_row").agg(
        F.avg("covered").alias("coverage"), F.max("documents").alias("documents")
    )
    return items.orderBy("match_row").collect()
