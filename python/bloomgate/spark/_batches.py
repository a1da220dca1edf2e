"""Arrow batches inside a task: gathering them, and columns as the bytes that the kernels take and give."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError

Batches = Iterator[pa.RecordBatch]

GATHERED_BYTES = 8 << 20
MOST_GROUP_BYTES = 1 << 30
"""That one task must hold at once."""


def joined(column: Any) -> bytes:
    """The values of a binary column, end to end."""
    values = pa.chunked_array(column if isinstance(column, pa.ChunkedArray) else [column]).combine_chunks()
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(values)], values), b"")[0].as_py())


def cut(values: bytes, width: int = 16) -> Any:
    """A binary column of values of one width."""
    return pa.Array.from_buffers(pa.binary(width), len(values) // width, [None, pa.py_buffer(values)]).cast(pa.binary())


def gathered(batches: Batches, least_bytes: int) -> Iterator[Any]:
    """Tables of several batches."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size > least_bytes:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    yield from [pa.Table.from_batches(held)] if size else []


def group_ends(table: Any) -> list[int]:
    """Where each run of one `group` ends."""
    return list(pc.run_end_encode(table["group"].combine_chunks()).run_ends.to_pylist())


def whole_groups(batches: Batches) -> Iterator[Any]:
    """Tables that cut no `group` in two. The rows come sorted by it."""
    held: list[Any] = []
    for table in gathered(batches, GATHERED_BYTES):
        *others, _ = group_ends(table)
        if others or (held and held[-1]["group"][-1] != table["group"][0]):
            start = others[-1] if others else 0
            yield pa.concat_tables([*held, table.slice(0, start)])
            held, table = [], table.slice(start)
        held.append(table)
        if sum(part.nbytes for part in held) > MOST_GROUP_BYTES:
            raise DataError("a cluster of near-duplicates has over 1 GiB of text; raise the threshold")
    yield from [pa.concat_tables(held)] if held else []
