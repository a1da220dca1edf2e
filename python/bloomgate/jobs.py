"""Checks on datasets.

Data is a path, a glob, a folder or a list of `Path`s; a list of strings or dicts; a NumPy array; a pandas or Polars
frame or series; pyarrow data; or a Hugging Face `Dataset`. Every job also takes:

- `threads`, `memory` (such as `"2GB"`) and `progress`;
- for files, the command's overrides: `files`, `format`, `delimiter`, `quoting`, `encoding`, `sheet`, `no_header` and
  `skip_bad_rows`.

Jobs release the GIL, and stop on Ctrl-C.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _data, _native, _vectors
from ._options import _benchmarks, _named_splits, _open, _options
from .errors import OptionError
from .results import ContaminationResult, DroppedRows, FingerprintResult, InspectResult, LeakageResult, PrepResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._options import Fields, Normalize, Options, PathLike


def prep(
    data: Any,
    fields: Fields = None,
    *,
    normalize: Normalize = False,
    near: bool | float | None = None,
    shingle: str | None = None,
    vectors: Any = None,
    embed: Any = None,
    cosine: float | None = None,
    partitioned: bool = False,
    keep: str = "first",
    against: Any = None,
    label: str | None = None,
    write: PathLike | None = None,
    dry_run: bool = False,
    mark: bool = False,
    dropped: PathLike | None = None,
    **common: Unpack[Options],
) -> PrepResult:
    """Drop the duplicate rows, and with `against`, the rows that are in that data.

    `fields` are names, dotted paths or positions from 1; the default is the whole row. `keep` is `"first"`, `"last"`,
    `"max:FIELD"` or `"min:FIELD"`. `label` counts the texts that have more than one value in that field.

    `near` (True, or a Jaccard similarity) drops near-duplicates, on `shingle`s such as `"word:5"`. `vectors` (a field, a
    `.npy` file or an array; with `against`, a dict for `data` and `against`) or `embed` (a function of a list of texts,
    or a model with `encode`) drops rows at `cosine` or above. `partitioned` trades some recall for speed.

    Files are written to `write`, or as `NAME.clean.EXT` beside them, unless `dry_run` is set. Data in memory is
    written only if you pass `write`. `mark` writes every row with a column `is_duplicate`, and `dropped` names a file
    for the evidence.
    """
    write = None if dry_run else write
    options = _options(common, fields, normalize=normalize, keep=keep, label=label, mark=mark, dropped=dropped)
    options |= {"near": near, "shingle": shingle, "cosine": cosine, "partitioned": partitioned}
    options |= {"vectors": vectors, "embed": embed}
    needed = {**options, "fields": []} if write else options
    native, rows = _open("data", data, needed, label, str(keep).partition(":")[2], *_vectors.columns(vectors))
    if mark and rows and not write:
        raise OptionError("mark is for written files; in memory, use result.mask")
    if rows:
        rows.freeze()
    datasets = [("data", native)]
    if against is not None:
        datasets.append(("against", _open("against", against, options, *_vectors.columns(vectors))[0]))
    attached = dict(_vectors.attach(datasets, options))
    native, reference = attached["data"], attached.get("against")
    report, evidence = _native.prep(
        native, options | {"against": reference, "write": write, "beside": not (rows or dry_run)}
    )

    result = PrepResult.from_json(*report)
    result.dropped = DroppedRows(evidence)
    if rows:
        result._make_mask = lambda: rows.mask(evidence.mask())
        result._make_data = lambda: rows.keep(evidence.mask())
    else:
        result._make_mask = lambda: evidence.mask().to_list()
        result._make_data = lambda: _clean_paths(data, write, result.written)
    return result


def _clean_paths(data: Any, write: PathLike | None, written: list[str]) -> Any:
    from pathlib import Path

    if not written:
        return None
    kind = str if isinstance(data, str) else Path
    if write is not None or (len(written) == 1 and not isinstance(data, list | tuple)):
        return kind(write or written[0])
    return [Path(name) for name in written]


def inspect(
    data: Any,
    fields: Fields = None,
    *,
    normalize: Normalize = False,
    near: bool | float | None = None,
    shingle: str | None = None,
    top: int | None = None,
    error_rates: Sequence[float] = (),
    headrooms: Sequence[float] = (),
    **common: Unpack[Options],
) -> InspectResult:
    """Count the duplicates, show the `top` (10) repeated values, and size Bloom filters for the distinct ones.

    `near` adds how many rows would go at several thresholds, with borderline pairs.
    """
    options = _options(common, fields, normalize=normalize, top=top, error_rates=error_rates, headrooms=headrooms)
    options |= {"near": near, "shingle": shingle}
    return InspectResult.from_json(*_native.inspect(_open("data", data, options)[0], options))


def leakage(
    splits: Mapping[str, Any] | None = None,
    /,
    *,
    fields: Fields = None,
    normalize: Normalize = True,
    near: bool | float | None = None,
    shingle: str | None = None,
    vectors: Any = None,
    embed: Any = None,
    cosine: float | None = None,
    partitioned: bool = False,
    label: str | None = None,
    group: str | None = None,
    matches: PathLike | None = None,
    **named: Any,
) -> LeakageResult:
    """Check each split against each one before it: `leakage(train=a, test=b)`, or a mapping such as a `DatasetDict`.

    Exact and normalised matches are both counted. With no `fields`, the columns that all splits share are compared,
    less those that look like ids. `group` names a user or patient that must not be on both sides, and `matches` a file
    for the evidence. `near`, `vectors` (a field, or a dict by split) and `embed` add levels, as in `prep`.
    In a test: `leakage(train=a, test=b).assert_clean()`.
    """
    common, given = _named_splits(splits, named)
    options = _options(common, fields, normalize=normalize, label=label, group=group, matches=matches)
    options |= {"near": near, "shingle": shingle, "cosine": cosine, "partitioned": partitioned}
    options |= {"vectors": vectors, "embed": embed}
    opened = [
        (name, _open(name, data, options, label, group, *_vectors.columns(vectors))[0]) for name, data in given.items()
    ]
    return LeakageResult.from_json(*_native.leakage(_vectors.attach(opened, options), options))


def contamination(
    corpus: Any,
    benchmark: Any,
    fields: Fields = None,
    *,
    benchmark_fields: Fields = None,
    ngram: int | None = None,
    min_words: int | None = None,
    matches: PathLike | None = None,
    write: PathLike | None = None,
    write_benchmark: PathLike | Mapping[str, PathLike] | None = None,
    **common: Unpack[Options],
) -> ContaminationResult:
    """Find the items of `benchmark` (data, or a dict of data by name) that share `ngram` (13) words with a document.

    Shorter items must be there whole, and those under `min_words` (5) are counted as too short. `write` takes the clean
    corpus, `write_benchmark` the clean benchmark, and `matches` a line for each item in each document.
    """
    options = _options(common, fields, ngram=ngram, min_words=min_words, matches=matches, write=write)
    native, rows = _open("corpus", corpus, {**options, "fields": []} if write else options)
    if rows:
        rows.freeze()
    options |= _benchmarks(benchmark, benchmark_fields, write_benchmark, common) | {"in_memory": rows is not None}
    report, clean = _native.contamination(native, options)
    result = ContaminationResult.from_json(*report)
    result._make_mask = lambda: rows.mask(clean) if rows else None
    result._make_data = lambda: rows.keep(clean) if rows else write and _clean_paths(corpus, write, result.written)
    return result


def keys(batch: Any, fields: Fields = None, *, normalize: Normalize = False) -> Any:
    """Each row's 16-byte key as a pyarrow array, for an engine that groups rows itself. A blank row's is null."""
    options = _options({}, fields, normalize=normalize)
    native, _ = _open("batch", batch, options)
    return _data.key_column(_native.Keys((native, options["fields"]), options).to_bytes())


def fingerprint(
    *datasets: Any,
    rows: bool = False,
    fields: Fields = None,
    save: PathLike | None = None,
    **common: Unpack[Options],
) -> FingerprintResult:
    """Digest each dataset, and say how they relate. A path may also be a saved fingerprint, or a folder of them.

    `rows` adds a digest that survives shuffling and a change of format. `save` writes a small file, with none of the
    text, that stands in for the one dataset later.
    """
    options = _options(common, fields, rows=rows, save=save)
    candidates = [
        data if isinstance(data, str | os.PathLike) else (f"data {number}", _open(f"data {number}", data, options)[0])
        for number, data in enumerate(datasets, 1)
    ]
    return FingerprintResult.from_json(*_native.fingerprint(candidates, options))
