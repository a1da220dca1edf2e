"""The plain Bloom filter."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from typing import Any

from . import _data, _native
from .errors import OptionError


class BloomFilter:
    """A Bloom filter of fixed size. Past its capacity it errs more, and `error_rate` says how much.

    A `BloomGate` keeps its rate at any size, and is usually what you want.
    """

    __slots__ = ("_filter",)

    def __init__(self, capacity: int, error_rate: float = 0.01) -> None:
        if not (0 <= capacity < 2**64 and capacity == int(capacity)):
            raise OptionError(f"the capacity must be a whole number of keys, not {capacity!r}")
        self._filter = _native.Filter(int(capacity), error_rate)

    @classmethod
    def _around(cls, native: _native.Filter) -> BloomFilter:
        self = cls.__new__(cls)
        self._filter = native
        return self

    @classmethod
    def from_bytes(cls, data: builtins.bytes) -> BloomFilter:
        """The filter that `to_bytes` gave, in this or any earlier release."""
        return cls._around(_native.Filter.from_bytes(bytes(data)))

    def to_bytes(self) -> builtins.bytes:
        """The bits, with a version and a checksum."""
        return self._filter.to_bytes()

    def add(self, item: object) -> bool:
        """Add `item`, and say whether it was absent."""
        return self._filter.add(item)

    def update(self, items: Iterable[Any]) -> None:
        """Add each of `items`."""
        self._filter.update(_data.wrap(items).to_list())

    def positions(self, item: object) -> list[int]:
        """The bits that `item` sets."""
        return self._filter.positions(item)

    def __contains__(self, item: object) -> bool:
        return self._filter.contains(item)

    def __or__(self, other: BloomFilter) -> BloomFilter:
        """The union of two filters of one size. It must fit their capacity."""
        if not isinstance(other, BloomFilter):
            return NotImplemented
        return self._around(self._filter.union(other._filter))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<BloomFilter for {self.capacity:,} keys: {self.bytes:,} bytes, {self.fill_ratio:.1%} of its bits set>"

    @property
    def capacity(self) -> int:
        """The number of keys that the filter was sized for."""
        return self._filter.capacity

    @property
    def hashes(self) -> int:
        """The number of bits that one key sets."""
        return self._filter.hashes

    @property
    def fill_ratio(self) -> float:
        """The share of bits that are set; about a half at capacity."""
        return self._filter.fill_ratio()

    @property
    def estimated_count(self) -> int:
        """The number of distinct keys, estimated from the bits."""
        return self._filter.estimated_count()

    @property
    def error_rate(self) -> float:
        """The chance, right now, that an absent key is called present."""
        return self._filter.error_rate()

    @property
    def bytes(self) -> int:
        """The memory of the filter's bits."""
        return self._filter.size
