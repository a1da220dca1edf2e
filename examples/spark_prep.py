"""Removes near-duplicates from a folder of Parquet: spark-submit spark_prep.py SOURCE OUTPUT

The rows need a unique `id` and a `text`. The executors need bloomgate too.
"""

import sys

from bloomgate import spark
from pyspark.sql import SparkSession

source, output = sys.argv[1:]
session = SparkSession.builder.appName("bloomgate prep").getOrCreate()
result = spark.prep(session.read.parquet(source), fields=["text"], id="id", near=0.8)
result.data.write.parquet(f"{output}/clean")
result.dropped.write.json(f"{output}/dropped")
print(f"kept {result.kept} of {result.rows}")
