"""Removes exact duplicates with Ray Data: python ray_dedupe.py SOURCE OUTPUT

Of equal texts, the row with the smallest `id` stays.
"""

import sys

import bloomgate as bg
import pyarrow as pa
import pyarrow.compute as pc
import ray

BUCKETS = 16
"""Equal keys meet in one bucket. Choose enough that a worker can hold one."""


def add_bucket(batch: pa.Table) -> pa.Table:
    keys = bg.keys(batch, fields=["text"]).to_pylist()
    return batch.append_column("bucket", pa.array([int.from_bytes(key or b"", "little") % BUCKETS for key in keys]))


def keep_first(bucket: pa.Table) -> pa.Table:
    rows = bucket.drop_columns("bucket").take(pc.sort_indices(bucket["id"]))
    return bg.prep(rows, fields=["text"], threads=1).data


source, output = sys.argv[1:]
rows = ray.data.read_parquet(source).map_batches(add_bucket, batch_format="pyarrow")
rows.groupby("bucket").map_groups(keep_first, batch_format="pyarrow").write_parquet(output)
