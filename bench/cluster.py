"""Both sides of the Spark benchmarks, in one warm session on two executors: `python cluster.py WORK SOURCE RUNS`."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable

from bloomgate import spark
from pyspark.ml.feature import HashingTF, MinHashLSH, NGram, RegexTokenizer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F


def minhash_lsh(frame: DataFrame) -> DataFrame:
    """Its tables are bands of one hash. Four find a pair at 0.8 about as surely as our bands do."""
    words = RegexTokenizer(inputCol="text", outputCol="words", pattern=r"\W+").transform(frame)
    shingles = NGram(n=5, inputCol="words", outputCol="shingles").transform(words)
    sets = (
        HashingTF(inputCol="shingles", outputCol="set", numFeatures=1 << 30, binary=True)
        .transform(shingles)
        .select("id", "set")
    )
    model = MinHashLSH(inputCol="set", outputCol="hashes", numHashTables=4, seed=1).fit(sets)
    hashed = model.transform(sets).cache()
    pairs = model.approxSimilarityJoin(hashed, hashed, 0.2 + 1e-9).where("datasetA.id < datasetB.id")
    return frame.join(pairs.select(F.col("datasetB.id").alias("id")), "id", "left_anti")


WAYS: dict[str, list[Callable[[DataFrame], DataFrame]]] = {
    "exact": [lambda frame: spark.prep(frame, "text", id="id").data, lambda frame: frame.dropDuplicates(["text"])],
    "near": [lambda frame: spark.prep(frame, "text", id="id", near=0.8, shingle="word:5").data, minhash_lsh],
}


def main(work: str, source: str, runs: str) -> None:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.executor.memory": "4g",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "1000",
    }
    session = SparkSession.builder.master("local-cluster[2,1,4096]").config(map={**settings}).getOrCreate()
    frame = session.read.schema("id long, text string, label long").json(source)

    def timed(way: Callable[[DataFrame], DataFrame]) -> tuple[float, int]:
        """Every kept row is made whole, and then thrown away."""
        session.catalog.clearCache()
        start = time.perf_counter()
        ((rows, _),) = way(frame).agg(F.count("*"), F.bit_xor(F.xxhash64(*frame.columns))).collect()
        return time.perf_counter() - start, rows

    _, *rounds = ([timed(way) for way in WAYS[work]] for _ in range(1 + int(runs)))
    session.stop()
    print(json.dumps([[statistics.median(run[0] for run in side), side[0][1]] for side in zip(*rounds, strict=True)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
