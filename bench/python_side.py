"""bloomgate's Python calls and their peers: `python python_side.py TASK [ARGUMENT...]`. Set-up is off the clock."""

from typing import Any

import bloomgate as bg
import polars as pl
from peers import Task, main

KEYS = 10_000_000


def keys() -> pl.Series:
    """Distinct, and 32 bytes long."""
    return pl.int_range(KEYS, eager=True).cast(pl.String).str.pad_start(32, "k")


def abloom_add() -> Task:
    import abloom

    items, bloom = keys().to_list(), abloom.BloomFilter(KEYS, 0.01, serializable=True)

    def run() -> int:
        new = 0
        for key in items:
            if bloom.add(key):
                new += 1
        return new

    return run


def offer() -> Task:
    items, gate = keys().to_list(), bg.BloomGate(KEYS, 0.01)

    def run() -> int:
        new = 0
        for key in items:
            if gate.offer(key):
                new += 1
        return new

    return run


def offer_many(kind: str) -> Task:
    items, gate = keys().to_list() if kind == "list" else keys().to_arrow(), bg.BloomGate(KEYS, 0.01)
    masks = []

    def run() -> int:
        masks.append(gate.offer_many(items))
        return gate.stats.kept

    return run


def frame(library: str, source: str) -> Any:
    rows = pl.read_parquet(source)
    return rows.to_pandas() if library == "pandas" else rows


def prep(library: str, source: str) -> Task:
    rows = frame(library, source)
    return lambda: len(bg.prep(rows, fields=["text"]).data)


def own_way(library: str, source: str) -> Task:
    rows = frame(library, source)
    return lambda: len(rows.drop_duplicates("text") if library == "pandas" else rows.unique("text"))


if __name__ == "__main__":
    main(globals())
