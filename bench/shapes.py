"""`prep`, file to file, on shapes and formats that the other benchmarks lack: `python shapes.py FOLDER`."""

import gzip
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl
from measure import BUILT, RUNS
from workloads import table

FORMATS = {"csv": "csv", "jsonl": "ndjson", "parquet": "parquet"}
CODEC = {".parquet": {"compression": "snappy"}}
"""The one that DuckDB writes, so that all three do the same work."""


def save(rows: pl.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    getattr(rows, f"write_{FORMATS[path.suffix[1:]]}")(path, **CODEC.get(path.suffix, {}))


def make(folder: Path) -> None:
    usual, text = table(1_000_000, 12), pl.col("text")
    messages = pl.concat_list(
        pl.struct(role=pl.lit("user"), content=text), pl.struct(role=pl.lit("bot"), content=pl.lit("Yes"))
    )
    shapes = {
        "usual": usual,
        "200-columns": table(100_000, 12).with_columns(
            **{f"c{at}": pl.col("id").hash(at).mod(1000).cast(int) for at in range(197)}
        ),
        "1-MB-documents": table(150, 170_000, 60),
        "not-ascii": usual.with_columns(text.str.replace_many(list("aeioust"), list("аеЙоу漢é"))),
        "nested": usual.head(300_000).with_columns(text=messages),
        "no-duplicates": usual.with_columns(text + pl.col("id").cast(str)),
        "all-duplicates": usual.with_columns(text=text.first()),
    }
    for name in {source for source, *_ in CASES if source.partition(".")[0] in shapes and not source.endswith("gz")}:
        save(shapes[name.partition(".")[0]], folder / name)
    (folder / "usual.csv.gz").write_bytes(gzip.compress((folder / "usual.csv").read_bytes(), 1))
    for at, shard in enumerate(usual.iter_slices(5000)):
        save(shard, folder / "shards" / f"{at:03}.parquet")


# The source, the output's format, and the field; with none, whole rows.
CASES = [
    ("usual.csv", "csv", "text"),
    ("usual.csv.gz", "csv", "text"),
    ("200-columns.csv", "csv", ""),
    ("1-MB-documents.jsonl", "jsonl", "text"),
    ("not-ascii.csv", "csv", "text"),
    ("nested.jsonl", "jsonl", "text"),
    ("no-duplicates.csv", "csv", "text"),
    ("all-duplicates.csv", "csv", "text"),
    ("usual.parquet", "parquet", "text"),
    ("shards/*.parquet", "parquet", "text"),
    ("usual.parquet", "parquet", ""),
    ("200-columns.parquet", "parquet", ""),
    ("usual.parquet", "csv", "text"),
    ("usual.jsonl", "parquet", "text"),
]


def ways(source: Path, output: Path, field: str) -> list[Callable[[], object]]:
    ending = output.suffix[1:]
    command = [BUILT / "bloomgate", "prep", source, "-q", "-w", output, *["-f", field] * bool(field)]
    query = f"SELECT DISTINCT {f'ON ({field})' if field else ''} * FROM '{source}'"
    connection = duckdb.connect(config={"preserve_insertion_order": False})
    scan = getattr(pl, f"scan_{FORMATS[source.name.split('.')[1]]}")
    return [
        lambda: subprocess.run(list(map(str, command)), check=True),
        lambda: connection.execute(f"COPY ({query}) TO '{output}' (FORMAT {ending.replace('jsonl', 'json')})"),
        lambda: getattr(scan(source).unique(field or None), f"sink_{FORMATS[ending]}")(
            output, maintain_order=False, **CODEC.get(output.suffix, {})
        ),
    ]


def timed(way: Callable[[], object], output: Path) -> float:
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    way()
    return time.perf_counter() - start


def main(folder: Path) -> None:
    make(folder)
    print("\n| Input | Key | Output | bloomgate | DuckDB | Polars | Faster |\n|---|---|---|--:|--:|--:|--:|")
    for source, ending, field in CASES:
        output = folder / f"output.{ending}"
        contenders = ways(folder / source, output, field)
        counts = {
            timed(way, output) and duckdb.execute(f"SELECT count(*) FROM '{output}'").fetchone() for way in contenders
        }
        if len(counts) > 1:
            sys.exit(f"the answers for {source} differ: {counts}")
        rounds = [[timed(way, output) for way in contenders] for _ in range(RUNS)]
        ours, *peers = map(statistics.median, zip(*rounds, strict=True))
        times = " | ".join(f"{seconds:.2f} s" for seconds in [ours, *peers])
        verdict = f"{min(peers) / ours:.2f}x" + ", **missed**" * (min(peers) < ours)
        print(f"| `{source}` | {field or 'whole row'} | {ending} | {times} | {verdict} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
