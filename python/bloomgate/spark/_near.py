"""Near-duplicates. Rows that share a band are verified, the matches are joined into components, and the rule of a
single machine runs on each component. No match crosses components, so the survivors are the same."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _native
from ..errors import DataError
from ._frames import ID, Batches, Rows, map_batches

GATHERED_BYTES = 16 << 20
MOST_CLUSTER_BYTES = 1 << 30
"""Of distinct texts that one task must hold at once."""


def bands(batch: _native.Data, options: dict[str, Any]) -> Any:
    keys, count = _native.band_keys(batch, options)
    values = pa.Array.from_buffers(pa.int64(), len(keys) // 8, [None, pa.py_buffer(keys)])
    return pa.FixedSizeListArray.from_arrays(values, count).cast(pa.list_(pa.int64()))


def _whole_groups(batches: Batches) -> Iterator[tuple[Any, list[int]]]:
    """Tables that cut no `group` in two, each with the sizes of its groups."""

    def sizes(table: Any) -> list[int]:
        return [len(list(rows)) for _, rows in groupby(table["group"].to_pylist())]

    held, limit = [], GATHERED_BYTES
    for batch in batches:
        held.append(batch)
        if sum(part.nbytes for part in held) > limit:
            table = pa.Table.from_batches(held)
            *whole, _ = sizes(table)
            if whole:
                yield table.slice(0, sum(whole)), whole
            rest = table.slice(sum(whole))
            if rest.nbytes > MOST_CLUSTER_BYTES:
                raise DataError("a cluster of near-duplicates has over 1 GiB of text; raise the threshold")
            held, limit = rest.to_batches(), min(max(GATHERED_BYTES, 2 * rest.nbytes), MOST_CLUSTER_BYTES)
    if held:
        table = pa.Table.from_batches(held)
        yield table, sizes(table)


def _cached(frame: DataFrame) -> DataFrame:
    """At once, or each of its readers in one plan would compute it."""
    frame.persist().count()
    return frame


def _memberships(keyed: list[DataFrame], only_across: bool) -> DataFrame:
    """Each key with each bucket that it shares and that can matter. Of buckets with the same members, one is enough."""
    sides = [frame.select("key", "bands", F.lit(1 << side).alias("sides")) for side, frame in enumerate(keyed)]
    texts = (
        reduce(DataFrame.union, sides)
        .groupBy("key")
        .agg(F.first("bands").alias("bands"), F.bit_or("sides").alias("sides"))
    )
    members = texts.select("key", "sides", F.explode("bands").alias("group"))
    # Windows, so that the many band keys are shuffled once.
    bucket, wanted = Window.partitionBy("group"), [3] if only_across else [1, 3]
    shared = members.select(
        "key", "group", F.count("*").over(bucket).alias("size"), F.bit_or("sides").over(bucket).alias("sides")
    )
    shared = shared.where((F.col("size") > 1) & F.col("sides").isin(wanted))
    digests = [F.bit_xor(F.xxhash64("key", F.lit(seed))).over(bucket).alias(f"digest{seed}") for seed in range(2)]
    return (
        shared.select("key", "group", *digests)
        .groupBy("key", "digest0", "digest1")
        .agg(F.min("group").alias("group"))
        .select("key", "group")
    )


def _components(edges: DataFrame) -> DataFrame:
    """Each key, and the smallest key that edges connect it to. Large-star and small-star (Kiveris et al. 2014) take
    few rounds however long the chains."""
    least = F.least("key", F.min("group").over(Window.partitionBy("key")))
    ends = F.array(F.struct("key", "group"), F.struct(F.col("group").alias("key"), F.col("key").alias("group")))
    edges = (
        edges.select(F.greatest("key", "group").alias("key"), F.least("key", "group").alias("group"))
        .distinct()
        .persist()
    )
    while True:
        both_ways = edges.select(F.inline(ends))
        roles = both_ways.groupBy("key").agg(
            F.count_if(F.col("group") < F.col("key")).alias("up"), F.count("*").alias("all")
        )
        if not roles.where("up > 0 AND `all` > 1").count():
            return both_ways.select("key", F.least("key", "group").alias("group")).distinct()
        large = both_ways.withColumn("least", least).where(F.col("group") > F.col("key"))
        large = large.select(F.col("group").alias("key"), F.col("least").alias("group"))
        small = large.withColumn("least", least).select(
            F.explode(F.array("key", "group")).alias("key"), F.col("least").alias("group")
        )
        edges = _without_its_plan(small.where(F.col("key") != F.col("group")).distinct().persist())


def _without_its_plan(frame: DataFrame) -> DataFrame:
    """Planning slows with each round. Unlike a local checkpoint, this can still be recomputed if an executor is lost."""
    spark: Any = frame.sparkSession
    inner: Any = frame._jdf
    return DataFrame(spark._jsparkSession.createDataFrame(inner.rdd(), inner.schema()), spark)


def matches(sides: list[tuple[Rows, DataFrame]], options: dict[str, Any], only_across: bool = False) -> DataFrame:
    """The rows of the first side to drop. The second, if there is one, is the reference. Each comes with its keyed rows."""
    keyed = [frame.where("key IS NOT NULL") for _, frame in sides]
    firsts = [frame.groupBy("key").agg(F.min("id").alias("id")) for frame in keyed]
    members = _cached(_memberships(keyed, only_across))
    # A text that is on both sides is a match even if it is like no other.
    on_both = (
        firsts[0].join(firsts[-1], "key", "left_semi").select("key") if sides[1:] else firsts[0].select("key").limit(0)
    )
    wanted = members.select("key").union(on_both)

    def candidates(side: int) -> DataFrame:
        (rows, _), chosen = sides[side], firsts[side].join(wanted, "key", "left_semi")
        narrow, fields = rows.narrow().join(chosen.select(F.col("id").alias(ID)), ID, "left_semi"), rows.fields
        texts = rows.map(
            lambda batch: [pa.array(_native.pack_rows(batch, fields), pa.binary())], narrow, text=T.BinaryType()
        )
        return texts.join(chosen, "id").withColumnRenamed("id", ["id", "reference"][side])

    texts = candidates(0)
    texts = (
        texts.unionByName(candidates(1), allowMissingColumns=True)
        if sides[1:]
        else texts.withColumn("reference", F.lit(None).cast(sides[0][0].id_type))
    )
    texts = _cached(texts)

    def link(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table, sizes in _whole_groups(batches):
            roots = _native.link(table["text"].to_pylist(), sizes, options)
            yield from pa.table({"key": table["key"], "group": table["key"].take(roots)}).to_batches()

    def choose(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table, _ in _whole_groups(batches):
            rows, reference = (table.filter(table[name].is_valid()) for name in ["id", "reference"])
            if found := _native.choose(rows["text"].to_pylist(), reference["text"].to_pylist(), options):
                row, matched, against, similarity, identity = zip(*found, strict=True)
                own, other = (
                    pa.array(
                        [at if flag == wanted else None for at, flag in zip(matched, against, strict=True)], pa.int64()
                    )
                    for wanted in [False, True]
                )
                columns = {
                    "key": rows["key"].take(list(row)),
                    "match_id": rows["id"].take(own),
                    "against_id": reference["reference"].take(other),
                }
                yield from pa.table(columns | {"similarity": similarity, "identity": identity}).to_batches()

    buckets = (
        members.join(texts.select("key", "text").dropDuplicates(["key"]), "key")
        .repartition("group")
        .sortWithinPartitions("group")
    )
    edges = map_batches(buckets, link, key=T.BinaryType(), group=T.BinaryType()).where(F.col("key") != F.col("group"))
    placed = texts.join(_components(edges), "key", "left").withColumn("group", F.coalesce("group", "key"))
    kinds = {"key": T.BinaryType(), "match_id": sides[0][0].id_type, "against_id": sides[-1][0].id_type}
    ordered = placed.repartition("group").sortWithinPartitions("group", "id", "reference")
    chosen = map_batches(ordered, choose, **kinds, similarity=T.DoubleType(), identity=T.LongType())

    # A copy shares the fate of its first row, or matches that row if it is kept.
    copied = keyed[0].groupBy("key").agg(F.min("id").alias("first"), F.count("*").alias("rows")).where("rows > 1")
    fates = copied.join(chosen, "key", "full")
    rows = keyed[0].select("id", "key").join(fates, "key").where("similarity IS NOT NULL OR id != first")
    match_id = F.when(F.isnull("similarity"), F.col("first")).otherwise(F.col("match_id")).alias("match_id")
    similarity = F.coalesce("similarity", F.lit(1.0)).alias("similarity")
    return rows.select("id", match_id, "against_id", F.lit("near").alias("reason"), similarity, "identity")
