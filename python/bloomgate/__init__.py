"""Duplicate detection for ML pipelines: gates for streams, and checks for datasets.

>>> import bloomgate as bg
>>> gate = bg.BloomGate(capacity=10_000_000, error_rate=0.01)
>>> gate.offer("Markets rally"), gate.offer("Markets rally")
(True, False)
>>> bg.prep(["Red fox", "red fox", "Tall oak"], normalize=True).data
['Red fox', 'Tall oak']
"""

from . import _native
from .auditing import AuditResult, audit
from .awaitable import AsyncGate
from .errors import (
    BloomgateError,
    DataError,
    FileError,
    GateFullError,
    GateLostError,
    MissingFieldError,
    MissingFileError,
    OptionError,
    RedisError,
    RowTypeError,
    StateError,
)
from .filter import BloomFilter
from .gates import BloomGate, ConfirmedGate, ExactSetGate, Gate, NullGate, accept_loss, delete, load, shard
from .jobs import contamination, fingerprint, inspect, keys, leakage, prep
from .lab import CompareResult, OnlineClassifier, compare, hash_features
from .near import NearGate
from .results import ContaminationResult, FingerprintResult, InspectResult, LeakageResult, PrepResult, Stats

__version__ = _native.VERSION

__all__ = [
    "AsyncGate",
    "AuditResult",
    "BloomFilter",
    "BloomGate",
    "BloomgateError",
    "CompareResult",
    "ConfirmedGate",
    "ContaminationResult",
    "DataError",
    "ExactSetGate",
    "FileError",
    "FingerprintResult",
    "Gate",
    "GateFullError",
    "GateLostError",
    "InspectResult",
    "LeakageResult",
    "MissingFieldError",
    "MissingFileError",
    "NearGate",
    "NullGate",
    "OnlineClassifier",
    "OptionError",
    "PrepResult",
    "RedisError",
    "RowTypeError",
    "StateError",
    "Stats",
    "accept_loss",
    "audit",
    "compare",
    "contamination",
    "delete",
    "fingerprint",
    "hash_features",
    "inspect",
    "keys",
    "leakage",
    "load",
    "prep",
    "shard",
]
