"""`leakage`. Only ids and hashes are shuffled, and the text of near candidates."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from itertools import combinations
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .. import jobs, results
from .._options import Fields, Normalize, own_options
from ..errors import OptionError
from . import _near
from ._frames import ID, Keyed, Rows, column, explained, has_field
from ._keys import across_splits, count_conflicts, keyed, level_name, near_method

SAMPLE_ROWS = 1000
"""The number of rows of each split from which the fields are chosen."""


class LeakageResult(results.LeakageResult):
    """The rows that splits share."""

    numbered: dict[str, DataFrame]
    """Each split with its rows' ids in `_bloomgate_id`."""
    matches: DataFrame
    """For each leaked row and source: `target`, `id`, `source`, `match_id`, `reason` and `similarity`. Ids are text."""


def leakage(
    splits: Mapping[str, DataFrame] | None = None,
    /,
    *,
    fields: Fields = None,
    id: str | None = None,
    normalize: Normalize = True,
    near: bool | float | None = None,
    shingle: str | None = None,
    label: str | None = None,
    **named: DataFrame,
) -> LeakageResult:
    """Check each split against each one before it, as `bloomgate.leakage` does. `label` counts texts with several."""
    options = own_options(locals(), apart=["splits", "id", "label", "named"])
    frames = {**(splits or {}), **named}
    if len(frames) < 2:
        raise OptionError("leakage compares two or more splits, as in leakage(train=a, test=b)")
    with explained():
        names = options["fields"]
        opened = [Rows(name, frame, names, id) for name, frame in frames.items()]
        if not names:
            names = _likely_fields(opened, label)
            for rows in opened:
                rows.compare(names)
        method = near_method(opened[0], options)
        wider = across_splits(normalize)
        sides = []
        for rows, own_label in zip(opened, _labels(opened, label), strict=True):
            sides.append(keyed(rows, {"own": False, "key": wider}, method, own_label))

        pairs = []
        evidence = []
        for source, target in combinations(sides, 2):
            leaks = _leaks_by_level(source, target, level_name(wider), method)
            pairs.append(_pair_report(source, target, leaks))
            evidence.append(_closest(source.rows.name, target.rows.name, leaks))
        conflicts = None if label is None else _label_conflicts(sides)

    report = {
        "pairs": pairs,
        "splits": [{"name": side.rows.name, "rows": side.count, "no_key": side.no_key} for side in sides],
        "fields": names,
        "label_conflicts": conflicts,
    }
    if method is not None:
        report["near"] = method
    result = LeakageResult(report)
    result.matches = reduce(DataFrame.union, evidence)
    result.numbered = {rows.name: rows.frame for rows in opened}
    return result


def _likely_fields(splits: list[Rows], label: str | None) -> list[str]:
    """The fields that a single machine would choose from the first rows."""
    samples = {}
    for rows in splits:
        first_rows = rows.frame.orderBy(ID).limit(SAMPLE_ROWS)
        samples[rows.name] = first_rows.select(*map(column, rows.columns)).toArrow()
    return jobs.leakage(samples, label=label).fields


def _labels(splits: list[Rows], label: str | None) -> list[str | None]:
    """For each split, the label if it has that field. If no split has it, the first is left to report the error."""
    labels = [label if label and has_field(rows.frame, label) else None for rows in splits]
    if not any(labels):
        labels[0] = label
    return labels


def _leaks_by_level(source: Keyed, target: Keyed, reason: str, method: _near.Method | None) -> dict[str, DataFrame]:
    """For each level from the closest: the leaked rows, their matches, and an `identity` that tells them apart."""
    leaks = {
        "exact": _equal_leaks(source, target, "own", "exact"),
        "normalized": _equal_leaks(source, target, "key", reason),
    }
    if method is not None:
        found = _near.matches(target, source, method, only_across=True)
        leaks["near"] = found.where("against_id IS NOT NULL").drop("match_id").persist()
    return leaks


def _equal_leaks(source: Keyed, target: Keyed, key: str, reason: str) -> DataFrame:
    found = target.frame.join(source.firsts(key, "against_id"), key)
    return found.select(
        "id",
        "against_id",
        F.lit(reason).alias("reason"),
        F.lit(1.0).alias("similarity"),
        F.col(key).alias("identity"),
    )


def _pair_report(source: Keyed, target: Keyed, leaks: dict[str, DataFrame]) -> dict[str, Any]:
    pair: dict[str, Any] = {
        "source": source.rows.name,
        "target": target.rows.name,
        "target_rows": target.count,
        "group": None,
    }
    for level, found in leaks.items():
        ((rows, distinct),) = found.agg(F.count("*"), F.count_distinct("identity")).collect()
        pair[level] = {"rows": rows, "distinct": distinct, "share": rows / max(target.count, 1)}
    return pair


def _closest(source: str, target: str, leaks: dict[str, DataFrame]) -> DataFrame:
    """Each leaked row with its match at the closest level."""
    ranked = []
    for rank, found in enumerate(leaks.values()):
        match = F.struct(F.lit(rank), F.col("against_id").cast("string").alias("match_id"), "reason", "similarity")
        ranked.append(found.select(F.col("id").cast("string"), match.alias("match")))
    closest = reduce(DataFrame.union, ranked).groupBy("id").agg(F.min("match").alias("match"))
    return closest.select(
        F.lit(target).alias("target"),
        "id",
        F.lit(source).alias("source"),
        "match.match_id",
        "match.reason",
        "match.similarity",
    )


def _label_conflicts(sides: list[Keyed]) -> dict[str, int]:
    labelled = [side.frame.select("own", "key", "label") for side in sides if "label" in side.frame.columns]
    labels = reduce(DataFrame.union, labelled)
    return {"exact": count_conflicts(labels, "own"), "normalized": count_conflicts(labels, "key")}
