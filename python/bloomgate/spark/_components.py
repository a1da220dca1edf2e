"""Connected components of a graph of keys."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _native
from ._batches import Batches, joined, key_table
from ._frames import map_batches

MOST_KEYS_IN_ONE_TASK = 5_000_000
"""A key takes about 100 bytes there."""
BATCH_ROWS = 100_000


def components(edges: DataFrame, most_keys: int) -> DataFrame:
    """Each `key` of the edges, and a `group` that is the same for all keys that they connect.

    An edge joins its `key` to its `group`, which is the `key` of some edge too.
    """
    if most_keys <= MOST_KEYS_IN_ONE_TASK:
        return map_batches(edges.repartition(1), _in_one_task, key=T.BinaryType(), group=T.BinaryType())
    keys = edges.persist().select("key").distinct()
    return keys.join(_by_stars(edges), "key", "left").withColumn("group", F.coalesce("group", "key"))


def _in_one_task(batches: Batches) -> Iterator[pa.RecordBatch]:
    graph = _native.Components()
    for batch in batches:
        graph.connect(joined(batch["key"]), joined(batch["group"]))
    yield from key_table(graph.groups()).to_batches(BATCH_ROWS)


def _by_stars(edges: DataFrame) -> DataFrame:
    """Large-star and small-star (Kiveris et al. 2014) take few rounds however long the chains."""
    ends = F.array(F.struct("key", "group"), F.struct(F.col("group").alias("key"), F.col("key").alias("group")))
    edges = _tidied(edges.select(F.greatest("key", "group").alias("key"), F.least("key", "group").alias("group")))
    while True:
        both_ways = edges.select(F.inline(ends))
        if _are_stars(both_ways):
            return both_ways.select("key", F.least("key", "group").alias("group")).distinct()
        edges = _without_its_plan(_tidied(_small_star(_large_star(both_ways))))


def _tidied(edges: DataFrame) -> DataFrame:
    """The edges, cached, without loops and copies."""
    return edges.where(F.col("key") != F.col("group")).distinct().persist()


def _are_stars(both_ways: DataFrame) -> bool:
    """Whether each key that has a smaller neighbour has no other neighbour."""
    smaller = F.count_if(F.col("group") < F.col("key")).alias("smaller")
    counts = both_ways.groupBy("key").agg(smaller, F.count("*").alias("neighbours"))
    return counts.where("smaller > 0 AND neighbours > 1").count() == 0


def _with_least(edges: DataFrame) -> DataFrame:
    """Adds the `least` of each key and its neighbours."""
    return edges.withColumn("least", F.least("key", F.min("group").over(Window.partitionBy("key"))))


def _large_star(both_ways: DataFrame) -> DataFrame:
    """Joins each key's larger neighbours to its least."""
    larger = _with_least(both_ways).where(F.col("group") > F.col("key"))
    return larger.select(F.col("group").alias("key"), F.col("least").alias("group"))


def _small_star(edges: DataFrame) -> DataFrame:
    """Joins each key and its smaller neighbours to its least."""
    ends = F.explode(F.array("key", "group"))
    return _with_least(edges).select(ends.alias("key"), F.col("least").alias("group"))


def _without_its_plan(frame: DataFrame) -> DataFrame:
    """Planning slows with each round. Unlike a local checkpoint, this can still be recomputed if an executor is lost."""
    spark: Any = frame.sparkSession
    inner: Any = frame._jdf
    return DataFrame(spark._jsparkSession.createDataFrame(inner.rdd(), inner.schema()), spark)
