"""Connected components of a graph of keys."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _native
from ._batches import Batches, cut, joined
from ._frames import map_batches

MOST_KEYS_IN_ONE_TASK = 5_000_000
"""At about 100 bytes each."""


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
    yield from pa.table(list(map(cut, graph.groups())), ["key", "group"]).to_batches(100_000)


def _by_stars(edges: DataFrame) -> DataFrame:
    """Large-star and small-star (Kiveris et al. 2014) take few rounds however long the chains."""
    least = F.least("key", F.min("group").over(Window.partitionBy("key")))
    ends = F.array(F.struct("key", "group"), F.struct(F.col("group").alias("key"), F.col("key").alias("group")))
    edges = edges.select(F.greatest("key", "group").alias("key"), F.least("key", "group").alias("group"))
    edges = edges.where(F.col("key") != F.col("group")).distinct().persist()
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
