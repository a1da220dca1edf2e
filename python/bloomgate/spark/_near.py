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
from ._batches import GATHERED_BYTES, Batches, cut, gathered, group_ends, joined, key_table, whole_groups
from ._components import components
from ._frames import ID, Keyed, cached, column, data_of, map_batches

KINDS = {"bands": T.BinaryType(), "bytes": T.LongType()}
"""The columns that each row needs beside its key."""
ROW_BYTES = 40
"""The bytes of a row's group and ids."""
SHARD_ROWS = 4096
"""The bands of this many rows make a shard that is sorted within the cache."""
MOST_SHARDS = 1 << 16
MOST_UNVERIFIED_BYTES = 256 << 20
"""A component with more text is split into the components of its verified matches."""
OWN = "id"
"""The column of ids of the rows that may be dropped."""
REFERENCE = "reference"
"""The column of ids of the rows that they are also compared with."""

Method = dict[str, Any]
"""A report's `near`, with the `threshold` and the `shingle` that every task uses."""
Sides = dict[str, Keyed]
"""The `OWN` side and perhaps the `REFERENCE`, by the name of their column of ids."""

_union = partial(DataFrame.unionByName, allowMissingColumns=True)


def _options(method: Method) -> dict[str, Any]:
    return {"near": method["threshold"], "shingle": method["shingle"]}


def bands(batch: Any, fields: list[str], method: Method) -> dict[str, Any]:
    """Each row's `bands`, and its `bytes` in a task, which also gets the rest of a column that the text lies in."""
    banded = _native.band_keys(data_of(batch), fields, _options(method))
    rows = len(batch)
    text_bytes = pa.Array.from_buffers(pa.int64(), rows, [None, pa.py_buffer(banded["lengths"])])
    other_bytes = max(batch.nbytes - pc.sum(text_bytes).as_py(), 0) // rows + ROW_BYTES
    return {"bands": cut(banded["bands"], len(banded["bands"]) // rows), "bytes": pc.add(text_bytes, other_bytes)}


def _grouped(frame: DataFrame, *order: str) -> DataFrame:
    """The frame with the rows of each `group` together in one partition."""
    return frame.repartition("group").sortWithinPartitions("group", *order)


def _row_count(sides: Sides) -> int:
    return sum(side.count for side in sides.values())


def _memberships(sides: Sides, only_across: bool) -> DataFrame:
    """Each `key` with each `bucket` that it shares, and the `first` key of that bucket."""
    shards = min(1 + _row_count(sides) // SHARD_ROWS, MOST_SHARDS)

    def scatter(batches: Batches, is_reference: bool) -> Iterator[pa.RecordBatch]:
        for table in gathered(batches, GATHERED_BYTES):
            packets = _native.scatter(joined(table["key"]), joined(table["bands"]), is_reference, shards)
            yield pa.record_batch({"group": range(shards), "packet": pa.array(packets, pa.binary())})

    def find(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches):
            yield from key_table(_native.shared_buckets(joined(table["packet"]), only_across)).to_batches()

    packets = []
    for name, side in sides.items():
        banded = side.with_key.select("key", "bands")
        run = partial(scatter, is_reference=name == REFERENCE)
        packets.append(map_batches(banded, run, group=T.LongType(), packet=T.BinaryType()))
    key = T.BinaryType()
    return map_batches(_grouped(reduce(_union, packets)), find, key=key, bucket=key, first=key)


def _with_texts(sides: Sides, chosen: DataFrame) -> DataFrame:
    """`chosen` with each row's columns in a struct, since the sides may have different columns."""
    frames = []
    for name, side in sides.items():
        row = F.struct(*map(column, side.rows.needed)).alias(f"{name}_row")
        frames.append(side.rows.frame.select(F.col(ID).alias(name), row).join(chosen, name))
    return reduce(_union, frames)


@dataclass
class _Texts:
    """One side's rows of a table: their ids, and their values as the kernels take them."""

    ids: Any
    packed: list[bytes]


class _Unpacker:
    """Takes a table of `_with_texts` apart. It is sent to the tasks, and so holds no frame."""

    def __init__(self, sides: Sides) -> None:
        self.fields = {name: side.rows.fields for name, side in sides.items()}

    def texts(self, table: Any, side: str) -> _Texts:
        if side not in self.fields:
            table = table.slice(0, 0)
        elif len(self.fields) > 1:
            table = table.filter(table[side].is_valid())
        if not table.num_rows:
            return _Texts(table[side], [])
        rows = _native.Data.of_table("rows", pa.Table.from_struct_array(table[f"{side}_row"]))
        return _Texts(table[side], _native.pack_rows(rows, self.fields[side]))


def _verified(sides: Sides, chosen: DataFrame, members: DataFrame, method: Method) -> DataFrame:
    """Edges that connect the `chosen` keys just as their matches do."""
    unpacker = _Unpacker(sides)

    def link(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches):
            own = iter(unpacker.texts(table, OWN).packed)
            reference = iter(unpacker.texts(table, REFERENCE).packed)
            packed = [next(own if is_own else reference) for is_own in table[OWN].is_valid().to_pylist()]
            sizes = [end - start for start, end in pairwise([0, *group_ends(table)])]
            roots = _native.link(packed, sizes, _options(method))
            yield from pa.table({"key": table["key"], "group": table["key"].take(roots)}).to_batches()

    buckets = members.select("key", F.col("bucket").alias("group")).distinct()
    rows = _with_texts(sides, chosen.drop("group")).join(buckets, "key")
    # The order is fixed, so that a task that is run again gives the same edges.
    return map_batches(_grouped(rows, "key"), link, key=T.BinaryType(), group=T.BinaryType())


def _first_rows(sides: Sides) -> DataFrame:
    """On each side, the id of the first row of each `key`, and its `bytes`."""
    frames = []
    for name, side in sides.items():
        frames.append(side.with_key.groupBy("key").agg(F.min("id").alias(name), F.max("bytes").alias("bytes")))
    firsts = reduce(_union, frames)
    if REFERENCE not in sides:
        firsts = firsts.withColumn(REFERENCE, F.lit(None).cast(sides[OWN].rows.id_type))
    return firsts


def _placed(sides: Sides, method: Method, only_across: bool) -> DataFrame:
    """On each side, the first row of each text that may have a match, and a `group` that holds all its matches."""
    members = _memberships(sides, only_across)
    most_keys = _row_count(sides)
    groups = components(members.select("key", F.col("first").alias("group")), most_keys)
    # Once cached, its size is known, and Spark can send it to the texts rather than shuffle them all.
    placed = _first_rows(sides).join(groups, "key").persist()
    heavy = placed.groupBy("group").agg(F.sum("bytes").alias("sum")).where(F.col("sum") > MOST_UNVERIFIED_BYTES)
    if not heavy.count():
        return placed
    crowded = placed.join(heavy, "group", "left_semi")
    finer_groups = components(_verified(sides, crowded, members, method), most_keys)
    split = crowded.drop("group").join(finer_groups, "key")
    return cached(placed.join(heavy, "group", "left_anti").unionByName(split))


def _dropped_firsts(sides: Sides, method: Method, only_across: bool) -> DataFrame:
    """The `first` row of each text that is dropped, and its match."""
    unpacker = _Unpacker(sides)

    def choose(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches):
            own = unpacker.texts(table, OWN)
            reference = unpacker.texts(table, REFERENCE)
            found = _native.choose(own.packed, reference.packed, _options(method))
            if not found["row"]:
                continue
            matched = pa.array(found["matched"])
            is_leak = pa.array(found["is_leak"])
            columns = {
                "first": own.ids.take(found["row"]),
                "match_id": own.ids.take(pc.if_else(is_leak, None, matched)),
                "against_id": reference.ids.take(pc.if_else(is_leak, matched, None)),
                "similarity": found["similarity"],
                "identity": found["identity"],
            }
            yield from pa.table(columns).to_batches()

    placed = _placed(sides, method, only_across).select("group", OWN, REFERENCE)
    return map_batches(
        _grouped(_with_texts(sides, placed), OWN, REFERENCE),
        choose,
        first=sides[OWN].rows.id_type,
        match_id=sides[OWN].rows.id_type,
        against_id=sides.get(REFERENCE, sides[OWN]).rows.id_type,
        similarity=T.DoubleType(),
        identity=T.LongType(),
    )


def matches(own: Keyed, reference: Keyed | None, method: Method, only_across: bool = False) -> DataFrame:
    """The rows of `own` to drop, for being like an earlier row or a row of the `reference`."""
    sides = {OWN: own}
    if reference is not None:
        sides[REFERENCE] = reference
    dropped_firsts = _dropped_firsts(sides, method, only_across)

    # A copy shares the fate of its first row, or matches that row if it is kept.
    rows = own.with_key.select("id", "key").join(own.firsts("key", "first", only_copied=True), "key", "left")
    rows = rows.select("id", F.coalesce("first", "id").alias("first")).join(dropped_firsts, "first", "left")
    dropped = rows.where("similarity IS NOT NULL OR id != first")
    return dropped.select(
        "id",
        F.when(F.isnull("similarity"), F.col("first")).otherwise(F.col("match_id")).alias("match_id"),
        "against_id",
        F.lit("near").alias("reason"),
        F.coalesce("similarity", F.lit(1.0)).alias("similarity"),
        "identity",
    )
