"""`prep`. Only ids and hashes are shuffled, and the text of near candidates."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .. import results
from .._options import Fields, Normalize, own_options
from ..errors import OptionError
from . import _near
from ._frames import Keyed, Rows, cached, explained, has_field
from ._keys import across_splits, count_conflicts, keyed, level_name, near_method


class PrepResult(results.Result):
    """A frame without its duplicates."""

    rows: int
    kept: int
    dropped_against: int
    no_key: int
    label_conflicts: int | None
    data: DataFrame
    """The kept rows, in no order. Using them reads the frame again, which must not have changed."""
    numbered: DataFrame
    """The frame with each row's id in `_bloomgate_id`, to trace the evidence when no `id` was given."""
    dropped: DataFrame
    """For each dropped row: its `id`, the `match_id` of a kept row or an `against_id`, `reason` and `similarity`."""
    assert_clean = results.PrepResult.assert_clean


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
    options = own_options(locals(), apart=["frame", "id", "against", "label"])
    names = options["fields"]
    if not names and (against is not None or label is not None):
        raise OptionError("against= and label= need fields= to say what to compare")
    with explained():
        rows = Rows("frame", frame, names, id)
        method = near_method(rows, options)
        levels = _levels(normalize, is_near=method is not None, has_label=bool(label), has_against=against is not None)
        own = keyed(rows, levels, method, label)
        reference = None
        if against is not None:
            reference_id = id if id and has_field(against, id) else None
            reference = keyed(Rows("against", against, names, reference_id), levels, method, None)

        if method is None:
            dropped = _equal_matches(own, reference, normalize).persist()
        else:
            dropped = _near.matches(own, reference, method).drop("identity").persist()
        ((dropped_rows, leaked_rows),) = dropped.agg(F.count("*"), F.count("against_id")).collect()
        conflicts = None
        if label:
            conflicts = count_conflicts(own.frame, "key" if method is None else "own")

    report = {
        "rows": own.count,
        "kept": own.count - dropped_rows,
        "dropped": dropped_rows,
        "dropped_against": leaked_rows,
        "no_key": own.no_key,
        "label_conflicts": conflicts,
        "fields": names,
    }
    if method is not None:
        report["near"] = method
    result = PrepResult(report)
    result.data = rows.without(dropped)
    result.dropped = dropped
    result.numbered = rows.frame
    return result


def _levels(normalize: Normalize, *, is_near: bool, has_label: bool, has_against: bool) -> dict[str, Normalize]:
    """The columns of keys to make. `key` finds copies, `own` conflicts of labels, and `wider` leaks."""
    levels: dict[str, Normalize] = {}
    if is_near:
        levels["key"] = True
        if has_label:
            levels["own"] = normalize
    else:
        levels["key"] = normalize
        if has_against:
            levels["wider"] = across_splits(normalize)
    return levels


def _equal_matches(own: Keyed, reference: Keyed | None, normalize: Normalize) -> DataFrame:
    """The rows that repeat an earlier row or are in the reference."""
    firsts = cached(own.firsts("key", "match_id", only_copied=True))
    copies = own.frame.join(firsts, "key").where("id != match_id").select("id", "match_id")
    if reference is None:
        found = copies.withColumn("against_id", F.lit(None).cast(own.rows.id_type))
    else:
        leaks = own.frame.join(reference.firsts("wider", "against_id"), "wider").select("id", "against_id")
        found = copies.join(leaks, "id", "left_anti").unionByName(leaks, allowMissingColumns=True)
    reason = F.when(F.isnull("against_id"), level_name(normalize)).otherwise(level_name(across_splits(normalize)))
    return found.select("id", "match_id", "against_id", reason.alias("reason"), F.lit(1.0).alias("similarity"))
