"""A fingerprint is sums and a sample, so each task makes a part and one adds them up."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from .. import _native
from .._data import key_column
from .._options import Fields, PathLike, own_options
from ..errors import OptionError
from ..results import FingerprintResult
from ._batches import Batches
from ._frames import Rows, data_of, explained, map_batches

DIGEST_WAYS = 1
"""The ways of keying a row that the digest needs."""
ALL_WAYS = 4
"""The ways of keying a row that comparing or saving needs."""


def _parts(frame: DataFrame, add: Callable[[_native.PrintPart, Any], object]) -> DataFrame:
    """A `part` as JSON for each partition, to which `add` has added each batch."""

    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        part = _native.PrintPart()
        for batch in batches:
            add(part, batch)
        yield pa.record_batch({"part": [part.to_json()]})

    return map_batches(frame, run, part=T.StringType())


def _key_counts(rows: Rows, ways: int) -> DataFrame:
    """Each distinct `key` of each `way`, and its `count`."""
    fields = rows.fields

    def keys(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for way, found in enumerate(_native.PrintPart().add_rows(data_of(batch), fields, ways)):
                column = key_column(found)
                yield pa.record_batch({"way": pa.repeat(way, len(column)), "key": column.cast(pa.binary())})

    return map_batches(rows.narrow(), keys, way=T.LongType(), key=T.BinaryType()).groupBy("way", "key").count()


def _whole(rows: Rows, ways: int) -> _native.PrintPart:
    """The sum of the parts of all rows."""
    fields = rows.fields

    def add_rows(part: _native.PrintPart, batch: Any) -> None:
        part.add_rows(data_of(batch), fields, ways)

    def add_keys(part: _native.PrintPart, batch: Any) -> None:
        columns = batch.to_pydict()
        part.add_keys(columns["way"], columns["key"], columns["count"])

    def add_parts(part: _native.PrintPart, batch: Any) -> None:
        for other in batch["part"].to_pylist():
            part.merge(other)

    parts = _parts(rows.narrow(), add_rows)
    if ways == ALL_WAYS:
        parts = parts.union(_parts(_key_counts(rows, ways), add_keys))
    (merged,) = _parts(parts.repartition(1), add_parts).collect()
    whole = _native.PrintPart()
    whole.merge(merged["part"])
    return whole


def fingerprint(*frames: DataFrame, fields: Fields = None, save: PathLike | None = None) -> FingerprintResult:
    """Each frame's `rows_digest`, as the command gives it. `save` writes the one frame's fingerprint on the driver.

    Several frames are related by their samples, as saved fingerprints are, so their shares are estimates.
    """
    options = own_options(locals(), apart=["frames"])
    if not frames or (save is not None and len(frames) > 1):
        raise OptionError("fingerprint takes one or more frames, and save takes one")
    ways = DIGEST_WAYS if len(frames) == 1 and save is None else ALL_WAYS
    with explained():
        opened = []
        for number, frame in enumerate(frames, 1):
            opened.append(Rows(f"data {number}", frame, options["fields"], None, numbered=False))
        wholes = [(rows.name, rows.columns, _whole(rows, ways)) for rows in opened]
    return FingerprintResult.from_json(*_native.relate_prints(wholes, options, {}))
