"""Every check on a dataset's splits, in one report."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from . import _native, _vectors
from ._options import _benchmarks, _named_splits, _open, _options
from ._record import Record
from .results import ContaminationResult, DatasetPrint, LeakageResult, Limit, Result

if TYPE_CHECKING:
    from ._options import Fields, PathLike


class Duplicates(Record):
    """The rows of a split that repeat an earlier one. Each of the first three levels includes the one before."""

    split: str
    rows: int
    exact: int
    normalized: int
    near: int
    semantic: int | None


class AuditResult(Result):
    """A section for each check. A notebook shows it as the page."""

    _parts: ClassVar[dict[str, type[Record]]] = {
        "duplicates": Duplicates,
        "leakage": LeakageResult,
        "contamination": ContaminationResult,
        "fingerprints": DatasetPrint,
    }
    verdict: str
    fields: list[str]
    label: str | None
    duplicates: list[Duplicates]
    leakage: LeakageResult
    label_conflicts: dict[str, Any] | None
    contamination: ContaminationResult | None
    predictions: dict[str, Any] | None
    fingerprints: list[DatasetPrint]
    written: list[dict[str, Any]]
    _audit: _native.Audited

    def to_html(self) -> str:
        """One page that works offline."""
        return self._audit.page()

    def assert_clean(self, allow: Limit = 0) -> None:
        """Fail a test where the command's `--fail-above` would."""
        __tracebackhide__ = True
        if self._audit.exceeds(str(allow)):
            raise AssertionError(f"the audit found more than {allow}\n\n{self!r}")

    def _repr_html_(self) -> str:
        from html import escape

        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe title="Dataset audit" sandbox="allow-scripts" style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'


def audit(
    splits: Mapping[str, Any] | PathLike | None = None,
    /,
    *,
    fields: Fields = None,
    label: str | None = None,
    near: bool | float | None = None,
    shingle: str | None = None,
    vectors: Any = None,
    embed: Any = None,
    cosine: float | None = None,
    partitioned: bool = False,
    benchmark: Any = None,
    benchmark_fields: Fields = None,
    ngram: int | None = None,
    predictions: Any = None,
    prediction_field: str | None = None,
    write: PathLike | None = None,
    html: PathLike | None = None,
    **named: Any,
) -> AuditResult:
    """Audit `audit(train=a, test=b)`, a mapping such as a `DatasetDict`, or a folder. The first split is for training.

    With no `fields`, the likely text and label columns are used. Near-duplicates are always counted; with `near` they
    are also removed by `write` and count for `assert_clean`. `predictions` has one for each test row, in order.
    """
    folder = splits if isinstance(splits, str | os.PathLike) else None
    common, given = _named_splits(None if folder else splits, named)
    options = _options(common, fields, label=label, near=near, shingle=shingle, write=write, html=html, ngram=ngram)
    options |= {"vectors": vectors, "embed": embed, "cosine": cosine, "partitioned": partitioned}
    # A fingerprint is of whole rows.
    whole = {**options, "fields": []}
    opened = _native.find_splits(folder, options) if folder else []
    opened += [(name, _open(name, data, whole)[0]) for name, data in given.items()]
    if benchmark is not None:
        options |= _benchmarks(benchmark, benchmark_fields, None, common)
    if predictions is not None:
        reading = _options({"encoding": common.get("encoding")}, None)
        options["predictions"] = _open("predictions", predictions, reading)[0]
    audited = _native.audit(_vectors.attach(opened, options), options | {"prediction_field": prediction_field})
    result = AuditResult.from_json(*audited.report())
    result._audit = audited
    return result
