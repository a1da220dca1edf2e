"""Gates answer "seen this before?". All have one interface, and all may be shared by threads."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _data, _native
from .errors import MissingFieldError, OptionError, RowTypeError, StateError
from .results import FilterStats, Stats

if TYPE_CHECKING:
    from datetime import timedelta
    from typing import Self

    from typing_extensions import TypedDict, Unpack

    Span = float | str | timedelta
    PathLike = str | os.PathLike[str]

    class GateOptions(TypedDict, total=False):
        on_full: Literal["grow", "rotate", "error"] | None
        normalize: bool | Literal["url"] | None
        window: Span | None
        resolution: Span | None
        refresh: bool | None
        event_time: bool | None
        clock: Callable[[], float] | None
        store: PathLike | None
        name: str | None
        layout: Literal["direct", "log"] | None
        must_exist: bool | None
        worker: str | None
        lease: Span | None


T = TypeVar("T")
G = TypeVar("G", bound="Gate")
Selector = str | Sequence[str] | Callable[[Any], object] | None
_REDIS_OPTIONS = {"name", "layout", "must_exist", "worker", "lease"}
_OPTIONS = {"on_full", "normalize", "window", "resolution", "refresh", "event_time", "clock", "store"} | _REDIS_OPTIONS


def _is_url(store: object) -> bool:
    return "://" in str(store)


def _checked(options: GateOptions) -> dict[str, Any]:
    for name in options.keys() - _OPTIONS:
        raise TypeError(f"a gate has no option {name!r}; it has {', '.join(sorted(_OPTIONS))}")
    given = {name: value for name, value in options.items() if value is not None}
    if not _is_url(given.get("store")):
        for name in given.keys() & _REDIS_OPTIONS:
            raise OptionError(f"{name} is for a gate in Redis, whose store is a URL such as redis://localhost")
        return given
    if "name" not in given or "clock" in given:
        raise OptionError("a gate in Redis needs a name, and runs on the server's clock")
    return given | {"redis": str(given["store"]), "store": None}


def _warn(message: str) -> None:
    import logging

    logging.getLogger("bloomgate").warning(message)


def _opened(kind: type[G], options: dict[str, Any]) -> G:
    gate = _native.Gate.__new__(kind, options)
    if gate.created and gate._remote:
        _warn(f"created the gate {gate._remote[0]}")
    return gate


def _getter(selector: Selector) -> Callable[[Any], object]:
    def field(row: Any, name: str) -> object:
        try:
            return row[name]
        except KeyError:
            raise MissingFieldError(f"a row has no field {name!r}; it has {list(row)}") from None

    if selector is None or callable(selector):
        return selector or (lambda row: row)
    names = [selector] if isinstance(selector, str) else list(selector)
    return (lambda row: field(row, names[0])) if len(names) == 1 else (lambda row: [field(row, name) for name in names])


class Gate(_native.Gate):
    """The interface of every gate."""

    __slots__ = ()

    def peek(self, key: object, *, within: Span | None = None) -> bool:
        """What `offer` would answer, without remembering. `within` looks back less far than the window."""
        return self._peek(key, None if within is None else {"within": within})

    def offer_many(self, keys: Any, at: Any = None) -> Any:
        """Offer a list, a column or the rows of a frame, in order. Returns a boolean mask of the same kind."""
        rows = _data.wrap(keys)
        items = rows.items(self._fields)
        if at is None and isinstance(items, tuple):
            return rows.mask(self._offer_table(*items))
        if at is None and isinstance(items, list) and (verdicts := self._offer_strings(items)):
            return rows.mask(verdicts)
        return rows.mask(self._offer_keys(self._keys(items, {}), None if at is None else _data.wrap(at).to_list()))

    def peek_many(self, keys: Any, *, within: Span | None = None) -> Any:
        """Peek at each of `keys`. Returns a boolean mask of the same kind."""
        rows = _data.wrap(keys)
        return rows.mask(self._peek_keys(self._keys(rows.items(self._fields), {}), {"within": within}))

    def filter_new(self, rows: Iterable[T], key: Selector = None, at: Selector = None) -> Iterator[T]:
        """Yield the new ones among `rows`, reading no further ahead than the row it yields.

        `key` and `at` (the event time) are a field's name, several names, or a function of the row.
        """
        if _data.library(rows) in ("pandas", "polars") and hasattr(rows, "columns"):
            raise RowTypeError("iterating a frame gives its columns; use offer_many(frame) for a mask of its rows")
        key_of, time_of = _getter(key), _getter(at or (lambda _: None))
        for position, row in enumerate(rows):
            try:
                new = self.offer(key_of(row), time_of(row))
            except (RowTypeError, MissingFieldError) as error:
                raise type(error)(f"position {position}: {str(error).removeprefix('position 0: ')}") from None
            if new:
                yield row

    @property
    def stats(self) -> Stats:
        """Counts and measures. For a filter this reads all of its bits."""
        return Stats.from_json(self._describe()[0])

    @property
    def created(self) -> bool:
        """Whether opening this gate made it in Redis."""
        return bool(self._remote and self._remote[1])

    @property
    def filter(self) -> FilterStats:
        """The figures of the gate's Bloom filter. With no filter, the fill and the error rate are 0."""
        stats = self.stats
        figures = {"capacity": stats.capacity, "bytes": stats.bytes, "estimated_count": stats.keys}
        return FilterStats(figures | {"fill_ratio": stats.fill_ratio or 0.0, "error_rate": stats.error_rate})

    def save(self, path: PathLike) -> None:
        """Write the gate to a file that `load`, `store=` and the command's `--state` read."""
        self._save(path)

    def merge(self, other: Gate) -> None:
        """Add the keys of a gate with the same settings. Filters must each be sized for the total."""
        self._merge(other)

    def clear(self) -> None:
        """Forget every key."""
        self._clear()

    def commit(self) -> None:
        """Make the keys offered so far last in the store, if there is one. Call it after your own work on them."""
        self._commit()
        if self._remote and self._take_lapse():
            _warn(f"{self._remote[0]}: this client was silent past its lease, so its uncommitted keys may pass twice")

    def close(self) -> None:
        """Commit, and let go of the store and the metrics server."""
        self.__exit__(None)

    def metrics(self) -> str:
        """The stats in Prometheus's text format."""
        return self._describe()[1]

    def serve_metrics(self, address: int | str) -> str:
        """Serve `metrics()` over HTTP until the gate is closed, and return the address. A port alone is on loopback."""
        return self._serve_metrics(str(address)) or ""

    def __contains__(self, key: object) -> bool:
        return not self.peek(key)

    def __enter__(self) -> Self:
        """Inside the block, new keys last only once they are committed, in Redis as in a file."""
        if self._remote:
            self._defer_commits()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """After an exception nothing is committed, since the work on those keys may not have been done."""
        try:
            if error is None:
                self.commit()
        finally:
            self._release()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._remote:
            if "worker" in self._remote[2]:
                raise StateError("a worker's name is for one process; open the gate there, under a name of its own")
            return _restore, (type(self), self._remote[2] | {"must_exist": True})
        return _restore, (type(self), {"bytes": self._to_bytes(), "clock": self._clock})

    def __repr__(self) -> str:
        if self._remote:
            return f"<{type(self).__name__} {self._remote[0]}>"
        stats = self.stats
        return f"<{type(self).__name__}: {stats.kept:,} kept, {stats.dropped:,} dropped, {stats.bytes:,} bytes>"


class _Storable(Gate):
    """Options:

    - `on_full`: past the capacity, `"grow"` (the default), `"rotate"` to forget the oldest keys, or `"error"`.
    - `normalize`: `True` to ignore case and spacing, or `"url"`.
    - `window`, `resolution`: forget a key after this long, and at most that much later. Seconds, `"2m"` or a timedelta.
    - `refresh`: every sighting of a key starts its window again.
    - `event_time`: keys come with their times (`at=`). `clock`: a function that gives seconds, for the machine's.
    - `store`: a file that keeps the gate. Its settings are adopted, and only what you `commit` is written.
      Or a Redis URL, with a `name`, to share the gate. `layout` is `"direct"` or `"log"`, `must_exist` forbids creating
      it. In a `with` block, or with a `worker` name or a `lease`, new keys are only pending until you `commit`.
    """

    __slots__ = ()

    def __del__(self) -> None:
        if self._release():
            warnings.warn("a stored gate was dropped with keys that were not committed", RuntimeWarning, stacklevel=1)


class BloomGate(_Storable):
    """A gate on a Bloom filter: about 10 bits a key at 1%, and that share of new keys is called seen.

    `capacity` is a number of keys (a million by default; with a window, in each window) or a size such as `"64MB"`.
    """

    __slots__ = ()
    __doc__ = f"{__doc__}\n{_Storable.__doc__}"

    def __new__(
        cls, capacity: int | str | None = None, error_rate: float | None = None, **options: Unpack[GateOptions]
    ) -> Self:
        return _opened(cls, _checked(options) | {"exact": False, "capacity": capacity, "error_rate": error_rate})


class ExactSetGate(_Storable):
    """A gate on a set of 128-bit fingerprints: never wrong, at 26 to 36 bytes a key.

    It needs a `capacity` only to rotate or stop there.
    """

    __slots__ = ()
    __doc__ = f"{__doc__}\n{_Storable.__doc__}"

    def __new__(cls, capacity: int | None = None, **options: Unpack[GateOptions]) -> Self:
        return _opened(cls, _checked(options) | {"exact": True, "capacity": capacity})


class NullGate(Gate):
    """Calls everything new: the baseline to compare a real gate with."""

    __slots__ = ()

    def __new__(cls) -> Self:
        return super().__new__(cls, {})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class ConfirmedGate:
    """A gate whose "seen" is checked against your own store, so that no new key is lost.

    `confirm(key)` says whether you really have the key. Store each new key before its next copy is offered; from
    several threads, let `confirm` and the storing share a lock. `gate` must know every key that is already stored.
    """

    def __init__(self, gate: Gate, confirm: Callable[[Any], object]) -> None:
        self.gate = gate
        self._confirm = confirm
        self._lock = threading.Lock()
        self._false_positives = 0

    def _settle(self, keys: Any, at: Any, within: Span | None, offering: bool) -> Any:
        rows = _data.wrap(keys)
        items = rows.to_list()
        hashed = self.gate._keys(items, {})
        if offering:
            verdicts = self.gate._offer_keys(hashed, None if at is None else _data.wrap(at).to_list())
        else:
            verdicts = self.gate._peek_keys(hashed, {"within": within})
        mask, mistakes = hashed.settle(verdicts, lambda position: self._confirm(items[position]), offering)
        with self._lock:
            self._false_positives += mistakes * offering
        return rows.mask(mask)

    def offer(self, key: object, /, at: object = None) -> bool:
        """Say whether `key` is new, and remember it."""
        return bool(self._settle([key], None if at is None else [at], None, offering=True)[0])

    def peek(self, key: object, *, within: Span | None = None) -> bool:
        """What `offer` would answer, without remembering."""
        return bool(self._settle([key], None, within, offering=False)[0])

    def offer_many(self, keys: Any, at: Any = None) -> Any:
        """Offer `keys` in order. A repeat within the batch is dropped without asking."""
        return self._settle(keys, at, None, offering=True)

    def peek_many(self, keys: Any, *, within: Span | None = None) -> Any:
        """Peek at each of `keys`."""
        return self._settle(keys, None, within, offering=False)

    def filter_new(self, rows: Iterable[T], key: Selector = None, at: Selector = None) -> Iterator[T]:
        """Yield the new ones among `rows`; see `Gate.filter_new`."""
        return Gate.filter_new(self, rows, key, at)  # type: ignore[arg-type]

    @property
    def stats(self) -> Stats:
        """The inner gate's, with its mistakes counted as `false_positives` and as kept."""
        stats, mistakes = self.gate.stats, self._false_positives
        corrected = {"kept": stats.kept + mistakes, "dropped": stats.dropped - mistakes, "false_positives": mistakes}
        return Stats(stats.to_dict() | corrected)

    @property
    def filter(self) -> FilterStats:
        """The figures of the inner gate's filter."""
        return self.gate.filter

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.gate, self._confirm), {"_false_positives": self._false_positives}

    def __repr__(self) -> str:
        return f"<ConfirmedGate around {self.gate!r}>"


def _restore(kind: type[Gate], options: dict[str, Any]) -> Gate:
    return _native.Gate.__new__(kind, options)


def load(path: PathLike, *, clock: Callable[[], float] | None = None) -> Gate:
    """A copy in memory of the gate that `save`, `store=` or the command's `--state` wrote."""
    if _is_url(path):
        raise OptionError("load reads a file; open a gate in Redis with store= and name=")
    found = _restore(Gate, {"load": path})
    kind = ExactSetGate if found.stats.fill_ratio is None else BloomGate
    return _restore(kind, {"adopt": found, "clock": clock})


def accept_loss(store: str, name: str) -> None:
    """Keep the gate `name` in the Redis at the URL `store` after it has lost writes. The lost keys pass once more."""
    _native.Gate._accept_loss(store, name)


def delete(store: str, name: str) -> None:
    """Remove the gate `name` from the Redis at the URL `store`, even one that is partly lost."""
    _native.delete_gate(store, name)


def shard(key: object, shards: int, *, normalize: bool | Literal["url"] = False) -> int:
    """Which of `shards` workers should get `key`: the same on every machine and in every release."""
    if shards < 1:
        raise OptionError("there must be at least one shard")
    return _native.Keys([key], {"normalize": normalize}).shards(shards)[0]
