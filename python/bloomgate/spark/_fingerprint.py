"""A fingerprint is sums and a sample, so each task makes a part and one adds them up."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from .. import _native
from .._data import key_column
from .._options import _options
from ..errors import OptionError
from ..results import FingerprintResult
from ._batches import Batches
from ._frames import Rows, data_of, explained, map_batches

if TYPE_CHECKING:
    from .._options import Fields, PathLike


def _parts(frame: DataFrame, add: Callable[[_native.PrintPart, Any], object]) -> DataFrame:
    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        part = _native.PrintPart()
        for batch in batches:
            add(part, batch)
        yield pa.record_batch({"part": [part.to_json()]})

    return map_batches(frame, run, part=T.StringType())


def _whole(rows: Rows, ways: int) -> _native.PrintPart:
    fields = rows.fields

    def keys(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for way, found in enumerate(_native.PrintPart().add_rows(data_of(batch), fields, ways)):
                column = key_column(found)
                yield pa.record_batch({"way": pa.repeat(way, len(column)), "key": column.cast(pa.binary())})

    parts = _parts(rows.narrow(), lambda part, batch: part.add_rows(data_of(batch), fields, ways))
    if ways > 1:
        copies = map_batches(rows.narrow(), keys, way=T.LongType(), key=T.BinaryType()).groupBy("way", "key").count()
        parts = parts.union(_parts(copies, lambda part, batch: part.add_keys(*batch.to_pydict().values())))
    ((merged,),) = _parts(
        parts.repartition(1), lambda part, batch: list(map(part.merge, batch["part"].to_pylist()))
    ).collect()
    whole = _native.PrintPart()
    whole.merge(merged)
    return whole


def fingerprint(*frames: DataFrame, fields: Fields = None, save: PathLike | None = None) -> FingerprintResult:
    """Each frame's `rows_digest`, as the command gives it. `save` writes the one frame's fingerprint on the driver.

    Several frames are related by their samples, as saved fingerprints are, so their shares are estimates.
    """
    if not frames or (save is not None and len(frames) > 1):
        raise OptionError("fingerprint takes one or more frames, and save takes one")
    options, ways = _options({}, fields, save=save), 1 if len(frames) == 1 and save is None else 4
    with explained():
        opened = [
            Rows(f"data {number}", frame, options["fields"], None, numbered=False)
            for number, frame in enumerate(frames, 1)
        ]
        wholes = [(rows.name, rows.columns, _whole(rows, ways)) for rows in opened]
    return FingerprintResult.from_json(*_native.relate_prints(wholes, options))
