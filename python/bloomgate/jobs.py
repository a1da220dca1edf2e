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
from typing import Any, Unpack

from . import _data, _native
from ._inputs import named_splits, open_benchmarks, open_data, wanted_fields
from ._options import Fields, Normalize, Options, PathLike, common_options, own_options, take_common_options
from ._vectors import Embeddings
from .errors import OptionError
from .results import ContaminationResult, DroppedRows, FingerprintResult, InspectResult, LeakageResult, PrepResult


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
    options = own_options(locals(), apart=["data", "against", "vectors", "embed", "dry_run", "common"])
    shared = common_options(common)
    embeddings = Embeddings(vectors, embed)
    options["semantic"] = embeddings.are_given
    if dry_run:
        write = options["write"] = None

    # What is written has every column.
    wanted = [] if write else wanted_fields(options["fields"], _native.prep_fields(options) + embeddings.columns())
    opened = open_data("data", data, shared, wanted)
    rows = opened.rows
    if rows is None:
        options["beside"] = not dry_run
    elif mark and not write:
        raise OptionError("mark is for written files; in memory, use result.mask")
    else:
        rows.freeze()
    datasets = [("data", opened.native)]
    if against is not None:
        wanted = wanted_fields(options["fields"], embeddings.columns())
        datasets.append(("against", open_data("against", against, shared, wanted).native))
    attached = dict(embeddings.attach(datasets, options["fields"], shared))
    report, evidence = _native.prep(attached["data"], attached.get("against"), options, shared)

    result = PrepResult.from_json(*report)
    result.dropped = DroppedRows(evidence)
    if rows is None:
        result._make_mask = lambda: evidence.mask().to_list()
        result._make_data = lambda: _clean_paths(data, write, result.written)
    else:
        result._make_mask = lambda: rows.mask(evidence.mask())
        result._make_data = lambda: rows.keep(evidence.mask())
    return result


def _clean_paths(data: Any, write: PathLike | None, written: list[str]) -> Any:
    """Where the kept rows of the files `data` went: a string for a string, and a list for a list."""
    from pathlib import Path

    if not written:
        return None
    kind = str if isinstance(data, str) else Path
    if write is not None:
        return kind(write)
    if len(written) == 1 and not isinstance(data, list | tuple):
        return kind(written[0])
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
    options = own_options(locals(), apart=["data", "common"])
    shared = common_options(common)
    opened = open_data("data", data, shared, options["fields"])
    return InspectResult.from_json(*_native.inspect(opened.native, options, shared))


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
    options = own_options(locals(), apart=["splits", "vectors", "embed", "named"])
    shared = take_common_options(named)
    given = named_splits(splits, named)
    embeddings = Embeddings(vectors, embed)
    options["semantic"] = embeddings.are_given

    wanted = wanted_fields(options["fields"], _native.leakage_fields(options) + embeddings.columns())
    datasets = [(name, open_data(name, data, shared, wanted).native) for name, data in given.items()]
    datasets = embeddings.attach(datasets, options["fields"], shared)
    return LeakageResult.from_json(*_native.leakage(datasets, options, shared))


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
    options = own_options(locals(), apart=["corpus", "benchmark", "write_benchmark", "common"])
    shared = common_options(common)
    options["benchmark_fields"] = _native.field_names(benchmark_fields, "benchmark_fields")

    # What is written has every column.
    opened = open_data("corpus", corpus, shared, [] if write else options["fields"])
    rows = opened.rows
    if rows is not None:
        rows.freeze()
        options["list_matches"] = True
    benchmarks = open_benchmarks(benchmark, shared, options["benchmark_fields"], write_benchmark)
    report, clean = _native.contamination(opened.native, benchmarks, options, shared)

    result = ContaminationResult.from_json(*report)
    if rows is None:
        result._make_mask = lambda: None
        result._make_data = lambda: _clean_paths(corpus, write, result.written) if write else None
    else:
        result._make_mask = lambda: rows.mask(clean)
        result._make_data = lambda: rows.keep(clean)
    return result


def keys(batch: Any, fields: Fields = None, *, normalize: Normalize = False) -> Any:
    """Each row's 16-byte key as a pyarrow array, for an engine that groups rows itself. A blank row's is null."""
    options = own_options(locals(), apart=["batch"])
    opened = open_data("batch", batch, {}, options["fields"])
    return _data.key_column(_native.Keys((opened.native, options["fields"]), options).to_bytes())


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
    options = own_options(locals(), apart=["datasets", "common"])
    shared = common_options(common)
    candidates: list[PathLike | tuple[str, _native.Data]] = []
    for number, data in enumerate(datasets, 1):
        if isinstance(data, str | os.PathLike):
            candidates.append(data)
        else:
            name = f"data {number}"
            candidates.append((name, open_data(name, data, shared, options["fields"]).native))
    return FingerprintResult.from_json(*_native.fingerprint(candidates, options, shared))
