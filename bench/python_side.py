"""bloomgate's Python calls and their peers: `python python_side.py TASK [ARGUMENT...]`. Set-up is off the clock."""

import os
import random
import tarfile
from pathlib import Path
from typing import Any

import bloomgate as bg
import polars as pl
from peers import Task, main

KEYS = 10_000_000


def keys() -> pl.Series:
    """Distinct, and 32 bytes long."""
    return pl.int_range(KEYS, eager=True).cast(pl.String).str.pad_start(32, "k")


def abloom_add() -> Task:
    import abloom

    items, bloom = keys().to_list(), abloom.BloomFilter(KEYS, 0.01, serializable=True)

    def run() -> int:
        new = 0
        for key in items:
            if bloom.add(key):
                new += 1
        return new

    return run


def offer() -> Task:
    items, gate = keys().to_list(), bg.BloomGate(KEYS, 0.01)

    def run() -> int:
        new = 0
        for key in items:
            if gate.offer(key):
                new += 1
        return new

    return run


def offer_many(kind: str) -> Task:
    items, gate = keys().to_list() if kind == "list" else keys().to_arrow(), bg.BloomGate(KEYS, 0.01)
    masks = []

    def run() -> int:
        masks.append(gate.offer_many(items))
        return gate.stats.kept

    return run


def frame(library: str, source: str) -> Any:
    rows = pl.read_parquet(source)
    return rows.to_pandas() if library == "pandas" else rows


def prep(library: str, source: str) -> Task:
    rows = frame(library, source)
    return lambda: len(bg.prep(rows, fields=["text"]).data)


def own_way(library: str, source: str) -> Task:
    rows = frame(library, source)
    return lambda: len(rows.drop_duplicates("text") if library == "pandas" else rows.unique("text"))


def learn(way: str) -> Task:
    """One pass over the training posts. The answer is how many there were."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import SGDClassifier

    groups = ["comp.graphics", "rec.sport.hockey", "sci.space"]
    with tarfile.open(Path(os.environ["BLOOMGATE_DATA"], "20news", "20news-bydate.tar.gz")) as archive:
        files = ((post.name.split("/"), archive.extractfile(post)) for post in archive)
        posts = [(file.read().decode("latin-1"), at[1]) for at, file in files if file and "train" in at[0]]
    posts = [post for post in posts if post[1] in groups]
    random.Random(0).shuffle(posts)

    def ours() -> int:
        model = bg.OnlineClassifier("log", groups)
        for text, label in posts:
            model.observe(text, label)
        return model.observed

    def in_one_batch() -> int:
        rows = HashingVectorizer(n_features=2**18, alternate_sign=False).transform([text for text, _ in posts])
        SGDClassifier("log_loss").partial_fit(rows, [label for _, label in posts], classes=groups)
        return int(rows.shape[0])

    return ours if way == "ours" else in_one_batch


if __name__ == "__main__":
    main(globals())
