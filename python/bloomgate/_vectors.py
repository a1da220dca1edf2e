"""Gives datasets their embeddings: a column, a file, an array, or what a model makes of their text."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from .errors import DataError, OptionError


def columns(vectors: Any) -> list[str]:
    """The fields that must be read for these vectors."""
    given = vectors.values() if isinstance(vectors, Mapping) else [vectors]
    return [name for name in given if isinstance(name, str) and not name.lower().endswith(".npy")]


def _with(data: _native.Data, vectors: Any) -> _native.Data:
    if isinstance(vectors, str | os.PathLike):
        return data.with_vectors(os.fspath(vectors))
    import numpy

    try:
        vectors = list(vectors) if str(getattr(vectors, "dtype", "")) == "object" else vectors
        matrix = numpy.asarray(vectors.cpu() if hasattr(vectors, "cpu") else vectors, dtype="<f4")
    except (TypeError, ValueError) as error:
        raise DataError(f"vectors are rows of numbers, all of one length: {error}") from None
    if matrix.ndim != 2 and matrix.size:
        raise DataError(f"vectors are an array of two dimensions, and this has the shape {matrix.shape}")
    return data.with_matrix(matrix.tobytes(), matrix.shape[-1])


def _embedded(data: _native.Data, embed: Any, options: dict[str, Any]) -> _native.Data:
    import numpy

    if not options["fields"] and len(names := data.columns()) > 1:
        raise OptionError(f"embed needs fields to say which of {names} is the text")
    texts = data.texts(options)
    made = getattr(embed, "encode", embed)(texts) if texts else []
    made = made.cpu() if hasattr(made, "cpu") else made
    if len(made) == len(texts) and not all(map(str.strip, texts)):
        # A model gives all blank texts one vector, and they must match nothing.
        made = [vector if text.strip() else numpy.zeros(len(vector)) for text, vector in zip(texts, made, strict=True)]
    return _with(data, made)


def attach(datasets: Sequence[tuple[str, _native.Data]], options: dict[str, Any]) -> list[tuple[str, _native.Data]]:
    """Takes `vectors` and `embed` from `options`, and notes there whether to search them."""
    vectors, embed = options.pop("vectors", None), options.pop("embed", None)
    options["semantic"] = vectors is not None or embed is not None
    if vectors is not None and embed is not None:
        raise OptionError("pass vectors or embed, not both")
    if embed is not None:
        if isinstance(embed, str) or not callable(getattr(embed, "encode", embed)):
            raise OptionError("embed is a function of a list of texts, or a model with `encode`")
        return [(name, _embedded(data, embed, options)) for name, data in datasets]
    if vectors is None:
        return list(datasets)
    names = [name for name, _ in datasets]
    if not isinstance(vectors, Mapping) and (len(names) == 1 or columns(vectors)):
        vectors = dict.fromkeys(names, vectors)
    if not isinstance(vectors, Mapping) or set(vectors) != set(names):
        raise OptionError(f"vectors is a field's name, or a dict with an array or a file for each of {names}")
    return [(name, _with(data, vectors[name])) for name, data in datasets]
