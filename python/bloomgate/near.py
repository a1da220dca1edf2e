"""A gate for texts that are nearly the same."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from . import _data
from .errors import OptionError
from .gates import _getter, _is_url, _opened, _Storable, _times

if TYPE_CHECKING:
    from typing import Self

    from .gates import PathLike, Span


class NearGate(_Storable):
    """Says whether a text is new: below `threshold` (0.8) in Jaccard similarity to every text that it has kept.

    `shingle` is `"word:5"` for documents or `"char:5"` for short texts, and is needed unless `store` has it. The gate
    holds 8 bytes for each shingle of each kept text, so only a `window` bounds its memory. `event_time`, `clock` and
    `store` (a file) are as for the other gates.
    """

    def __new__(
        cls,
        threshold: float | None = None,
        shingle: str | None = None,
        *,
        window: Span | None = None,
        event_time: bool | None = None,
        clock: Callable[[], float] | None = None,
        store: PathLike | None = None,
    ) -> Self:
        if _is_url(store):
            raise OptionError("a near gate's store is a file; it cannot be shared through Redis")
        timing = {"window": window, "event_time": event_time, "clock": clock}
        return _opened(cls, timing | {"near": True, "threshold": threshold, "shingle": shingle, "store": store})

    def _text(self, row: object) -> object:
        """The text of a row. A gate that the command made of some fields takes the same fields from a mapping."""
        if isinstance(row, Mapping) and self._fields:
            return _getter(self._fields)(row)
        return row

    def _texts(self, rows: _data.Rows) -> list[Any]:
        if not self._fields:
            return rows.to_list()
        return [self._text(row) for row in rows.to_list()]

    def offer(self, text: object, /, at: object = None) -> bool:
        """Say whether `text` is new, and if so remember it. Blank texts are always new."""
        return super().offer(self._text(text), at)

    def peek(self, text: object, *, within: Span | None = None) -> bool:
        """What `offer` would answer, without remembering. `within` looks back less far than the window."""
        return super().peek(self._text(text), within=within)

    def offer_many(self, texts: Any, at: Any = None) -> Any:
        """Offer a list or a column, in order. Returns a boolean mask of the same kind."""
        rows = _data.wrap(texts)
        return rows.mask(self._offer_many(self._texts(rows), _times(at)))

    def peek_many(self, texts: Any, *, within: Span | None = None) -> Any:
        """Peek at each of `texts`. Returns a boolean mask of the same kind."""
        rows = _data.wrap(texts)
        return rows.mask(self._peek_many(self._texts(rows), {"within": within}))
