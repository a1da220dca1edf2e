"""What the rarer Python types stand for. The native code handles the usual ones itself."""

import datetime
import decimal
import enum
import os
import uuid
from collections.abc import Mapping
from typing import Any

from .errors import RowTypeError


def simplify(value: Any) -> tuple[str, object]:
    """A plainer value, and whether it is the text of a `number` or a `timestamp`."""
    kind = type(value)
    if kind.__name__ in ("NAType", "NaTType"):
        return "", None
    if kind.__module__ == "numpy":
        return _simplify_numpy(value)
    if isinstance(value, int | decimal.Decimal):
        return "number", str(value)
    if isinstance(value, datetime.datetime):
        return "timestamp", value.isoformat()
    if isinstance(value, datetime.time) and value.microsecond and not value.tzinfo:
        return "", value.isoformat().rstrip("0")
    if isinstance(value, datetime.date | datetime.time):
        return "", value.isoformat()
    if isinstance(value, datetime.timedelta):
        return "", _iso_duration(value)
    if isinstance(value, uuid.UUID | os.PathLike) or kind.__name__ in ("Period", "Interval"):
        return "", str(value)
    if isinstance(value, bytearray | memoryview):
        return "", bytes(value)
    if isinstance(value, Mapping):
        return "", dict(value)
    if isinstance(value, enum.Enum):
        return "", value.value
    raise RowTypeError(f"a value of type {kind.__name__} cannot be a key; use text, numbers, dates, lists or dicts")


def _iso_duration(span: datetime.timedelta) -> str:
    if not span:
        return "P0D"
    sign = "-" if span.days < 0 else ""
    seconds = f"{abs(span).total_seconds():f}".rstrip("0").rstrip(".")
    return f"{sign}PT{seconds}S"


def _simplify_numpy(value: Any) -> tuple[str, object]:
    if value.dtype.names and not value.ndim:
        return "", {name: value[name] for name in value.dtype.names}
    if value.ndim:
        return "", list(value)
    if value.dtype.kind == "f":
        # A float32's own shortest digits, which `item()` would pad with noise.
        return "", float(str(value))
    if value.dtype.kind == "M":
        text = str(value)
        if text == "NaT":
            return "", None
        return ("timestamp" if "T" in text else ""), text
    if value.dtype.kind == "m":
        raise RowTypeError("a timedelta64 cannot be a key; use a number")
    return "", value.item()
