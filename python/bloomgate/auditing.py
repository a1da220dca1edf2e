"""Every check on a dataset's splits, in one report."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, ClassVar

from . import _native
from ._inputs import named_splits, open_benchmarks, open_data
from ._options import Fields, PathLike, own_options, take_common_options
from ._record import Record
from ._vectors import Embeddings
from .results import ContaminationResult, DatasetPrint, LeakageResult, Limit, Result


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
        page = escape(self.to_html())
        return f'<iframe title="Dataset audit" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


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
    options = own_options(locals(), apart=["splits", "vectors", "embed", "benchmark", "predictions", "named"])
    shared = take_common_options(named)
    embeddings = Embeddings(vectors, embed)
    options["semantic"] = embeddings.are_given
    options["benchmark_fields"] = _native.field_names(benchmark_fields, "benchmark_fields")

    datasets = []
    if isinstance(splits, str | os.PathLike):
        datasets = _native.find_splits(splits, shared)
        splits = None
    for name, data in named_splits(splits, named).items():
        # Every column is handed over, since a fingerprint is of whole rows.
        datasets.append((name, open_data(name, data, shared).native))
    benchmarks = []
    if benchmark is not None:
        benchmarks = open_benchmarks(benchmark, shared, options["benchmark_fields"])
    predicted = None
    if predictions is not None:
        predicted = open_data("predictions", predictions, {"encoding": shared.get("encoding")}).native
    datasets = embeddings.attach(datasets, options["fields"], shared)
    audited = _native.audit(datasets, benchmarks, predicted, options, shared)

    result = AuditResult.from_json(*audited.report())
    result._audit = audited
    return result
