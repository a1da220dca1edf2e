"""A gate for texts that are nearly the same."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _data, _native
from .errors import OptionError
from .gates import Gate, Selector, T, _getter, _is_url
from .results import Stats

if TYPE_CHECKING:
    from typing import Self

    from .gates import PathLike, Span


class NearGate:
    """Says whether a text is new: below `threshold` (0.8) in Jaccard similarity to every text that it has kept.

    `shingle` is `"word:5"` for documents or `"char:5"` for short texts, and is needed unless `store` has it. The gate
    holds 8 bytes for each shingle of each kept text, so only a `window` bounds its memory. `event_time`, `clock` and
    `store` (a file) are as for the other gates.
    """

    def __init__(
        self,
        threshold: float | None = None,
        shingle: str | None = None,
        *,
        window: Span | None = None,
        event_time: bool | None = None,
        clock: Callable[[], float] | None = None,
        store: PathLike | None = None,
    ) -> None:
        if _is_url(store):
            raise OptionError("a near gate's store is a file; it cannot be shared through Redis")
        timing = {"window": window, "event_time": event_time, "clock": clock}
        self._gate = _native.NearGate(timing | {"threshold": threshold, "shingle": shingle, "store": store})

    def _texts(self, rows: list[Any]) -> list[Any]:
        """A gate that the command made of some fields takes the same ones from a row."""
        fields = self._gate.fields
        return [_getter(fields)(row) if isinstance(row, Mapping) else row for row in rows] if fields else rows

    def offer(self, text: object, /, at: object = None) -> bool:
        """Say whether `text` is new, and if so remember it. Blank texts are always new."""
        return self._gate.offer(self._texts([text]), None if at is None else [at]).to_list()[0]

    def peek(self, text: object) -> bool:
        """What `offer` would answer, without remembering."""
        return self._gate.peek(self._texts([text])).to_list()[0]

    def offer_many(self, texts: Any, at: Any = None) -> Any:
        """Offer a list or a column, in order. Returns a boolean mask of the same kind."""
        rows = _data.wrap(texts)
        return rows.mask(
            self._gate.offer(self._texts(rows.to_list()), None if at is None else _data.wrap(at).to_list())
        )

    def peek_many(self, texts: Any) -> Any:
        """Peek at each of `texts`."""
        rows = _data.wrap(texts)
        return rows.mask(self._gate.peek(self._texts(rows.to_list())))

    def filter_new(self, rows: Iterable[T], key: Selector = None, at: Selector = None) -> Iterator[T]:
        """Yield the new ones among `rows`; see `Gate.filter_new`."""
        return Gate.filter_new(self, rows, key, at)  # type: ignore[arg-type]

    @property
    def stats(self) -> Stats:
        """Counts and measures."""
        return Stats.from_json(self._gate.stats())

    def clear(self) -> None:
        """Forget every text."""
        self._gate.clear()

    def commit(self) -> None:
        """Make the texts offered so far last in the store, if there is one."""
        self._gate.commit()

    def close(self) -> None:
        """Commit, and let go of the store."""
        self.__exit__(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.commit()
        finally:
            self._gate.release()

    def __getstate__(self) -> dict[str, Any]:
        return {"bytes": self._gate.to_bytes(), "clock": self._gate.clock}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._gate = _native.NearGate(state)

    def __del__(self) -> None:
        if hasattr(self, "_gate") and self._gate.release():
            warnings.warn("a stored gate was dropped with texts that were not committed", RuntimeWarning, stacklevel=1)

    def __repr__(self) -> str:
        stats = self.stats
        return f"<NearGate: {stats.kept:,} kept, {stats.dropped:,} dropped, {stats.bytes:,} bytes>"
