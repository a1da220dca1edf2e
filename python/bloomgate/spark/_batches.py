"""Arrow batches inside a task: gathering them, and columns as the bytes that the kernels take and give."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._data import KEY_BYTES
from ..errors import DataError

Batches = Iterator[pa.RecordBatch]

GATHERED_BYTES = 8 << 20
"""The least that a kernel is given at once."""
MOST_GROUP_BYTES = 1 << 30
"""The largest group, which one task must hold at once."""


def joined(column: Any) -> bytes:
    """The values of a binary column, end to end."""
    values = pa.chunked_array(column if isinstance(column, pa.ChunkedArray) else [column]).combine_chunks()
    one_list = pa.ListArray.from_arrays([0, len(values)], values)
    (whole,) = pc.binary_join(one_list, b"")
    return bytes(whole.as_py())


def cut(values: bytes, width: int = KEY_BYTES) -> Any:
    """A binary column of values of one width."""
    return pa.Array.from_buffers(pa.binary(width), len(values) // width, [None, pa.py_buffer(values)]).cast(pa.binary())


def key_table(columns: dict[str, bytes]) -> Any:
    """A table of a kernel's columns of keys."""
    return pa.table({name: cut(keys) for name, keys in columns.items()})


def gathered(batches: Batches, least_bytes: int) -> Iterator[Any]:
    """Tables of several batches, each but the last of over `least_bytes`."""
    held = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size > least_bytes:
            yield pa.Table.from_batches(held)
            held = []
            size = 0
    if size:
        yield pa.Table.from_batches(held)


def group_ends(table: Any) -> list[int]:
    """Where each run of one `group` ends."""
    return list(pc.run_end_encode(table["group"].combine_chunks()).run_ends.to_pylist())


def whole_groups(batches: Batches) -> Iterator[Any]:
    """Tables that cut no `group` in two. The rows come sorted by it."""
    held: list[Any] = []
    for table in gathered(batches, GATHERED_BYTES):
        # The table's last group may go on in the next table, so that group is held back.
        *_, last_start, _ = [0, *group_ends(table)]
        held_group_has_ended = held and held[-1]["group"][-1] != table["group"][0]
        if last_start > 0 or held_group_has_ended:
            yield pa.concat_tables([*held, table.slice(0, last_start)])
            held = []
            table = table.slice(last_start)
        held.append(table)
        if sum(part.nbytes for part in held) > MOST_GROUP_BYTES:
            raise DataError("a cluster of near-duplicates has over 1 GiB of text; raise the threshold")
    if held:
        yield pa.concat_tables(held)
