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


class SimilarPair(Record):
    """A row, and the row that it is like."""

    _parts: ClassVar[dict[str, type[Record]]] = {"target": Excerpt, "source": Excerpt}
    target: Excerpt
    source: Excerpt
    similarity: float


class NearLevel(Record):
    """What one threshold would drop, and the least alike of those rows."""

    _parts: ClassVar[dict[str, type[Record]]] = {"borderline": SimilarPair}
    threshold: float
    dropped: int
    borderline: list[SimilarPair]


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
    """The result of a job. The `repr` is the command's summary."""

    bad_rows: int
    blank_rows: int
    notes: list[str]
    near: dict[str, Any] | None = None
    """With `near`: the `threshold`, the `shingle` and the `miss_chance`."""
    semantic: dict[str, Any] | None = None
    """With vectors: the `cosine` and the `recall`."""

    def _check(self, limit: Limit, kind: str, part: Record, what: str) -> None:
        """Fails if the library says that `part`, which is this report or a part of it, goes over `limit`."""
        __tracebackhide__ = True
        import json

        if excess := _native.excess(json.dumps({kind: part._values}), str(limit)):
            found, total = excess
            raise AssertionError(f"{found:,} of {total:,} rows {what}, where {limit} are allowed\n\n{self!r}")


class InspectResult(Result):
    """What is in a dataset."""

    _parts: ClassVar[dict[str, type[Record]]] = {"top": Repeated, "sizing": Sizing, "thresholds": NearLevel}
    rows: int
    distinct: int
    duplicates: int
    duplicates_normalized: int
    duplicates_near: int | None = None
    thresholds: Sequence[NearLevel] = ()
    no_key: int
    average_length: float
    top: list[Repeated]
    sizing: list[Sizing]

    def assert_clean(self, allow: Limit = 0) -> None:
        """Fail a test if there are more than `allow` duplicates."""
        __tracebackhide__ = True
        self._check(allow, "inspect", self, "are duplicates")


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
        # A range counts a negative position from the end, and raises IndexError.
        return Dropped(self._rows.get(range(len(self))[position]))

    def __repr__(self) -> str:
        return f"<{len(self):,} dropped rows>"


class LabelConflict(Record):
    """Two rows with the same text and different labels."""

    _parts: ClassVar[dict[str, type[Record]]] = {"first": Excerpt, "other": Excerpt}
    first: Excerpt
    other: Excerpt


class Cleaned(Result):
    """The result of a job that drops rows."""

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


class PrepResult(Cleaned):
    """A dataset without its duplicates."""

    _parts: ClassVar[dict[str, type[Record]]] = {
        "examples": Excerpt,
        "label_conflict_examples": LabelConflict,
        "similar_examples": SimilarPair,
    }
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
    similar_examples: Sequence[SimilarPair] = ()
    warning: str | None = None

    def assert_clean(self, allow: Limit = 0) -> None:
        """Fail a test if more than `allow` rows were dropped."""
        __tracebackhide__ = True
        self._check(allow, "prep", self, "were dropped")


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
        "near": Overlap,
        "semantic": Overlap,
        "similar_examples": SimilarPair,
        "group": Overlap,
        "examples": Leak,
        "group_examples": Leak,
    }
    source: str
    target: str
    target_rows: int
    exact: Overlap
    normalized: Overlap
    near: Overlap | None = None
    semantic: Overlap | None = None
    similar_examples: Sequence[SimilarPair] = ()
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
        """Fail a test if more than `allow` rows of a split are in an earlier one, at any level or by group."""
        __tracebackhide__ = True
        for pair in self.pairs:
            self._check(allow, "pair", pair, f"of {pair.target} leak from {pair.source}")


class ContaminatedItem(Excerpt):
    """A benchmark item, the share of its words that the corpus covers, and where it first appears."""

    _parts: ClassVar[dict[str, type[Record]]] = {"first_document": Excerpt}
    coverage: float
    documents: int
    first_document: Excerpt
    word: int


class BenchmarkResult(Record):
    """What was found of one benchmark. Items that are `too_short` are unchecked, not clean."""

    _parts: ClassVar[dict[str, type[Record]]] = {"matches": ContaminatedItem}
    name: str
    items: int
    contaminated: int
    too_short: int
    share: float
    matches: list[ContaminatedItem]


class ContaminationResult(Cleaned):
    """Benchmark items inside a corpus. For a corpus in memory, `data` and `mask` give its clean documents."""

    _parts: ClassVar[dict[str, type[Record]]] = {"benchmarks": BenchmarkResult}
    benchmarks: list[BenchmarkResult]
    rows: int
    contaminated_rows: int
    written: list[str]

    def assert_clean(self, allow: Limit = 0) -> None:
        """Fail a test if more than `allow` items of a benchmark are in the corpus."""
        __tracebackhide__ = True
        for benchmark in self.benchmarks:
            self._check(allow, "benchmark", benchmark, f"of {benchmark.name} are in the corpus")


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
