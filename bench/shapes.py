"""Jobs on shapes, formats and sizes that the other benchmarks lack: `python shapes.py FOLDER [SCALE...]`."""

import gzip
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
from measure import BUILT, RUNS
from peers import NORMALISED
from workloads import table

FORMATS = {"csv": "csv", "jsonl": "ndjson", "parquet": "parquet"}
CODEC = {".parquet": {"compression": "snappy"}}
"""The one that DuckDB writes, so that all three do the same work."""
SCALES = [0.001, 1, 10]

Way = Callable[[], object]


@dataclass
class Case:
    source: str
    command: str = "prep -f text"
    output: str = ""
    """The format that it writes, if it writes rows."""


CASES = [
    Case("usual.csv", output="csv"),
    Case("usual.csv.gz", output="csv"),
    Case("usual.jsonl.zst", output="jsonl"),
    Case("1-MB-documents.jsonl", output="jsonl"),
    Case("not-ascii.csv", output="csv"),
    Case("nested.jsonl", output="jsonl"),
    Case("no-duplicates.csv", output="csv"),
    Case("all-duplicates.csv", output="csv"),
    Case("usual.parquet", output="parquet"),
    Case("shards/*.parquet", output="parquet"),
    Case("usual.parquet", output="csv"),
    Case("usual.jsonl", output="parquet"),
    Case("200-columns.csv", "prep", "csv"),
    Case("usual.parquet", "prep", "parquet"),
    Case("200-columns.parquet", "prep", "parquet"),
    Case("usual.csv", "prep -f text --keep last", "csv"),
    Case("usual.csv", "prep -f text --dropped why.jsonl", "csv"),
    Case("not-ascii.csv", "prep -f text --normalize", "csv"),
    Case("usual.jsonl", "dedupe -f text", "jsonl"),
    Case("usual.parquet", "inspect -f text"),
    Case("shards/*.parquet", "leakage test.csv -f text"),
    Case("usual.jsonl", "fingerprint --rows"),
]


def save(rows: pl.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    getattr(rows, f"write_{FORMATS[path.suffix[1:]]}")(path, **CODEC.get(path.suffix, {}))


def make(folder: Path, scale: float) -> None:
    usual, text = table(round(1_000_000 * scale), 12), pl.col("text")
    messages = pl.concat_list(
        pl.struct(role=pl.lit("user"), content=text), pl.struct(role=pl.lit("bot"), content=pl.lit("Yes"))
    )
    shapes = {
        "usual": usual,
        "200-columns": table(round(100_000 * scale), 12).with_columns(
            **{f"c{at}": pl.col("id").hash(at).mod(1000).cast(int) for at in range(197)}
        ),
        "1-MB-documents": table(max(round(150 * scale), 4), 170_000, 60),
        "not-ascii": usual.with_columns(text.str.replace_many(list("aeioust"), list("аеЙоу漢é"))),
        "nested": usual.head(round(300_000 * scale)).with_columns(text=messages),
        "no-duplicates": usual.with_columns(text + pl.col("id").cast(str)),
        "all-duplicates": usual.with_columns(text=text.first()),
    }
    for name in {case.source for case in CASES if case.source.count(".") == 1 and "/" not in case.source}:
        save(shapes[name.partition(".")[0]], folder / name)
    (folder / "usual.csv.gz").write_bytes(gzip.compress((folder / "usual.csv").read_bytes(), 1))
    usual.write_ndjson(folder / "usual.jsonl.zst", compression="zstd")
    save(usual.tail(len(usual) // 50), folder / "test.csv")
    for at, shard in enumerate(usual.iter_slices(5000)):
        save(shard, folder / "shards" / f"{at:04}.parquet")


def ours(case: Case, folder: Path, output: Path) -> Way:
    """Its answer is the figures that the peers' queries give."""
    verb, *options = case.command.split()
    command = [BUILT / "bloomgate", verb, case.source, *options, "--json", *["-w", output] * bool(case.output)]

    def run() -> object:
        report = json.loads(subprocess.check_output(list(map(str, command)), cwd=folder))
        if verb == "inspect":
            return report["distinct"], report["rows"] - report["duplicates_normalized"]
        if verb == "leakage":
            return tuple(report["pairs"][0][level]["rows"] for level in ["exact", "normalized"])
        return (report["datasets"][0]["rows"],) if verb == "fingerprint" else None

    return run


def with_duckdb(case: Case, folder: Path, output: Path) -> Way:
    rows, connection = f"'{folder / case.source}'", duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    if not case.output:
        leaks = f"(SELECT count(*) FROM (SELECT {{0}} k FROM '{folder}/test.csv') SEMI JOIN (SELECT {{0}} k FROM {rows}) USING (k))"
        query = {
            "inspect": f"SELECT count(DISTINCT text), count(DISTINCT {NORMALISED}) FROM {rows}",
            "leakage": f"SELECT {leaks.format('text')}, {leaks.format(NORMALISED)}",
            "fingerprint": f"SELECT count(*) FROM {rows} AS row HAVING sum(hash(row)) > 0",
        }[case.command.split()[0]]
        return lambda: connection.execute(query).fetchone()
    key = f"ON ({NORMALISED})" if "--normalize" in case.command else "ON (text)" * ("-f" in case.command)
    query = f"SELECT DISTINCT {key} * FROM {rows}" + " ORDER BY id DESC" * ("last" in case.command)
    return lambda: connection.execute(f"COPY ({query}) TO '{output}' (FORMAT {case.output.replace('jsonl', 'json')})")


def with_polars(case: Case, folder: Path, output: Path) -> Way:
    def run() -> None:
        rows = getattr(pl, f"scan_{FORMATS[case.source.split('.')[1]]}")(folder / case.source)
        if "--normalize" in case.command:
            key = pl.col("text").str.normalize().str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
            rows = rows.with_columns(key=key).unique("key").drop("key")
        else:
            rows = rows.unique(
                "text" if "-f" in case.command else None, keep="last" if "last" in case.command else "any"
            )
        getattr(rows, f"sink_{FORMATS[case.output]}")(output, maintain_order=False, **CODEC.get(output.suffix, {}))

    return run


def race(case: Case, folder: Path) -> str:
    """Our time, and how much faster that is than the faster peer."""
    output = folder / f"output.{case.output}"
    ways = [make(case, folder, output) for make in [ours, with_duckdb, with_polars][: 2 + bool(case.output)]]

    def timed(way: Way) -> tuple[float, object]:
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        answer = way()
        return time.perf_counter() - start, answer

    def answer(way: Way) -> object:
        _, figures = timed(way)
        return duckdb.execute(f"SELECT count(*) FROM '{output}'").fetchone() if case.output else figures

    if len(answers := set(map(answer, ways))) > 1:
        sys.exit(f"the answers for {case} differ: {answers}")
    rounds = [[timed(way)[0] for way in ways] for _ in range(RUNS)]
    own, *peers = map(statistics.median, zip(*rounds, strict=True))
    ratio = f"{min(peers) / own:.2f}x"
    return f"{own * 1000:,.0f} ms, " + (f"**{ratio}**" if min(peers) < own else ratio)


def main(folder: Path, scales: list[float]) -> None:
    columns = []
    for scale in scales:
        shutil.rmtree(folder, ignore_errors=True)
        make(folder, scale)
        columns.append([race(case, folder) for case in CASES])
    print("\n| Command | Input | Output |", *(f"x{scale:g} |" for scale in scales))
    print("|---|---|---|" + "--:|" * len(scales))
    for case, *cells in zip(CASES, *columns, strict=True):
        print(f"| `{case.command}` | `{case.source}` | {case.output} |", *(f"{cell} |" for cell in cells))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), list(map(float, sys.argv[2:])) or SCALES)
