"""What `prep` and `leakage` share: the keys of each row, and the settling of their options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _native, jobs
from .._options import Normalize
from . import _near
from ._frames import ID, Keyed, Rows, row_keys


def keyed(rows: Rows, levels: Mapping[str, Normalize], near: _near.Method | None, label: str | None) -> Keyed:
    """Each row's id and a column of keys for each of `levels`, with its label's key and its bands if they are wanted."""
    # The kernel is sent to the executors, so it must not refer to `rows`.
    fields = rows.fields
    label_field = None if label is None else rows.also(label)

    def kernel(batch: Any) -> dict[str, Any]:
        columns = {name: row_keys(batch, fields, normalize) for name, normalize in levels.items()}
        if label_field is not None:
            columns["label"] = row_keys(batch, [label_field], normalize=True)
        if near is not None:
            columns |= _near.bands(batch, fields, near)
        return columns

    kinds: dict[str, T.DataType] = dict.fromkeys(levels, T.BinaryType())
    if label is not None:
        kinds["label"] = T.BinaryType()
    if near is not None:
        kinds |= _near.KINDS
    return rows.keyed(kernel, **kinds)


def near_method(rows: Rows, options: Mapping[str, Any]) -> _near.Method | None:
    """Has the library check `options`, and choose the shingle from the first rows as a single machine would."""
    others = {name: value for name, value in options.items() if name != "fields"}
    if options["near"] and not options["shingle"]:
        sample = rows.narrow().orderBy(ID).limit(_native.sample_rows()).drop(ID).toArrow()
        return jobs.prep(sample, rows.fields, **others).near
    return jobs.prep([], **others).near


def level_name(normalize: Normalize) -> str:
    """The `reason` that the library gives for a match at this level."""
    return str(jobs.prep([], normalize=normalize)["matching"])


def across_splits(normalize: Normalize) -> Normalize:
    """Between splits a missed leak is the harm, so they are never compared merely exactly."""
    return normalize or True


def count_conflicts(frame: DataFrame, key: str) -> int:
    """The number of values in the column `key` that have more than one label."""
    by_key = frame.where(F.isnotnull(key)).groupBy(key)
    labels = by_key.agg(F.min("label").alias("least"), F.max("label").alias("most"))
    return labels.where("least != most").count()
