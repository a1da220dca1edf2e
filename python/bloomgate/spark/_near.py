"""Near-duplicates. Texts that share a band are joined into components, and the rule of a single machine runs on each.
No match crosses components, so the survivors are the same."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _native
from ._batches import GATHERED_BYTES, Batches, cut, gathered, group_ends, joined, whole_groups
from ._components import components
from ._frames import ID, Keyed, cached, column, data_of, map_batches

KINDS = {"bands": T.BinaryType(), "bytes": T.LongType()}
"""What each row needs beside its key."""
ROW_BYTES = 40
"""Of a row's group and ids."""
SHARD_ROWS = 4096
"""The bands of this many rows make a shard that is sorted within the cache."""
MOST_UNVERIFIED_BYTES = 256 << 20
"""A component with more text is split into those of its verified matches."""
SIDES = ["id", "reference"]
"""The column of each side's ids."""

Options = dict[str, Any]
_union = partial(DataFrame.unionByName, allowMissingColumns=True)


def bands(batch: Any, options: Options) -> list[Any]:
    """With each row's weight in a task, which also gets the rest of a column that the text lies in."""
    keys, lengths = _native.band_keys(data_of(batch), options)
    texts = pa.Array.from_buffers(pa.int64(), len(batch), [None, pa.py_buffer(lengths)])
    rest = max(batch.nbytes - pc.sum(texts).as_py(), 0) // len(batch) + ROW_BYTES
    return [cut(keys, len(keys) // len(batch)), pc.add(texts, rest)]


def _grouped(frame: DataFrame, *order: str) -> DataFrame:
    return frame.repartition("group").sortWithinPartitions("group", *order)


def _memberships(sides: list[Keyed], only_across: bool) -> DataFrame:
    """Each `key` with each `bucket` that it shares, and the `first` key of that bucket."""
    shards = min(1 + sum(side.count for side in sides) // SHARD_ROWS, 1 << 16)

    def scatter(batches: Batches, is_reference: bool) -> Iterator[pa.RecordBatch]:
        for table in gathered(batches, GATHERED_BYTES):
            packets = _native.scatter(joined(table["key"]), joined(table["bands"]), is_reference, shards)
            yield pa.record_batch({"group": range(shards), "packet": pa.array(packets, pa.binary())})

    def find(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches):
            found = _native.shared_buckets(joined(table["packet"]), only_across)
            yield pa.record_batch(list(map(cut, found)), list(kinds))

    packets = (
        map_batches(
            side.with_key.select("key", "bands"),
            partial(scatter, is_reference=side is not sides[0]),
            group=T.LongType(),
            packet=T.BinaryType(),
        )
        for side in sides
    )
    kinds: dict[str, T.DataType] = dict.fromkeys(["key", "bucket", "first"], T.BinaryType())
    return map_batches(_grouped(reduce(_union, packets)), find, **kinds)


@dataclass
class _Texts:
    """Fetches the texts of chosen rows, and unpacks them in a task."""

    fields: list[list[str]]

    @staticmethod
    def fetch(sides: list[Keyed], chosen: DataFrame) -> DataFrame:
        """`chosen` with each row's columns in a struct, since the sides may have different ones."""

        def of(side: Keyed, id: str) -> DataFrame:
            row = F.struct(*map(column, side.rows.needed)).alias(f"{id}_row")
            return side.rows.frame.select(F.col(ID).alias(id), row).join(chosen, id)

        return reduce(_union, map(of, sides, SIDES))

    def of_side(self, table: Any, side: int) -> tuple[Any, list[bytes]]:
        own = (
            table.filter(table[SIDES[side]].is_valid()) if len(self.fields) > 1 else table.slice(0, 0 if side else None)
        )
        if not len(own):
            return own, []
        rows = _native.Data.of_table("rows", pa.Table.from_struct_array(own[f"{SIDES[side]}_row"]))
        return own, _native.pack_rows(rows, self.fields[side])


def _verified(sides: list[Keyed], chosen: DataFrame, members: DataFrame, options: Options) -> DataFrame:
    """Edges that connect the `chosen` keys just as their matches do."""
    texts = _Texts([side.rows.fields for side in sides])

    def link(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches):
            own, reference = (iter(texts.of_side(table, side)[1]) for side in range(2))
            packed = [next(own if is_own else reference) for is_own in table["id"].is_valid().to_pylist()]
            sizes = [end - start for start, end in pairwise([0, *group_ends(table)])]
            roots = _native.link(packed, sizes, options)
            yield from pa.table({"key": table["key"], "group": table["key"].take(roots)}).to_batches()

    buckets = members.select("key", F.col("bucket").alias("group")).distinct()
    rows = texts.fetch(sides, chosen.drop("group")).join(buckets, "key")
    # In a fixed order, so that a task that is run again gives the same edges.
    return map_batches(_grouped(rows, "key"), link, key=T.BinaryType(), group=T.BinaryType())


def _placed(sides: list[Keyed], options: Options, only_across: bool) -> DataFrame:
    """On each side, the first row of each text that may have a match, and a `group` that holds all its matches."""
    firsts = reduce(
        _union,
        (
            side.with_key.groupBy("key").agg(F.min("id").alias(id), F.max("bytes").alias("bytes"))
            for side, id in zip(sides, SIDES, strict=False)
        ),
    )
    firsts = firsts if sides[1:] else firsts.withColumn("reference", F.lit(None).cast(sides[0].rows.id_type))
    members, most_keys = _memberships(sides, only_across), sum(side.count for side in sides)
    # Cached, so that Spark knows its size, and can send it to the texts rather than shuffle them all.
    placed = firsts.join(components(members.select("key", F.col("first").alias("group")), most_keys), "key").persist()
    heavy = placed.groupBy("group").agg(F.sum("bytes").alias("sum")).where(F.col("sum") > MOST_UNVERIFIED_BYTES)
    if not heavy.count():
        return placed
    crowded = placed.join(heavy, "group", "left_semi")
    split = crowded.drop("group").join(components(_verified(sides, crowded, members, options), most_keys), "key")
    return cached(placed.join(heavy, "group", "left_anti").unionByName(split))


def matches(sides: list[Keyed], options: Options, only_across: bool = False) -> DataFrame:
    """The rows of the first side to drop. The second, if there is one, is the reference."""
    texts = _Texts([side.rows.fields for side in sides])

    def choose(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches):
            (rows, packed), (reference, against) = (texts.of_side(table, side) for side in range(2))
            if found := _native.choose(packed, against, options):
                row, matched, is_leak, similarity, identity = map(pa.array, zip(*found, strict=True))
                columns = {
                    "first": rows["id"].take(row),
                    "match_id": rows["id"].take(pc.if_else(is_leak, None, matched)),
                    "against_id": reference["reference"].take(pc.if_else(is_leak, matched, None)),
                }
                yield from pa.table(columns | {"similarity": similarity, "identity": identity}).to_batches()

    own, other = sides[0].rows.id_type, sides[-1].rows.id_type
    kinds = {"first": own, "match_id": own, "against_id": other, "similarity": T.DoubleType(), "identity": T.LongType()}
    placed = _placed(sides, options, only_across).select("group", *SIDES)
    chosen = map_batches(_grouped(texts.fetch(sides, placed), *SIDES), choose, **kinds)

    # A copy shares the fate of its first row, or matches that row if it is kept.
    rows = sides[0].with_key.select("id", "key").join(sides[0].firsts("key", "first", copied=True), "key", "left")
    rows = rows.select("id", F.coalesce("first", "id").alias("first")).join(chosen, "first", "left")
    match_id = F.when(F.isnull("similarity"), F.col("first")).otherwise(F.col("match_id")).alias("match_id")
    similarity = F.coalesce("similarity", F.lit(1.0)).alias("similarity")
    return rows.where("similarity IS NOT NULL OR id != first").select(
        "id", match_id, "against_id", F.lit("near").alias("reason"), similarity, "identity"
    )
