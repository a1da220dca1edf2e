"""A frame with stable row ids, and running a kernel over its rows."""

from __future__ import annotations

import atexit
import shutil
import sys
import tempfile
import uuid
import zipimport
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.errors import PythonException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .. import _native, errors
from .._data import key_column
from ._batches import Batches

ID = "_bloomgate_id"


def column(name: str) -> Column:
    """By its whole name, even one with a dot in it."""
    return F.col("`" + name.replace("`", "``") + "`")


def _has(kind: T.DataType, path: list[str]) -> bool:
    if not path or isinstance(kind, T.MapType):
        return True
    if isinstance(kind, T.ArrayType):
        return _has(kind.elementType, path[path[0].isdigit() :])
    members = kind.fields if isinstance(kind, T.StructType) else []
    return any(_folded(member.name) == _folded(path[0]) and _has(member.dataType, path[1:]) for member in members)


def _folded(name: str) -> str:
    return name.strip().casefold()


def _roots(schema: T.StructType, field: str) -> list[str]:
    """The columns that `field` names, or that its dotted path starts in."""
    whole = [member.name for member in schema if _folded(member.name) == _folded(field)]
    return whole or [member.name for member in schema if _has(T.StructType([member]), field.split("."))]


def has_field(frame: DataFrame, field: str) -> bool:
    return bool(_roots(frame.schema, field)) or (field.isdigit() and 1 <= int(field) <= len(frame.columns))


def _resolve(name: str, schema: T.StructType, field: str) -> tuple[str, list[str]]:
    """The field by name, and the columns that it needs."""
    if roots := _roots(schema, field):
        return field, roots
    if field.isdigit() and 1 <= int(field) <= len(schema):
        return schema.names[int(field) - 1], [schema.names[int(field) - 1]]
    raise errors.MissingFieldError(f"{name}: there is no field {field!r}; the fields are {schema.names}")


def _numbered(frame: DataFrame) -> DataFrame:
    """A recomputed partition may hold other rows, so the numbers are written down at once."""
    context = frame.sparkSession.sparkContext
    if context.getCheckpointDir() is None:
        if not str(context.master).startswith("local"):
            raise errors.OptionError("pass id=, or let rows be numbered: spark.sparkContext.setCheckpointDir(...)")
        folder = tempfile.mkdtemp(prefix="bloomgate-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        context.setCheckpointDir(folder)
    return frame.withColumn(ID, F.monotonically_increasing_id()).checkpoint()


class Rows:
    """A frame, the fields to compare, and an id for each row. The smaller id comes first."""

    def __init__(self, name: str, frame: DataFrame, fields: list[str], id: str | None, numbered: bool = True) -> None:
        if not isinstance(frame, DataFrame):
            raise errors.RowTypeError(f"{name} must be a Spark DataFrame, not {type(frame).__name__}")
        self.name, self.columns, self.schema = name, frame.columns, frame.schema
        resolved = [_resolve(name, frame.schema, field) for field in fields]
        self.fields = [field for field, _ in resolved]
        self.needed = list(dict.fromkeys(root for _, roots in resolved for root in roots)) or frame.columns
        if id is None:
            self.frame = _numbered(frame) if numbered else frame.withColumn(ID, F.lit(0))
        else:
            field, (root, *_) = _resolve(name, frame.schema, id)
            self.frame = frame.withColumn(ID, column(root) if _folded(root) == _folded(field) else F.col(field))
        self.id, self.id_type = id, self.frame.schema[ID].dataType

    def also(self, field: str) -> str:
        """Makes another field reach the kernels."""
        name, roots = _resolve(self.name, self.schema, field)
        self.needed = list(dict.fromkeys([*self.needed, *roots]))
        return name

    def narrow(self) -> DataFrame:
        return self.frame.select(ID, *map(column, self.needed))

    def keyed(self, kernel: Callable[[Any], list[Any]], **kinds: T.DataType) -> Keyed:
        """Runs `kernel` on each batch and caches the columns that it makes, of which one is `key`."""

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            for batch in filter(len, batches):
                yield pa.record_batch([batch[ID], *kernel(batch)], ["id", *kinds])

        frame = map_batches(self.narrow(), run, id=self.id_type, **kinds).persist()
        return Keyed(self, frame, *self.count(frame))

    def count(self, keyed: DataFrame) -> tuple[int, int]:
        """The rows, and those with no key. Fails unless each has an id of its own."""
        copies = keyed.groupBy("id").agg(F.count("*").alias("rows"), F.count("key").alias("keyed"))
        faults = F.count_if(F.isnull("id")), F.min(F.when(F.col("rows") > 1, F.col("id")))
        ((rows, keys, nulls, repeated),) = copies.agg(F.sum("rows"), F.sum("keyed"), *faults).collect()
        if nulls or repeated is not None:
            fault = "is null in some rows" if nulls else f"has the value {repeated!r} more than once"
            raise errors.DataError(f"{self.name}: the id {self.id!r} {fault}; each row needs its own, or leave id out")
        if rows and not keys and any("." in field for field in self.fields):
            raise errors.MissingFieldError(f"{self.name}: no row has a value at {self.fields}")
        return rows or 0, (rows or 0) - (keys or 0)

    def without(self, dropped: DataFrame) -> DataFrame:
        """The user's columns of the other rows."""
        return self.frame.join(dropped.select(F.col("id").alias(ID)), ID, "left_anti").select(
            *map(column, self.columns)
        )


@dataclass(eq=False)
class Keyed:
    """The id and the keys of each row."""

    rows: Rows
    frame: DataFrame
    count: int
    no_key: int

    @property
    def with_key(self) -> DataFrame:
        return self.frame.where(F.isnotnull("key"))

    def firsts(self, key: str, name: str, copied: bool = False) -> DataFrame:
        """Each key, or each that has copies, and its first id. Partial aggregates make many copies as cheap as few."""
        keys = self.frame.where(F.isnotnull(key)).groupBy(key).agg(F.min("id").alias(name), F.count("*").alias("rows"))
        return keys.where(F.col("rows") > int(copied)).drop("rows")


def cached(frame: DataFrame) -> DataFrame:
    """Once Spark knows that a frame is small, it sends that to the other side of a join rather than shuffle both."""
    frame.persist().count()
    return frame


def keys(batch: Any, options: dict[str, Any]) -> Any:
    return key_column(_native.row_keys(data_of(batch), options)).cast(pa.binary())


def data_of(batch: Any) -> _native.Data:
    return _native.Data.of_table("rows", pa.table(batch).drop_columns(ID))


def _forget_archives() -> None:
    """Before each task, PySpark has Python list its archives again for each package that was imported from them.
    That takes longer than many of our tasks. What is dropped here is a cache, and comes back at the next import."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimport.zipimporter):
            del sys.path_importer_cache[path]


def map_batches(frame: DataFrame, run: Callable[[Batches], Batches], /, **kinds: T.DataType) -> DataFrame:
    # Spark takes a cache for any equal plan, even one over files that have changed since, so no two are equal.
    version, names, unique = _native.VERSION, frame.columns, uuid.uuid4()

    def checked(batches: Batches, _: object = unique) -> Batches:
        import bloomgate

        if bloomgate.__version__ != version:
            raise bloomgate.OptionError(f"an executor has bloomgate {bloomgate.__version__}, and the driver {version}")
        _forget_archives()
        return run(batch.rename_columns(names) for batch in batches)

    # `mapInArrow` would take a dot in a name for a path.
    plain = frame.toDF(*(f"column{number}" for number in range(len(names))))
    return plain.mapInArrow(checked, T.StructType([T.StructField(name, kind) for name, kind in kinds.items()]))


@contextmanager
def explained() -> Iterator[None]:
    """Our own errors come back from the executors as themselves."""
    try:
        yield
    except PythonException as error:
        if "No module named 'bloomgate" in str(error):
            cure = "install the same wheel into their Python, or ship an environment with spark.archives"
            raise errors.OptionError(f"bloomgate is not installed on the executors; {cure}") from error
        for line in str(error).splitlines():
            if line.startswith("bloomgate.errors."):
                name, _, message = line.removeprefix("bloomgate.errors.").partition(": ")
                raise getattr(errors, name)(message) from error
        raise
