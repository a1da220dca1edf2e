"""`prep` and `leakage`. Only ids and hashes are shuffled, and the text of near candidates."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial, reduce
from itertools import combinations
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _native, jobs, results
from .._options import _options
from ..errors import OptionError
from . import _near
from ._frames import ID, Keyed, Rows, cached, column, explained, has_field, keys

if TYPE_CHECKING:
    from .._options import Fields, Normalize

REASONS = {False: "exact", True: "normalized", "url": "url"}


class PrepResult(results.Result):
    """A frame without its duplicates."""

    rows: int
    kept: int
    dropped_against: int
    no_key: int
    label_conflicts: int | None
    data: DataFrame
    """The kept rows, in no order. It reads the frame again, which must not have changed."""
    numbered: DataFrame
    """The frame with each row's id in `_bloomgate_id`, to trace the evidence when no `id` was given."""
    dropped: DataFrame
    """For each dropped row: its `id`, the `match_id` of a kept row or an `against_id`, `reason` and `similarity`."""


class LeakageResult(results.LeakageResult):
    """The rows that splits share."""

    numbered: dict[str, DataFrame]
    """Each split with its rows' ids in `_bloomgate_id`."""
    matches: DataFrame
    """For each leaked row and source: `target`, `id`, `source`, `match_id`, `reason` and `similarity`. Ids are text."""


def _keyed(rows: Rows, levels: dict[str, Normalize], near: dict[str, Any] | None, label: str | None) -> Keyed:
    """The id, a key for each level, and the label's key and the bands if they are wanted."""
    fields = rows.fields
    wanted = {name: {"fields": fields, "normalize": level} for name, level in levels.items()}
    if label is not None:
        wanted["label"] = {"fields": [rows.also(label)], "normalize": True}
    kinds: dict[str, T.DataType] = dict.fromkeys(wanted, T.BinaryType())

    def kernel(batch: Any) -> list[Any]:
        return [keys(batch, options) for options in wanted.values()] + (
            _near.bands(batch, near | {"fields": fields}) if near else []
        )

    return rows.keyed(kernel, **kinds, **(_near.KINDS if near else {}))


def _near_method(
    rows: Rows, near: bool | float | None, shingle: str | None, normalize: Normalize
) -> dict[str, Any] | None:
    """Checks the options, and chooses the shingle from the first rows, as a single machine would."""
    wants_sample = near and not shingle
    sample = rows.narrow().orderBy(ID).limit(_native.sample_rows()).drop(ID).toArrow() if wants_sample else []
    return jobs.prep(
        sample, rows.fields if wants_sample else None, normalize=normalize, near=near, shingle=shingle
    ).near


def _kernel_options(method: dict[str, Any] | None) -> dict[str, Any] | None:
    return method and {"near": method["threshold"], "shingle": method["shingle"]}


def _conflicts(keyed: DataFrame, key: str) -> int:
    labels = keyed.where(F.isnotnull(key)).groupBy(key).agg(F.min("label").alias("least"), F.max("label").alias("most"))
    return labels.where("least != most").count()


def _equal(keyed: Keyed, reference: Keyed | None, reasons: tuple[str, str]) -> DataFrame:
    firsts = cached(keyed.firsts("key", "match_id", copied=True))
    copies = keyed.frame.join(firsts, "key").where("id != match_id")
    found = copies.select("id", "match_id", F.lit(None).cast(keyed.rows.id_type).alias("against_id"))
    if reference is not None:
        leaks = keyed.frame.join(reference.firsts("wider", "against_id"), "wider").select("id", "against_id")
        found = found.drop("against_id").join(leaks, "id", "left_anti").unionByName(leaks, allowMissingColumns=True)
    reason = F.when(F.isnull("against_id"), reasons[0]).otherwise(reasons[1])
    return found.select("id", "match_id", "against_id", reason.alias("reason"), F.lit(1.0).alias("similarity"))


def prep(
    frame: DataFrame,
    fields: Fields = None,
    *,
    id: str | None = None,
    normalize: Normalize = False,
    near: bool | float | None = None,
    shingle: str | None = None,
    against: DataFrame | None = None,
    label: str | None = None,
) -> PrepResult:
    """Drop duplicates as `bloomgate.prep` does. Of equal rows, the one with the smallest `id` stays.

    With no `id`, rows are numbered in the frame's order, which takes a checkpoint of it. `against` uses the same id if
    it has that column.
    """
    names = _options({}, fields)["fields"]
    if not names and (against is not None or label is not None):
        raise OptionError("against and label need fields to say what to compare")
    with explained():
        rows, across = Rows("frame", frame, names, id), normalize or True
        method = _near_method(rows, near, shingle, normalize)
        options = _kernel_options(method)
        levels: dict[str, Normalize] = {"key": True} if options else {"key": normalize}
        levels |= {"own": normalize} if options and label else {}
        levels |= {"wider": across} if against is not None and not options else {}
        sides = [_keyed(rows, levels, options, label)]
        total, no_key = sides[0].count, sides[0].no_key
        if against is not None:
            reference = Rows("against", against, names, id if id and has_field(against, id) else None)
            sides.append(_keyed(reference, levels, options, None))
        if options:
            dropped = _near.matches(sides, options).drop("identity").persist()
        else:
            dropped = _equal(sides[0], sides[1] if sides[1:] else None, (REASONS[normalize], REASONS[across])).persist()
        ((count, leaked),) = dropped.agg(F.count("*"), F.count("against_id")).collect()
        conflicts = _conflicts(sides[0].frame, "own" if options else "key") if label else None
    counts = {"rows": total, "kept": total - count, "dropped": count, "dropped_against": leaked, "no_key": no_key}
    result = PrepResult(counts | {"label_conflicts": conflicts, "fields": names} | ({"near": method} if method else {}))
    result.data, result.dropped, result.numbered = rows.without(dropped), dropped, rows.frame
    return result


def _pair(source: Keyed, target: Keyed, reason: str, options: dict[str, Any] | None) -> dict[str, DataFrame]:
    """For each level from the closest: the leaked rows, their matches, and what tells them apart."""

    def equal(key: str, reason: str) -> DataFrame:
        found = target.frame.join(source.firsts(key, "against_id"), key)
        return found.select(
            "id",
            "against_id",
            F.lit(reason).alias("reason"),
            F.lit(1.0).alias("similarity"),
            F.col(key).alias("identity"),
        )

    levels = {"exact": equal("own", "exact"), "normalized": equal("key", reason)}
    if options:
        levels["near"] = (
            _near.matches([target, source], options, only_across=True)
            .where("against_id IS NOT NULL")
            .drop("match_id")
            .persist()
        )
    return levels


def _closest(source: str, target: str, levels: dict[str, DataFrame]) -> DataFrame:
    ranked = (
        found.select(
            F.col("id").cast("string"),
            F.struct(F.lit(rank), F.col("against_id").cast("string").alias("match_id"), "reason", "similarity").alias(
                "match"
            ),
        )
        for rank, found in enumerate(levels.values())
    )
    closest = reduce(DataFrame.union, ranked).groupBy("id").agg(F.min("match").alias("match"))
    return closest.select(
        F.lit(target).alias("target"),
        "id",
        F.lit(source).alias("source"),
        "match.match_id",
        "match.reason",
        "match.similarity",
    )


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
    frames, names = {**(splits or {}), **named}, _options({}, fields)["fields"]
    if len(frames) < 2:
        raise OptionError("leakage compares two or more splits, as in leakage(train=a, test=b)")
    with explained():
        opened = [Rows(name, frame, names, id) for name, frame in frames.items()]
        if not names:
            samples = {
                rows.name: rows.frame.orderBy(ID).limit(1000).select(*map(column, rows.columns)).toArrow()
                for rows in opened
            }
            names = jobs.leakage(samples, label=label).fields
            for rows in opened:
                rows.needed = []
                rows.fields = list(map(rows.also, names))
        method = _near_method(opened[0], near, shingle, normalize)
        options, labelled = _kernel_options(method), [bool(label and has_field(rows.frame, label)) for rows in opened]
        # If no split has it, the first says so.
        labelled[0] |= not any(labelled)
        hashed = partial(_keyed, levels={"own": False, "key": normalize or True}, near=options)
        sides = [
            hashed(rows, label=label if has_label else None) for rows, has_label in zip(opened, labelled, strict=True)
        ]
        pairs, evidence = [], []
        for source, target in combinations(sides, 2):
            levels, total = _pair(source, target, REASONS[normalize or True], options), target.count
            pair: dict[str, Any] = {
                "source": source.rows.name,
                "target": target.rows.name,
                "target_rows": total,
                "group": None,
            }
            for level, found in levels.items():
                ((leaked, distinct),) = found.agg(F.count("*"), F.count_distinct("identity")).collect()
                pair[level] = {"rows": leaked, "distinct": distinct, "share": leaked / max(total, 1)}
            pairs.append(pair)
            evidence.append(_closest(source.rows.name, target.rows.name, levels))
        conflicts = None
        if label is not None:
            labels = reduce(
                DataFrame.union,
                (side.frame.select("own", "key", "label") for side in sides if "label" in side.frame.columns),
            )
            conflicts = {"exact": _conflicts(labels, "own"), "normalized": _conflicts(labels, "key")}
    about = [{"name": side.rows.name, "rows": side.count, "no_key": side.no_key} for side in sides]
    result = LeakageResult(
        {"pairs": pairs, "splits": about, "fields": names, "label_conflicts": conflicts}
        | ({"near": method} if method else {})
    )
    result.matches, result.numbered = reduce(DataFrame.union, evidence), {rows.name: rows.frame for rows in opened}
    return result
