"""Gives datasets their embeddings: a column, a file, an array, or what a model makes of their text."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from .errors import DataError, OptionError

Datasets = list[tuple[str, _native.Data]]
"""Datasets with their names, in order."""


class Embeddings:
    """Where the embeddings come from, as a job's `vectors` and `embed` say."""

    def __init__(self, vectors: Any, embed: Any) -> None:
        if vectors is not None and embed is not None:
            raise OptionError("pass vectors or embed, not both")
        if embed is not None and (isinstance(embed, str) or not callable(getattr(embed, "encode", embed))):
            raise OptionError("embed is a function of a list of texts, or a model with `encode`")
        self.vectors = vectors
        self.embed = embed
        self.are_given = vectors is not None or embed is not None

    def columns(self) -> list[str]:
        """The fields that hold vectors."""
        sources = self.vectors.values() if isinstance(self.vectors, Mapping) else [self.vectors]
        return [name for name in sources if isinstance(name, str) and not name.lower().endswith(".npy")]

    def attach(self, datasets: Datasets, fields: Sequence[str], common: dict[str, Any]) -> Datasets:
        """The datasets with their embeddings, if there are any. A model embeds the text of `fields`."""
        if self.embed is not None:
            return [(name, _embedded(data, self.embed, fields, common)) for name, data in datasets]
        if self.vectors is not None:
            vectors = self._vectors_by_name([name for name, _ in datasets])
            return [(name, _with_vectors(data, vectors[name])) for name, data in datasets]
        return datasets

    def _vectors_by_name(self, names: list[str]) -> Mapping[str, Any]:
        if isinstance(self.vectors, Mapping):
            if set(self.vectors) == set(names):
                return self.vectors
        elif len(names) == 1 or self.columns():
            return dict.fromkeys(names, self.vectors)
        raise OptionError(f"vectors is a field's name, or a dict with an array or a file for each of {names}")


def _on_cpu(vectors: Any) -> Any:
    """A tensor may lie on a GPU."""
    return vectors.cpu() if hasattr(vectors, "cpu") else vectors


def _with_vectors(data: _native.Data, vectors: Any) -> _native.Data:
    if isinstance(vectors, str | os.PathLike):
        return data.with_vectors(os.fspath(vectors))
    import numpy

    try:
        if str(getattr(vectors, "dtype", "")) == "object":
            vectors = list(vectors)
        matrix = numpy.asarray(_on_cpu(vectors), dtype="<f4")
    except (TypeError, ValueError) as error:
        raise DataError(f"vectors are rows of numbers, all of one length: {error}") from None
    if matrix.ndim != 2 and matrix.size:
        raise DataError(f"vectors are an array of two dimensions, and this has the shape {matrix.shape}")
    return data.with_matrix(matrix.tobytes(), matrix.shape[-1])


def _embedded(data: _native.Data, embed: Any, fields: Sequence[str], common: dict[str, Any]) -> _native.Data:
    import numpy

    if not fields and len(names := data.columns()) > 1:
        raise OptionError(f"embed needs fields= to say which of {names} is the text")
    texts = data.texts(fields, common)
    encode = getattr(embed, "encode", embed)
    made = _on_cpu(encode(texts)) if texts else []
    if len(made) == len(texts) and not all(map(str.strip, texts)):
        # A model gives all blank texts one vector, and they must match nothing.
        made = [vector if text.strip() else numpy.zeros(len(vector)) for text, vector in zip(texts, made, strict=True)]
    return _with_vectors(data, made)
