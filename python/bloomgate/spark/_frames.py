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
from .._options import Normalize
from ._batches import Batches

ID = "_bloomgate_id"


def column(name: str) -> Column:
    """A column by its whole name, even one with a dot in it."""
    return F.col("`" + name.replace("`", "``") + "`")


def _has(kind: T.DataType, path: list[str]) -> bool:
    """Whether a value of this type can have something at `path`."""
    if not path or isinstance(kind, T.MapType):
        return True
    step, *rest = path
    if isinstance(kind, T.ArrayType):
        return _has(kind.elementType, rest if step.isdigit() else path)
    members = kind.fields if isinstance(kind, T.StructType) else []
    return any(_folded(member.name) == _folded(step) and _has(member.dataType, rest) for member in members)


def _folded(name: str) -> str:
    return name.strip().casefold()


def _roots(schema: T.StructType, field: str) -> list[str]:
    """The columns that `field` names, or that its dotted path starts in."""
    whole = [member.name for member in schema if _folded(member.name) == _folded(field)]
    return whole or [member.name for member in schema if _has(T.StructType([member]), field.split("."))]


def _is_position(schema: T.StructType, field: str) -> bool:
    return field.isdigit() and 1 <= int(field) <= len(schema)


def has_field(frame: DataFrame, field: str) -> bool:
    return bool(_roots(frame.schema, field)) or _is_position(frame.schema, field)


def _resolve(name: str, schema: T.StructType, field: str) -> tuple[str, list[str]]:
    """The field by name, and the columns that it needs."""
    if roots := _roots(schema, field):
        return field, roots
    if _is_position(schema, field):
        root = schema.names[int(field) - 1]
        return root, [root]
    raise errors.MissingFieldError(f"{name}: there is no field {field!r}; the fields are {schema.names}")


def _numbered(frame: DataFrame) -> DataFrame:
    """Gives each row an id. A recomputed partition may hold other rows, so the ids are written down at once."""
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
        self.name = name
        self.columns = frame.columns
        self.schema = frame.schema
        self.compare(fields)
        if id is not None:
            field, (root, *_) = _resolve(name, frame.schema, id)
            is_whole_column = _folded(root) == _folded(field)
            self.frame = frame.withColumn(ID, column(root) if is_whole_column else F.col(field))
        elif numbered:
            self.frame = _numbered(frame)
        else:
            self.frame = frame.withColumn(ID, F.lit(0))
        self.id = id
        self.id_type = self.frame.schema[ID].dataType

    def compare(self, fields: list[str]) -> None:
        """Sets the `fields` to compare, and the columns that are `needed` for them. With none, all are needed."""
        self.needed: list[str] = [] if fields else self.columns
        self.fields = [self.also(field) for field in fields]

    def also(self, field: str) -> str:
        """Makes another field reach the kernels, and returns its name there."""
        name, roots = _resolve(self.name, self.schema, field)
        self.needed = list(dict.fromkeys([*self.needed, *roots]))
        return name

    def narrow(self) -> DataFrame:
        """The id and the needed columns."""
        return self.frame.select(ID, *map(column, self.needed))

    def keyed(self, kernel: Callable[[Any], dict[str, Any]], **kinds: T.DataType) -> Keyed:
        """Runs `kernel` on each batch and caches the columns that it makes, of which one is `key`."""

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                if batch.num_rows:
                    yield pa.record_batch({"id": batch[ID], **kernel(batch)})

        return self.checked(map_batches(self.narrow(), run, id=self.id_type, **kinds).persist())

    def checked(self, frame: DataFrame) -> Keyed:
        """Counts a frame of each row's `id` and `key`. Fails unless each row has an id of its own."""
        by_id = frame.groupBy("id").agg(F.count("*").alias("rows"), F.count("key").alias("keys"))
        (totals,) = by_id.agg(
            F.sum("rows").alias("rows"),
            F.sum("keys").alias("keys"),
            F.count_if(F.isnull("id")).alias("null_ids"),
            F.min(F.when(F.col("rows") > 1, F.col("id"))).alias("repeated_id"),
        ).collect()
        if totals["null_ids"]:
            raise self._bad_id("is null in some rows")
        if totals["repeated_id"] is not None:
            raise self._bad_id(f"has the value {totals['repeated_id']!r} more than once")
        rows = totals["rows"] or 0
        keys = totals["keys"] or 0
        if rows and not keys and any("." in field for field in self.fields):
            raise errors.MissingFieldError(f"{self.name}: no row has a value at {self.fields}")
        return Keyed(self, frame, count=rows, no_key=rows - keys)

    def _bad_id(self, fault: str) -> errors.DataError:
        return errors.DataError(f"{self.name}: the id {self.id!r} {fault}; each row needs its own, or leave id out")

    def without(self, dropped: DataFrame) -> DataFrame:
        """The user's columns of the rows whose `id` is not in `dropped`."""
        kept = self.frame.join(dropped.select(F.col("id").alias(ID)), ID, "left_anti")
        return kept.select(*map(column, self.columns))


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

    def firsts(self, key: str, name: str, only_copied: bool = False) -> DataFrame:
        """Each key, and its first id under `name`. Partial aggregates make many copies as cheap as few."""
        keys = self.frame.where(F.isnotnull(key)).groupBy(key).agg(F.min("id").alias(name), F.count("*").alias("rows"))
        if only_copied:
            keys = keys.where(F.col("rows") > 1)
        return keys.drop("rows")


def cached(frame: DataFrame) -> DataFrame:
    """Once Spark knows that a frame is small, it sends that to the other side of a join rather than shuffle both."""
    frame.persist().count()
    return frame


def row_keys(batch: Any, fields: list[str], normalize: Normalize = False) -> Any:
    """The key of each row as a binary column, with a null for each blank row."""
    keys = _native.row_keys(data_of(batch), fields, {"normalize": normalize})
    return key_column(keys).cast(pa.binary())


def data_of(batch: Any) -> _native.Data:
    """The batch as a dataset, without the ids."""
    return _native.Data.of_table("rows", pa.table(batch).drop_columns(ID))


def _forget_archives() -> None:
    """Before each task, PySpark has Python list its archives again for each package that was imported from them.
    That takes longer than many of our tasks. What is dropped here is a cache, and comes back at the next import."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimport.zipimporter):
            del sys.path_importer_cache[path]


def map_batches(frame: DataFrame, run: Callable[[Batches], Batches], /, **kinds: T.DataType) -> DataFrame:
    """Runs `run` on the batches of each partition. `kinds` are the columns that it makes."""
    version = _native.VERSION
    names = frame.columns
    # Spark takes a cache for any equal plan, even one over files that have changed since, so no two are equal.
    unique = uuid.uuid4()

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
