"""Gates answer "seen this before?". All have one interface, and all may be shared by threads."""

from __future__ import annotations

import os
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
    """The options that were given, as the native gate takes them."""
    if unknown := options.keys() - _OPTIONS:
        raise TypeError(f"a gate has no option {min(unknown)!r}; it has {', '.join(sorted(_OPTIONS))}")
    given = {name: value for name, value in options.items() if value is not None}
    if _is_url(given.get("store")):
        if "name" not in given or "clock" in given:
            raise OptionError("a gate in Redis needs a name, and runs on the server's clock")
        return given | {"redis": str(given["store"]), "store": None}
    if misplaced := given.keys() & _REDIS_OPTIONS:
        raise OptionError(f"{min(misplaced)} is for a gate in Redis, whose store is a URL such as redis://localhost")
    return given


def _warn(message: str) -> None:
    import logging

    logging.getLogger("bloomgate").warning(message)


def _opened(kind: type[G], options: dict[str, Any]) -> G:
    gate = _native.Gate.__new__(kind, options)
    if gate._remote and gate._remote.is_new:
        _warn(f"created the gate {gate._remote.label}")
    return gate


def _field(row: Any, name: str) -> object:
    try:
        return row[name]
    except KeyError:
        raise MissingFieldError(f"a row has no field {name!r}; it has {list(row)}") from None


def _getter(selector: Selector) -> Callable[[Any], object]:
    """The function that takes from a row what `selector` names."""
    if selector is None:
        return lambda row: row
    if callable(selector):
        return selector
    names = [selector] if isinstance(selector, str) else list(selector)
    if len(names) == 1:
        return lambda row: _field(row, names[0])
    return lambda row: [_field(row, name) for name in names]


def _times(at: Any) -> list[Any] | None:
    """The event times of a batch, if it has any."""
    return None if at is None else _data.wrap(at).to_list()


def _new_rows(offer: Callable[[object, object], bool], rows: Iterable[T], key: Selector, at: Selector) -> Iterator[T]:
    if _data.library(rows) in ("pandas", "polars") and hasattr(rows, "columns"):
        raise RowTypeError("iterating a frame gives its columns; use offer_many(frame) for a mask of its rows")
    key_of = _getter(key)
    time_of = _getter(at or (lambda _: None))
    for position, row in enumerate(rows):
        try:
            is_new = offer(key_of(row), time_of(row))
        except (RowTypeError, MissingFieldError) as error:
            raise type(error)(f"position {position}: {str(error).removeprefix('position 0: ')}") from None
        if is_new:
            yield row


class Gate(_native.Gate):
    """The interface of every gate."""

    __slots__ = ()

    def peek(self, key: object, *, within: Span | None = None) -> bool:
        """What `offer` would answer, without remembering. `within` looks back less far than the window."""
        return self._peek(key, None if within is None else {"within": within})

    def offer_many(self, keys: Any, at: Any = None) -> Any:
        """Offer a list, a column or the rows of a frame, in order. Returns a boolean mask of the same kind."""
        rows = _data.wrap(keys)
        return rows.mask(self._offer_many(rows.items(self._fields), _times(at)))

    def peek_many(self, keys: Any, *, within: Span | None = None) -> Any:
        """Peek at each of `keys`. Returns a boolean mask of the same kind."""
        rows = _data.wrap(keys)
        return rows.mask(self._peek_many(rows.items(self._fields), {"within": within}))

    def filter_new(self, rows: Iterable[T], key: Selector = None, at: Selector = None) -> Iterator[T]:
        """Yield the new ones among `rows`, reading no further ahead than the row it yields.

        `key` and `at` (the event time) are a field's name, several names, or a function of the row.
        """
        return _new_rows(self.offer, rows, key, at)

    @property
    def stats(self) -> Stats:
        """Counts and measures. For a filter this reads all of its bits."""
        return Stats.from_json(self._stats())

    @property
    def created(self) -> bool:
        """Whether opening this gate made it in Redis."""
        return bool(self._remote and self._remote.is_new)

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
            label = self._remote.label
            _warn(f"{label}: this client was silent past its lease, so its uncommitted keys may pass twice")

    def close(self) -> None:
        """Commit, and let go of the store and the metrics server."""
        self.__exit__(None)

    def metrics(self) -> str:
        """The stats in Prometheus's text format."""
        return self._metrics()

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
            if "worker" in self._remote.options:
                raise StateError("a worker's name is for one process; open the gate there, under a name of its own")
            return _restore, (type(self), self._remote.options | {"must_exist": True})
        if self._has_file and not self._is_near:
            raise StateError(
                "a gate with a store has one writer, so it cannot be pickled; use bloomgate.load for a copy"
            )
        return _restore, (type(self), {"bytes": self._to_bytes(), "clock": self._clock})

    def __repr__(self) -> str:
        if self._remote:
            return f"<{type(self).__name__} {self._remote.label}>"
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
            items = "texts" if self._is_near else "keys"
            problem = f"a stored gate was dropped with {items} that were not committed"
            warnings.warn(problem, RuntimeWarning, stacklevel=1)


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
        self._confirmer = _native.Confirmer(0)

    def offer(self, key: object, /, at: object = None) -> bool:
        """Say whether `key` is new, and remember it."""
        [is_new] = self.offer_many([key], None if at is None else [at])
        return bool(is_new)

    def peek(self, key: object, *, within: Span | None = None) -> bool:
        """What `offer` would answer, without remembering."""
        [is_new] = self.peek_many([key], within=within)
        return bool(is_new)

    def offer_many(self, keys: Any, at: Any = None) -> Any:
        """Offer `keys` in order. A repeat within the batch is dropped without asking."""
        rows = _data.wrap(keys)
        return rows.mask(self._confirmer.offer(self.gate, self._confirm, rows.to_list(), _times(at)))

    def peek_many(self, keys: Any, *, within: Span | None = None) -> Any:
        """Peek at each of `keys`."""
        rows = _data.wrap(keys)
        return rows.mask(self._confirmer.peek(self.gate, self._confirm, rows.to_list(), {"within": within}))

    def filter_new(self, rows: Iterable[T], key: Selector = None, at: Selector = None) -> Iterator[T]:
        """Yield the new ones among `rows`; see `Gate.filter_new`."""
        return _new_rows(self.offer, rows, key, at)

    @property
    def stats(self) -> Stats:
        """The inner gate's figures, with its mistakes counted as `false_positives` and as kept."""
        return Stats.from_json(self._confirmer.stats(self.gate))

    @property
    def filter(self) -> FilterStats:
        """The figures of the inner gate's filter."""
        return self.gate.filter

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.gate, self._confirm), {"_false_positives": self._confirmer.false_positives}

    def __setstate__(self, state: dict[str, int]) -> None:
        self._confirmer = _native.Confirmer(state["_false_positives"])

    def __repr__(self) -> str:
        return f"<ConfirmedGate around {self.gate!r}>"


def _restore(kind: type[Gate], options: dict[str, Any]) -> Gate:
    return _native.Gate.__new__(kind, options)


def load(path: PathLike, *, clock: Callable[[], float] | None = None) -> Gate:
    """A copy in memory of the gate that `save`, `store=` or the command's `--state` wrote."""
    if _is_url(path):
        raise OptionError("load reads a file; open a gate in Redis with store= and name=")
    found = _restore(Gate, {"load": path})
    return _restore(_class_of(found), {"adopt": found, "clock": clock})


def _class_of(gate: Gate) -> type[Gate]:
    from .near import NearGate

    if gate._is_near:
        return NearGate
    return ExactSetGate if gate.stats.fill_ratio is None else BloomGate


def accept_loss(store: str, name: str) -> None:
    """Keep the gate `name` in the Redis at the URL `store` after it has lost writes. The lost keys pass once more."""
    _native.accept_loss(store, name)


def delete(store: str, name: str) -> None:
    """Remove the gate `name` from the Redis at the URL `store`, even one that is partly lost."""
    _native.delete_gate(store, name)


def shard(key: object, shards: int, *, normalize: bool | Literal["url"] = False) -> int:
    """Which of `shards` workers should get `key`: the same on every machine and in every release."""
    if shards < 1:
        raise OptionError("there must be at least one shard")
    [number] = _native.Keys([key], {"normalize": normalize}).shards(shards)
    return number
