"""Near-duplicates, contamination and vectors: the peers' side, and the check of each answer."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from peers import Task, main

THRESHOLD, COSINE = 0.8, 0.95


def texts(source: str) -> list[str]:
    return pl.read_ndjson(source)["text"].to_list()


def shingles(text: str) -> list[str]:
    """The workloads' words are plain letters."""
    words = text.lower().replace(".", "").split()
    return list(map(" ".join, zip(words, words[1:], words[2:], words[3:], words[4:], strict=False)))


def rensa(source: str) -> Task:
    from rensa import RMinHash, RMinHashLSH

    def run() -> list[int]:
        digests = RMinHash.digest_matrix_from_token_sets(map(shingles, texts(source)), 128, 42)
        index = RMinHashLSH(THRESHOLD, 128, 16)
        return [row for row, seen in enumerate(index.insert_matrix_and_query_duplicate_flags(digests)) if seen]

    return run


def gaoya(source: str) -> Task:
    from gaoya.minhash import MinHashStringIndex

    def run() -> list[int]:
        documents = [text.replace(".", "") for text in texts(source)]
        index = MinHashStringIndex(32, THRESHOLD, 16, 8, analyzer="word", lowercase=True, ngram_range=(5, 5))
        index.par_bulk_insert_docs(list(range(len(documents))), documents)
        return [row for row, alike in enumerate(index.par_bulk_query(documents)) if min(alike, default=row) < row]

    return run


def near_truth(source: str) -> Task:
    """Not a peer. Only copies of one original can be alike, so those are compared pair by pair."""

    def run() -> Iterator[int]:
        rows = pl.read_ndjson(source).with_row_index("row").filter(pl.col("original").is_duplicated())
        kept: dict[int, list[set[str]]] = defaultdict(list)
        for row, original, text in rows.select("row", "original", "text").iter_rows():
            own = set(shingles(text))
            if any(len(own & other) / len(own | other) >= THRESHOLD for other in kept[original]):
                yield row
            else:
                kept[original].append(own)

    return lambda: list(run())


def ngram_set(corpus: str, benchmark: str) -> Task:
    """The answer is the number of documents that hold an item."""
    find_words = re.compile(r"[^\W_]+").findall

    def ngrams(text: str) -> Iterator[tuple[str, ...]]:
        words = find_words(text.lower())
        return zip(*(words[start:] for start in range(13)), strict=False)

    def run() -> int:
        with Path(benchmark).open() as items, Path(corpus).open() as documents:
            known = {ngram for item in items for ngram in ngrams(json.loads(item)["question"])}
            return sum(not known.isdisjoint(ngrams(json.loads(document)["text"])) for document in documents)

    return run


def matmul(source: str) -> Task:
    """Each block against the rows before it only, which halves the work."""

    def run() -> list[int]:
        vectors = np.load(source)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        kept = np.ones(len(vectors), bool)
        for start in range(0, len(vectors), 1024):
            cosines = vectors[start : start + 1024] @ vectors[: start + 1024].T
            cosines[:, start:] = np.tril(cosines[:, start:], -1)
            for row in np.flatnonzero(cosines.max(axis=1) >= COSINE):
                kept[start + row] = not kept[np.flatnonzero(cosines[row] >= COSINE)].any()
        return [int(row) for row in np.flatnonzero(~kept)]

    return run


if __name__ == "__main__":
    main(globals())
