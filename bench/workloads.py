"""Makes a benchmark's input from a fixed seed: `python workloads.py NAME PATH`."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

SEED = 7
DUPLICATE_SHARE = 0.25


def texts(rng: np.random.Generator, count: int, words: int, paragraph: int = 0) -> pl.Series:
    """Sentences over a Zipf-like vocabulary, with capitals, and a line break each `paragraph` words."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    spelling = np.random.default_rng(SEED)
    plain = ["".join(spelling.choice(letters, spelling.integers(2, 9))) for _ in range(50_000)]
    vocabulary = pa.array(plain + [w.capitalize() for w in plain] + [w + ".\n" for w in plain])
    pieces = []
    step = 20_000_000 // words
    for first in range(0, count, step):
        rows = min(step, count - first)
        picks = (len(plain) * rng.random((rows, words)) ** 3).astype(np.int32)
        picks[:, 0] += len(plain)
        if paragraph:
            picks[:, paragraph::paragraph] += 2 * len(plain)
        offsets = np.arange(0, picks.size + 1, words, dtype=np.int32)
        lists = pa.ListArray.from_arrays(offsets, vocabulary.take(picks.ravel()))
        pieces.append(pl.Series("text", pc.binary_join(lists, " ")))
    return pl.concat(pieces)


def table(count: int, words: int, paragraph: int = 0) -> pl.DataFrame:
    """An id, a text and a label; a quarter of the texts repeat another, anywhere in the table."""
    rng = np.random.default_rng(SEED)
    distinct = round(count * (1 - DUPLICATE_SHARE))
    order = rng.permutation(np.append(np.arange(distinct), rng.integers(0, distinct, count - distinct)))
    text = texts(rng, distinct, words, paragraph).gather(order)
    return pl.DataFrame({"id": np.arange(count), "text": text, "label": order % 20})


def rows(count: int = 5_000_000) -> pl.DataFrame:
    """Rows of about 80 bytes as CSV."""
    return table(count, 12)


def test_split() -> pl.DataFrame:
    """100,000 rows, of which 1,000 are in `rows` exactly and 1,000 in capitals."""
    leaked = rows()["text"].sample(2000, seed=SEED)
    fresh = texts(np.random.default_rng(SEED + 1), 98_000, 12)
    text = pl.concat([leaked[:1000], leaked[1000:].str.to_uppercase(), fresh])
    shuffled = text.sample(fraction=1, shuffle=True, seed=SEED)
    return pl.DataFrame({"id": np.arange(len(text)), "text": shuffled, "label": 0})


def edited(count: int, words: int, varied: bool = False) -> pl.DataFrame:
    """A quarter of the texts are copies of an `original` with up to four words changed. `varied` texts are cut to
    8 to 19 words, and their copies have a word more or are in capitals."""
    rng = np.random.default_rng(SEED)
    distinct = round(count * (1 - DUPLICATE_SHARE))
    originals = texts(rng, distinct, words, paragraph=0 if varied else 60).to_list()
    if varied:
        originals = [" ".join(text.split()[: rng.integers(8, 20)]) for text in originals]
    sources = rng.integers(0, distinct, count - distinct)

    def edit(text: str) -> str:
        if varied:
            return f"{text} more" if rng.random() < 0.7 else text.upper()
        parts = text.split(" ")
        for at in rng.integers(0, len(parts), rng.integers(1, 5)):
            parts[at] = "".join(rng.choice(list("xyzq"), 7))
        return " ".join(parts)

    rows = {
        "original": np.append(np.arange(distinct), sources),
        "text": originals + [edit(originals[at]) for at in sources],
    }
    return pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=SEED).with_row_index("id")


def vectors(path: Path, count: int = 50_000, dimensions: int = 256) -> None:
    """In 200 topics, and a quarter are noisy copies."""
    rng = np.random.default_rng(SEED)
    rows = rng.normal(size=(200, dimensions))[rng.integers(0, 200, count)] + rng.normal(size=(count, dimensions))
    copies = round(count * DUPLICATE_SHARE)
    rows[:copies] = rows[rng.integers(copies, count, copies)] + rng.normal(0, 0.3, (copies, dimensions))
    with path.open("wb") as file:
        np.save(file, rng.permutation(rows).astype(np.float32))


WORKLOADS: dict[str, Callable[[Path], object]] = {
    "rows.csv": lambda path: rows().write_csv(path),
    "rows-50m.csv": lambda path: rows(50_000_000).write_csv(path),
    "rows.parquet": lambda path: rows().write_parquet(path, compression="snappy"),
    "lines.txt": lambda path: rows().select("text").write_csv(path, include_header=False),
    "documents.jsonl": lambda path: table(400_000, 300, paragraph=60).write_ndjson(path),
    "edited.jsonl": lambda path: edited(100_000, 290).write_ndjson(path),
    "edited-1m.jsonl": lambda path: edited(1_000_000, 290).write_ndjson(path),
    "edited-short.jsonl": lambda path: edited(500_000, 19, varied=True).write_ndjson(path),
    "vectors.npy": vectors,
    "ids.csv": lambda path: pl.DataFrame({"id": np.arange(50_000)}).write_csv(path),
    "test.csv": lambda path: test_split().write_csv(path),
}

if __name__ == "__main__":
    WORKLOADS[sys.argv[1]](Path(sys.argv[2]))
