"""The options that jobs share, and opening their data."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from . import _data, _native
from .errors import OptionError

if TYPE_CHECKING:
    from typing_extensions import TypedDict

    PathLike = str | os.PathLike[str]
    Fields = str | int | Sequence[str | int] | None
    Normalize = bool | Literal["url"]

    class Options(TypedDict, total=False):
        threads: int | None
        memory: int | str | None
        progress: bool
        files: bool
        format: str | None
        delimiter: str | None
        quoting: Literal["double", "none"] | None
        encoding: str | None
        sheet: str | None
        no_header: bool
        skip_bad_rows: bool


_OPTIONS = {"threads", "memory", "progress"}
_OPTIONS |= {"files", "format", "delimiter", "quoting", "encoding", "sheet", "no_header", "skip_bad_rows"}


def _options(common: Mapping[str, Any], fields: Fields, **own: Any) -> dict[str, Any]:
    for name in common.keys() - _OPTIONS:
        raise TypeError(f"there is no option {name!r}")
    names = [] if fields is None else [fields] if isinstance(fields, str | int) else fields
    return {**common, **own, "fields": [str(name) for name in names]}


def _names_a_table(item: object) -> bool:
    """Names of other files, such as texts, may well be the rows."""
    extensions = (".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".gz", ".zst")
    return isinstance(item, str) and item.endswith(extensions) and os.path.isfile(item)


def _open(name: str, data: Any, options: dict[str, Any], *also: str | None) -> tuple[_native.Data, _data.Rows | None]:
    """`also` are the fields that are needed beside those that are compared."""
    if paths := _data.paths(data):
        return _native.Data.of_paths(paths, options), None
    if isinstance(data, list) and data and all(map(_names_a_table, data)):
        raise OptionError("these strings name files; pass Paths to read them, or a tuple to compare the names")
    rows = _data.wrap(data)
    return rows.native(name, options["fields"] and [*options["fields"], *filter(None, also)]), rows


def _named_splits(splits: object, named: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The common options among the keywords, and the splits."""
    common = {name: named.pop(name) for name in _OPTIONS & named.keys()}
    if not isinstance(splits, Mapping | None):
        raise TypeError("name the splits, as in train=a, test=b")
    for name, value in named.items():
        # A misspelt option would otherwise be taken for a split.
        if value is None or isinstance(value, bool | int | float) or name == "field":
            raise TypeError(f"there is no option {name!r}")
    return common, _with_columns({str(name): data for name, data in {**(splits or {}), **named}.items()})


def _with_columns(splits: dict[str, Any]) -> dict[str, Any]:
    """Tuples of one length as rows of numbered columns, so that an id among them cannot hide a leak."""
    if not all(isinstance(data, list | tuple) for data in splits.values()):
        return splits
    lengths = {len(row) if isinstance(row, tuple) else 0 for data in splits.values() for row in data}
    if len(lengths) != 1 or min(lengths) < 2:
        return splits
    return {name: [dict(enumerate(row, 1)) for row in data] for name, data in splits.items()}


def _benchmarks(benchmark: Any, fields: Fields, write: Any, common: Mapping[str, Any]) -> dict[str, Any]:
    """The options for the benchmarks."""
    named = benchmark if isinstance(benchmark, Mapping) else {"benchmark": benchmark}
    targets = write if isinstance(write, Mapping) else dict.fromkeys(named, write)
    options = _options(common, fields, is_companion=True)
    opened = [(str(name), _open(str(name), data, options)[0], targets.get(name)) for name, data in named.items()]
    return {"benchmarks": opened, "benchmark_fields": options["fields"]}
