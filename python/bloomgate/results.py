"""What gates and jobs report. `to_dict()` gives what the command prints with `--json`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, overload

from . import _native
from ._record import Record

Limit = int | str
"""A number of rows, or a share of them such as `"0.5%"`."""


class Stats(Record):
    """What a gate has done and what it holds."""

    offered: int
    kept: int
    dropped: int
    keys: int
    capacity: int | None
    bytes: int
    fill_ratio: float | None
    error_rate: float
    growths: int
    rotations: int
    late: int
    stray: int
    false_positives: int | None


class FilterStats(Record):
    """A gate's Bloom filter. `error_rate` is the chance, right now, that a new key is called seen."""

    capacity: int | None
    bytes: int
    estimated_count: int
    fill_ratio: float
    error_rate: float


class Excerpt(Record):
    """A row, as an example."""

    file: str
    row: int
    line: int | None
    value: str


class Repeated(Excerpt):
    """A value that occurs more than once, and its first row."""

    count: int


class Sizing(Record):
    """A Bloom filter that would hold the distinct keys."""

    error_rate: float
    headroom: float
    capacity: int
    bits: int
    hashes: int
    bytes: int
    gate_bytes: int


class Result(Record):
    """The result of a job. Its `repr` is the command's summary."""

    bad_rows: int
    blank_rows: int
    notes: list[str]

    def _check(self, limit: Limit, found: int, total: int, what: str) -> None:
        __tracebackhide__ = True
        if _native.exceeds(str(limit), found, total):
            raise AssertionError(f"{found:,} of {total:,} rows {what}, where {limit} are allowed\n\n{self!r}")


class InspectResult(Result):
    """What is in a dataset."""

    _parts: ClassVar[dict[str, type[Record]]] = {"top": Repeated, "sizing": Sizing}
    rows: int
    distinct: int
    duplicates: int
    duplicates_normalized: int
    no_key: int
    average_length: float
    top: list[Repeated]
    sizing: list[Sizing]

    def assert_clean(self, allow: Limit = 0) -> None:
        """Fail a test if there are more than `allow` duplicates."""
        __tracebackhide__ = True
        self._check(allow, self.duplicates, self.rows, "are duplicates")


class Dropped(Record):
    """A dropped row and the row that it matched. Rows are counted from 0 in their file or frame."""

    file: str
    row: int
    line: int | None
    match_file: str
    match_row: int
    reason: str
    similarity: float


class DroppedRows(Sequence[Dropped]):
    """The evidence for each dropped row, made as it is asked for."""

    def __init__(self, rows: _native.DroppedRows) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, position: int) -> Dropped: ...
    @overload
    def __getitem__(self, position: slice) -> list[Dropped]: ...
    def __getitem__(self, position: int | slice) -> Dropped | list[Dropped]:
        if isinstance(position, slice):
            return [self[at] for at in range(len(self))[position]]
        (file, row), line, (match_file, match_row), reason = self._rows.get(range(len(self))[position])
        place = {"file": file, "row": row, "line": line, "match_file": match_file, "match_row": match_row}
        return Dropped(place | {"reason": reason, "similarity": 1.0})

    def __repr__(self) -> str:
        return f"<{len(self):,} dropped rows>"


class LabelConflict(Record):
    """Two rows with the same text and different labels."""

    _parts: ClassVar[dict[str, type[Record]]] = {"first": Excerpt, "other": Excerpt}
    first: Excerpt
    other: Excerpt


class PrepResult(Result):
    """A dataset without its duplicates."""

    _parts: ClassVar[dict[str, type[Record]]] = {"examples": Excerpt, "label_conflict_examples": LabelConflict}
    rows: int
    kept: int
    dropped: DroppedRows
    """The evidence for each dropped row; `len(result.dropped)` counts them."""
    dropped_against: int
    no_key: int
    label_conflicts: int | None
    label_conflict_examples: list[LabelConflict]
    examples: list[Excerpt]
    written: list[str]
    _make_data: Callable[[], Any]
    _make_mask: Callable[[], Any]

    @cached_property
    def data(self) -> Any:
        """The kept rows, as the type that went in. For files, the path of the clean ones; None in a dry run."""
        return self._make_data()

    @cached_property
    def mask(self) -> Any:
        """For each row, whether it is kept."""
        return self._make_mask()

    def assert_clean(self, allow: Limit = 0) -> None:
        """Fail a test if more than `allow` rows were dropped."""
        __tracebackhide__ = True
        self._check(allow, len(self.dropped), self.rows, "were dropped")


class Overlap(Record):
    """How much of a split is in another."""

    rows: int
    distinct: int
    share: float


class Leak(Record):
    """A leaked row and its match."""

    _parts: ClassVar[dict[str, type[Record]]] = {"target": Excerpt, "source": Excerpt}
    target: Excerpt
    source: Excerpt
    reason: str


class Pair(Record):
    """What the later split, `target`, shares with the earlier one, `source`."""

    _parts: ClassVar[dict[str, type[Record]]] = {
        "exact": Overlap,
        "normalized": Overlap,
        "group": Overlap,
        "examples": Leak,
        "group_examples": Leak,
    }
    source: str
    target: str
    target_rows: int
    exact: Overlap
    normalized: Overlap
    group: Overlap | None
    label_conflicts: int | None
    examples: list[Leak]
    group_examples: list[Leak]


class LeakageResult(Result):
    """The rows that splits share."""

    _parts: ClassVar[dict[str, type[Record]]] = {"pairs": Pair}
    pairs: list[Pair]
    fields: list[str]

    def assert_clean(self, allow: Limit = 0) -> None:
        """Fail a test if more than `allow` rows of a split are in an earlier one, by text or by group."""
        __tracebackhide__ = True
        for pair in self.pairs:
            rows = max(pair.normalized.rows, pair.group.rows if pair.group else 0)
            self._check(allow, rows, pair.target_rows, f"of {pair.target} leak from {pair.source}")


class DatasetPrint(Record):
    """One dataset's digests. Data in memory has no `digest` of its bytes."""

    name: str
    digest: str | None
    rows: int | None
    rows_digest: str | None
    saved: bool


class Relation(Record):
    """How dataset `a` relates to dataset `b`."""

    a: str
    b: str
    verdict: str
    a_in_b: float | None
    b_in_a: float | None
    error: float
    normalized: bool
    renamed: bool


class FingerprintResult(Result):
    """Digests, and how each dataset relates to each later one."""

    _parts: ClassVar[dict[str, type[Record]]] = {"datasets": DatasetPrint, "pairs": Relation}
    datasets: list[DatasetPrint]
    pairs: list[Relation]

    def assert_clean(self) -> None:
        """Fail a test unless every pair is known to be unrelated."""
        __tracebackhide__ = True
        if any(pair.verdict != "unrelated" for pair in self.pairs):
            raise AssertionError(f"some datasets are not unrelated\n\n{self!r}")
