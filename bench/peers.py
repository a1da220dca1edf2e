"""The peers' side of each benchmark: `python peers.py TASK ARGUMENT...`.

Each task prints its own time, so that a peer is not charged for starting Python or for its imports.
Peers may keep any copy of a row, in any order, which is faster than what bloomgate promises.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

Task = Callable[[], object]
NORMALISED = r"trim(regexp_replace(lower(nfc_normalize(text)), '\s+', ' ', 'g'))"


def duckdb_query(*queries: str) -> Task:
    import duckdb

    connection = duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    return lambda: [connection.execute(query).fetchall()[0][0] for query in queries]


def duckdb_prep(source: str, output: str) -> Task:
    options = {".csv": "csv", ".jsonl": "json", ".parquet": "parquet, COMPRESSION snappy"}
    rows = f"SELECT DISTINCT ON (text) * FROM '{source}'"
    return duckdb_query(f"COPY ({rows}) TO '{output}' (FORMAT {options[Path(output).suffix]})")


def duckdb_count(source: str) -> Task:
    return duckdb_query(f"SELECT count(DISTINCT text) FROM '{source}'")


def duckdb_leakage(train: str, test: str) -> Task:
    join = "SELECT count(*) FROM (SELECT {0} k FROM '{1}') SEMI JOIN (SELECT {0} k FROM '{2}') USING (k)"
    return duckdb_query(*(join.format(key, test, train) for key in ("text", NORMALISED)))


def polars_prep(source: str, output: str) -> Task:
    import polars as pl

    if source.endswith(".csv"):
        return lambda: pl.scan_csv(source).unique("text").sink_csv(output, maintain_order=False)
    return lambda: pl.scan_ndjson(source).unique("text").sink_ndjson(output, maintain_order=False)


def texts_in(output: str) -> Task:
    """Not a peer: the rows of an output and a checksum of their texts, to compare the two sides."""
    rows = f"read_csv('{output}', header=false, names=['text'])" if output.endswith(".txt") else f"'{output}'"
    return duckdb_query(f"SELECT count(*) || ' ' || sum(hash(text)) FROM {rows}")


def main(tasks: dict[str, Callable[..., Task]]) -> None:
    task = tasks[sys.argv[1]](*sys.argv[2:])
    start = time.perf_counter()
    answer = task()
    print(json.dumps({"seconds": time.perf_counter() - start, "answer": answer}))


if __name__ == "__main__":
    main(globals())
