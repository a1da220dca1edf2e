"""Each kind of container: how its rows reach Rust, and how a mask and the kept rows come back.

No library is imported here unless the caller has already handed over one of its objects.
"""

from __future__ import annotations

import itertools
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _native
from .errors import DataError, RowTypeError

COLUMN = "text"
"""The name of the one field of a list of strings, an array or a series."""
SAMPLE_ROWS = 100
"""The number of dicts whose keys are taken for the columns."""
CHECKSUM_BYTES = 16 << 20
"""About how much of a memory-mapped array is copied at a time for its checksum."""
KEY_BYTES = 16
LIBRARIES = ("numpy", "pandas", "polars", "pyarrow", "datasets")


def column_name(wanted: Sequence[str]) -> str:
    """A column by itself stands for whichever one field is compared."""
    return wanted[0] if wanted and not wanted[0].startswith(COLUMN) else COLUMN


class Rows:
    """A list, a tuple or any other iterable of rows."""

    def __init__(self, data: Any) -> None:
        self.data = data if isinstance(data, list | tuple) else list(data)

    def table(self, wanted: Sequence[str]) -> Any:
        """The rows as an Arrow table with at least the `wanted` fields, or None if they are Python objects."""
        return None

    def is_column(self) -> bool:
        """Whether each row is one bare value."""
        return False

    def to_list(self) -> list[Any]:
        """The rows as Python objects."""
        return self.data if isinstance(self.data, list) else list(self.data)

    def native(self, name: str, wanted: Sequence[str] = ()) -> _native.Data:
        """The rows as a dataset with at least the `wanted` fields."""
        table = self.table(wanted)
        if table is not None:
            return _native.Data.of_table(name, table)
        rows = self.to_list()
        if wanted and all(field.isdigit() for field in wanted):
            rows = [dict(enumerate(row, 1)) if isinstance(row, list | tuple) else row for row in rows]
        columns = dict.fromkeys(str(key) for row in rows[:SAMPLE_ROWS] if isinstance(row, Mapping) for key in row)
        return _native.Data.of_rows(name, rows, list(columns))

    def items(self, fields: list[str]) -> list[Any] | tuple[_native.Data, list[str]]:
        """What a gate hashes: Python objects, or a table and its fields."""
        table = self.table(())
        if table is None:
            return self.to_list()
        return _native.Data.of_table("keys", table), [COLUMN] if self.is_column() else fields

    def freeze(self) -> None:
        """Keeps the rows as they are now, since the caller may sort or shuffle them before `keep` is called."""
        self.data = self.data[:]

    def mask(self, mask: _native.Mask) -> Any:
        """The mask as the type that suits this container."""
        return mask.to_list()

    def keep(self, mask: _native.Mask) -> Any:
        """The rows that the mask keeps, in the type of container that came in."""
        kept = list(itertools.compress(self.data, mask.to_bytes()))
        return tuple(kept) if isinstance(self.data, tuple) else kept


class Foreign(Rows):
    """A container of another library, which is taken to be immutable unless a subclass says otherwise."""

    def __init__(self, data: Any) -> None:
        self.data: Any = data

    def freeze(self) -> None:
        pass


def _pyarrow() -> Any:
    """The module, or None if it is not installed."""
    try:
        import pyarrow
    except ImportError:
        return None
    return pyarrow


def _numpy_mask(mask: _native.Mask) -> Any:
    import numpy

    return numpy.frombuffer(mask.to_bytes(), dtype=bool)


class NumPy(Foreign):
    """An array. The rows of a matrix are its keys."""

    checksum: int | None = None
    """The checksum of a memory-mapped array, which may be too large to copy."""

    def freeze(self) -> None:
        if getattr(self.data, "filename", None) is None:
            self.data = self.data.copy()
        else:
            self.checksum = self.current_checksum()

    def current_checksum(self) -> int:
        checksum = 0
        rows_at_once = 1 + CHECKSUM_BYTES // max(1, self.data[:1].nbytes)
        for start in range(0, len(self.data), rows_at_once):
            checksum = zlib.crc32(self.data[start : start + rows_at_once].tobytes(), checksum)
        return checksum

    def is_column(self) -> bool:
        return True

    def table(self, wanted: Sequence[str]) -> Any:
        pa = _pyarrow()
        is_plain = self.data.ndim == 1 and self.data.dtype.kind in "biuf" and self.data.dtype.isnative
        if pa is None or not is_plain:
            return None
        return pa.table({COLUMN: pa.array(self.data, from_pandas=True)})

    def to_list(self) -> list[Any]:
        converts_exactly = self.data.dtype.kind in "biuOSUT" or self.data.dtype == float
        return list(self.data.tolist() if converts_exactly else self.data)

    def mask(self, mask: _native.Mask) -> Any:
        return _numpy_mask(mask)

    def keep(self, mask: _native.Mask) -> Any:
        kept = self.data[_numpy_mask(mask)]
        if self.checksum is not None and self.checksum != self.current_checksum():
            raise DataError(f"{self.data.filename}: this input changed after the job read it; run the job again")
        return kept


class Pandas(Foreign):
    """A frame or a series. The index is never compared."""

    def freeze(self) -> None:
        self.data = self.data.copy(deep=False)

    def is_column(self) -> bool:
        return bool(self.data.ndim == 1)

    def columns(self, wanted: Sequence[str]) -> list[tuple[str, Any]]:
        if self.is_column():
            return [(column_name(wanted), self.data)]
        columns = [(str(name), column) for name, column in self.data.items()]
        if wanted and set(wanted) <= {name for name, _ in columns}:
            return [(name, column) for name, column in columns if name in wanted]
        return columns

    def table(self, wanted: Sequence[str]) -> Any:
        pa = _pyarrow()
        columns = self.columns(wanted)
        # Arrow would give a period as a bare number.
        if pa is None or any(str(column.dtype).startswith("period") for _, column in columns):
            return None
        arrays = []
        for _, column in columns:
            # Left to guess a type for Python objects, Arrow may round a number or cut a time off a date.
            kind = pa.large_string() if column.dtype == object else None
            try:
                arrays.append(pa.array(column, kind, from_pandas=True))
            except (pa.ArrowException, TypeError, ValueError):
                return None
        return pa.Table.from_arrays(arrays, [name for name, _ in columns])

    def cells(self, column: Any) -> list[Any]:
        values = column.to_numpy() if column.dtype == "float32" else column.tolist()
        return [None if missing else value for value, missing in zip(values, column.isna().tolist(), strict=True)]

    def records(self, wanted: Sequence[str]) -> list[Any]:
        if self.is_column():
            return self.cells(self.data)
        columns = self.columns(wanted)
        names = [name for name, _ in columns]
        if len(set(names)) < len(names):
            raise RowTypeError("this frame has several columns with one name; rename them")
        cells = [self.cells(column) for _, column in columns]
        return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]

    def to_list(self) -> list[Any]:
        return self.records(())

    def native(self, name: str, wanted: Sequence[str] = ()) -> _native.Data:
        table = self.table(wanted)
        if table is None:
            return Rows(self.records(wanted)).native(name)
        return _native.Data.of_table(name, table)

    def mask(self, mask: _native.Mask) -> Any:
        import pandas

        return pandas.Series(_numpy_mask(mask), index=self.data.index, copy=False)

    def keep(self, mask: _native.Mask) -> Any:
        return self.data.iloc[_numpy_mask(mask)]


AS_TEXT = ("Null", "Int128", "UInt128")
"""Types of Polars that Arrow takes only as their text."""


class Polars(Foreign):
    """A frame, eager or lazy, or a series."""

    def __init__(self, data: Any) -> None:
        self.lazy = type(data).__name__ == "LazyFrame"
        self.data = data.collect() if self.lazy else data.clone()

    def is_column(self) -> bool:
        return not hasattr(self.data, "columns")

    def table(self, wanted: Sequence[str]) -> Any:
        import polars as pl

        def is_exported(kind: Any) -> bool:
            """Whether Polars exports the type as its values: not as addresses, nor in a form that Arrow does not define."""
            if kind == pl.Struct:
                return all(is_exported(field.dtype) for field in kind.fields)
            if kind.is_nested():
                return is_exported(kind.inner)
            return str(kind) not in ("Object", *AS_TEXT)

        frame = self.data.to_frame(column_name(wanted)) if self.is_column() else self.data
        if wanted and set(wanted) <= set(frame.columns):
            frame = frame.select(dict.fromkeys(wanted).keys())
        frame = frame.with_columns(column.cast(pl.String) for column in frame if str(column.dtype) in AS_TEXT)
        return frame if all(map(is_exported, frame.dtypes)) else None

    def to_list(self) -> list[Any]:
        if self.is_column():
            return list(self.data.to_list())
        rows = self.data.to_dicts()
        for column in self.data:
            if getattr(column.dtype, "time_unit", None) == "ns":
                self.restore_nanoseconds(rows, column)
        return list(rows)

    @staticmethod
    def restore_nanoseconds(rows: list[dict[str, Any]], column: Any) -> None:
        """Python's own times end at microseconds, so a finer time takes the place of its rounded value."""
        zone = "Z" if getattr(column.dtype, "time_zone", None) else ""
        for row, time in zip(rows, column.to_numpy(), strict=True):
            if row[column.name] is None or time.astype(int) % 1000 == 0:
                continue
            is_moment = time.dtype.kind == "M"
            row[column.name] = str(time).rstrip("0") + zone if is_moment else time

    def mask(self, mask: _native.Mask) -> Any:
        import polars

        return polars.Series(mask)

    def keep(self, mask: _native.Mask) -> Any:
        kept = self.data.filter(self.mask(mask))
        return kept.lazy() if self.lazy else kept


class Arrow(Foreign):
    """pyarrow's own types, and whatever else offers an Arrow stream, which comes back as a pyarrow table."""

    def __init__(self, data: Any) -> None:
        pa = _pyarrow()
        if hasattr(data, "to_table"):
            data = data.to_table()
        can_be_filtered = library(data) == "pyarrow" and hasattr(data, "filter")
        if pa is not None and not can_be_filtered:
            data = pa.table(data)
        self.data = data

    def is_column(self) -> bool:
        return hasattr(self.data, "type")

    def table(self, wanted: Sequence[str]) -> Any:
        return _pyarrow().table({column_name(wanted): self.data}) if self.is_column() else self.data

    def to_list(self) -> list[Any]:
        return list(self.data.to_pylist())

    def mask(self, mask: _native.Mask) -> Any:
        pa = _pyarrow()
        return pa.array(mask) if pa else mask.to_list()

    def keep(self, mask: _native.Mask) -> Any:
        return self.data.filter(self.mask(mask))


class HuggingFace(Foreign):
    """A `Dataset`."""

    def table(self, wanted: Sequence[str]) -> Any:
        columns = None
        if wanted and set(wanted) <= set(self.data.column_names):
            columns = list(dict.fromkeys(wanted))
        # Not `.data`, which still holds the rows that `select` or `shuffle` left out or moved.
        return self.data.with_format("arrow", columns=columns)[:]

    def to_list(self) -> list[Any]:
        return list(self.table(()).to_pylist())

    def mask(self, mask: _native.Mask) -> Any:
        return _numpy_mask(mask)

    def keep(self, mask: _native.Mask) -> Any:
        (positions,) = _numpy_mask(mask).nonzero()
        return self.data.select(positions)


def library(data: object) -> str:
    """Which of the libraries that we know the object's class, or a base of it, comes from."""
    for kind in type(data).__mro__:
        package, _, _ = kind.__module__.partition(".")
        if package in LIBRARIES:
            return package
    return ""


def wrap(data: Any) -> Rows:
    """The rows of any container."""
    if isinstance(data, list):
        return Rows(data)
    origin = library(data)
    has_rows = origin or isinstance(data, Iterable) or hasattr(data, "__arrow_c_stream__")
    if isinstance(data, str | bytes | Mapping) or not has_rows:
        raise RowTypeError(f"expected rows, such as a list, an array or a data frame, not {type(data).__name__}")
    if origin == "numpy":
        return NumPy(data)
    if origin == "pandas":
        return Pandas(data if hasattr(data, "iloc") else data.to_series())
    if origin == "polars":
        return Polars(data)
    if origin == "datasets" and hasattr(data, "select"):
        return HuggingFace(data)
    if origin == "pyarrow" or hasattr(data, "__arrow_c_stream__"):
        return Arrow(data)
    return Rows(data)


def paths(data: Any) -> list[Any] | None:
    """The files that `data` names: a path, or a list of `Path`s. A list of strings is rows."""
    if isinstance(data, str | os.PathLike):
        return [data]
    if isinstance(data, list | tuple) and data and all(isinstance(item, os.PathLike) for item in data):
        return list(data)
    return None


def key_column(found: bytes) -> Any:
    """Keys as a pyarrow array, with a null for each blank row."""
    import pyarrow as pa
    import pyarrow.compute as pc

    column = pa.Array.from_buffers(pa.binary(KEY_BYTES), len(found) // KEY_BYTES, [None, pa.py_buffer(found)])
    is_blank = pc.equal(column, pa.scalar(bytes(KEY_BYTES), column.type))
    return pc.if_else(is_blank, None, column)
