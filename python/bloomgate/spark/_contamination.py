"""Each task gets the benchmarks, and the corpus is not shuffled to search it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _data, _native, jobs, results
from .._options import _open, _options
from ._batches import Batches, gathered
from ._frames import ID, Rows, data_of, explained, keys, map_batches

if TYPE_CHECKING:
    from .._options import Fields

GATHERED_BYTES = 64 << 20
"""Of documents that share one index of the benchmarks."""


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
    """Only the rows can tell whether a path leads to any value."""
    fields = rows.fields
    if not any("." in field for field in fields):
        return rows.count(rows.frame.select(F.col(ID).alias("id"), F.lit(1).alias("key")))[0]
    return rows.keyed(lambda batch: [keys(batch, {"fields": fields})], key=T.BinaryType()).count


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
    named = benchmark if isinstance(benchmark, Mapping) else {"benchmark": benchmark}
    local = {str(name): data.toArrow() if isinstance(data, DataFrame) else data for name, data in named.items()}
    options: dict[str, Any] = {"ngram": ngram, "min_words": min_words}
    empty = jobs.contamination([], local, fields, benchmark_fields=benchmark_fields, **options)
    about, ngram = empty.to_dict()["benchmarks"], empty["ngram"]
    opened = (
        _open(name, data, _options({}, entry["fields"]))[0]
        for (name, data), entry in zip(local.items(), about, strict=True)
    )
    # Field by field, since a field that is just a number is normalised as one.
    columns = (
        [data.texts({"fields": own}) for own in [[field] for field in entry["fields"]] or [[]]]
        for data, entry in zip(opened, about, strict=True)
    )
    texts = [list(zip(*own, strict=True)) for own in columns]
    names, items = list(local), corpus.sparkSession.sparkContext.broadcast(texts)
    rows = Rows("corpus", corpus, _options({}, fields)["fields"], id)
    options |= {"fields": rows.fields, "threads": 1}

    def search(batches: Batches) -> Iterator[pa.RecordBatch]:
        benchmarks = [(name, _data.Rows(own).native(name), None) for name, own in zip(names, items.value, strict=True)]
        for table in gathered(batches, GATHERED_BYTES):
            if found := _native.occurrences(data_of(table), options | {"benchmarks": benchmarks}):
                row, position, item, similarity, word, covered = zip(*found, strict=True)
                columns = [table[ID].take(list(row)), [names[at] for at in position], item, similarity, word, covered]
                yield from pa.table(list(map(pa.array, columns)), ["id", *kinds]).to_batches()

    number = T.LongType()
    kinds = {
        "benchmark": T.StringType(),
        "match_row": number,
        "similarity": T.DoubleType(),
        "word": number,
        "covered": T.ArrayType(T.BooleanType()),
    }
    with explained():
        total = _checked_count(rows)
        matches = map_batches(rows.narrow(), search, id=rows.id_type, **kinds).persist()
        words = matches.select("benchmark", "match_row", F.posexplode("covered")).groupBy(
            "benchmark", "match_row", "pos"
        )
        words_found = words.agg(F.bool_or("col").cast("int").alias("covered"), F.count("*").alias("documents"))
        # At most a row for each item.
        summed = (
            words_found.groupBy("benchmark", "match_row")
            .agg(F.avg("covered"), F.max("documents"))
            .orderBy("match_row")
            .collect()
        )
        holding = matches.select("id").distinct().count()
    for entry in about:
        own = (item for item in summed if item[0] == entry["name"])
        entry["matches"] = [
            {"row": row, "coverage": coverage, "documents": documents} for _, row, coverage, documents in own
        ]
        entry |= {"contaminated": len(entry["matches"]), "share": len(entry["matches"]) / entry["items"]}
    result = ContaminationResult({"benchmarks": about, "rows": total, "contaminated_rows": holding, "ngram": ngram})
    result.data, result.matches, result.numbered = rows.without(matches), matches.drop("covered"), rows.frame
    return result
