"""Opens what a job is given: datasets, named splits and benchmarks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _data, _native
from ._options import PathLike
from .errors import OptionError

TABLE_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".gz", ".zst")


class Input:
    """A dataset as the library sees it, and the caller's container if the rows are in memory."""

    def __init__(self, native: _native.Data, rows: _data.Rows | None) -> None:
        self.native = native
        self.rows = rows


class Benchmark:
    """A test set to look for, and where to write its clean items."""

    def __init__(self, name: str, data: _native.Data, write: PathLike | None = None) -> None:
        self.name = name
        self.data = data
        self.write = write


def open_data(
    name: str, data: Any, common: dict[str, Any], wanted: Sequence[str] = (), *, is_companion: bool = False
) -> Input:
    """Opens files or rows. A frame hands over only the `wanted` fields, or all if none is named.

    A companion is a file that goes with the dataset, and so does not take its stated format.
    """
    if paths := _data.paths(data):
        return Input(_native.Data.of_paths(paths, common, is_companion), None)
    if isinstance(data, list) and data and all(map(_names_a_table, data)):
        raise OptionError("these strings name files; pass Paths to read them, or a tuple to compare the names")
    rows = _data.wrap(data)
    return Input(rows.native(name, wanted), rows)


def _names_a_table(item: object) -> bool:
    """Names of other files, such as texts, may well be the rows."""
    return isinstance(item, str) and item.endswith(TABLE_EXTENSIONS) and os.path.isfile(item)


def wanted_fields(compared: Sequence[str], others: Iterable[str]) -> list[str]:
    """The fields that a job reads, or none at all if it compares whole rows."""
    return [*compared, *others] if compared else []


def named_splits(splits: object, named: Mapping[str, Any]) -> dict[str, Any]:
    """The splits of a mapping, followed by the splits that were given as keywords."""
    if not isinstance(splits, Mapping | None):
        raise TypeError("name the splits, as in train=a, test=b")
    given = {**(splits or {}), **named}
    return _with_columns({str(name): data for name, data in given.items()})


def _with_columns(splits: dict[str, Any]) -> dict[str, Any]:
    """Tuples of one length as rows of numbered columns, so that an id among them cannot hide a leak."""
    if not all(isinstance(data, list | tuple) for data in splits.values()):
        return splits
    lengths = {len(row) if isinstance(row, tuple) else 0 for data in splits.values() for row in data}
    if len(lengths) != 1 or min(lengths) < 2:
        return splits
    return {name: [dict(enumerate(row, 1)) for row in data] for name, data in splits.items()}


def named_benchmarks(benchmark: Any) -> Mapping[Any, Any]:
    """One benchmark, or a mapping of several, by name."""
    return benchmark if isinstance(benchmark, Mapping) else {"benchmark": benchmark}


def open_benchmarks(
    benchmark: Any, common: dict[str, Any], wanted: Sequence[str], write: Any = None
) -> list[Benchmark]:
    """Opens each benchmark. `write` is a path, or a mapping of paths by the benchmarks' names."""
    benchmarks = []
    for name, data in named_benchmarks(benchmark).items():
        opened = open_data(str(name), data, common, wanted, is_companion=True)
        target = write.get(name) if isinstance(write, Mapping) else write
        if not isinstance(target, str | os.PathLike | None):
            raise OptionError(f"write_benchmark cannot be {target!r}")
        benchmarks.append(Benchmark(str(name), opened.native, target))
    return benchmarks
