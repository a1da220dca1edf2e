import json

import bloomgate as bg
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def embeddings(count, dimensions, offset=0.0, seed=1):
    """Half are noisy copies, at cosines on both sides of 0.9. `offset` makes them all lean one way."""
    chance = np.random.default_rng(seed)
    vectors = chance.normal(offset, 1, (count, dimensions))
    for row in np.flatnonzero(chance.random(count) < 0.5)[1:]:
        vectors[row] = vectors[chance.integers(row)] + chance.normal(0, chance.random() * 0.7, dimensions)
    return (vectors * chance.uniform(0.01, 100, (count, 1))).astype(np.float32)


def brute_force(vectors, threshold):
    unit = vectors.astype(float) / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    cosines, kept, dropped = unit @ unit.T, np.zeros(len(unit), bool), {}
    for row in range(len(unit)):
        partners = np.flatnonzero(kept & (cosines[row] >= threshold))
        kept[row] = not len(partners)
        dropped |= {row: (partners[0], pytest.approx(cosines[row, partners[0]]))} if len(partners) else {}
    return dropped


@pytest.mark.parametrize(
    ("dimensions", "offset", "threshold"), [(3, 0, 0.999), (100, 0, 0.9), (61, 2, 0.9), (64, 0, 0.5)]
)
def test_against_brute_force(dimensions, offset, threshold):
    vectors = embeddings(4000, dimensions, offset)
    result = bg.prep(range(4000), vectors=vectors, cosine=threshold)
    assert {row.row: (row.match_row, row.similarity) for row in result.dropped} == brute_force(vectors, threshold)
    assert result.semantic["recall"] == 1 and result.dropped[0].reason == "semantic"


def test_every_way_to_store_vectors_gives_the_same_rows(cli, write, lines):
    vectors = embeddings(300, 8).astype(np.float16)
    expected = [row for row in range(300) if row not in brute_force(vectors, 0.95)]
    frame = pd.DataFrame({"id": range(300), "v": vectors.astype(float).tolist()})
    (
        frame.to_json("rows.jsonl", orient="records", lines=True, double_precision=15),
        frame.to_csv("rows.csv", index=False),
    )
    fixed = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 8)
    pq.write_table(pa.table({"id": frame["id"], "v": fixed}), "half.parquet"), frame.to_parquet("double.parquet")
    cases = [(name, "v") for name in ["rows.jsonl", "rows.csv", "half.parquet", "double.parquet"]]
    for at, stored in enumerate([vectors, vectors.astype(">f4"), np.asfortranarray(vectors.astype(float))]):
        np.save(f"{at}.npy", stored)
        cases.append(("rows.csv", f"{at}.npy"))
    for name, source in cases:
        cli("prep", name, "--vectors", source, "--cosine", 0.95, "-w", "out.jsonl")
        assert [int(row["id"]) for row in lines("out.jsonl")] == expected, (name, source)
    assert list(bg.prep(frame, vectors="v", cosine=0.95).data["id"]) == expected


def test_bad_vectors_are_named_and_zeros_match_nothing(cli, write):
    def rows(*vectors):
        return write("rows.jsonl", "".join(json.dumps({"text": "a", "v": vector}) + "\n" for vector in vectors))

    report = cli("prep", rows([0, 0], [0, 0], [1, 3], [0.1, 0.3]), "--vectors", "v", "--cosine", 1, "--dry-run")
    assert (report["dropped"], report["no_key"]) == (1, 2)
    for bad, cause in [([1], "length is 1"), (["NaN", 1], "NaN"), ([1, None], "list of numbers"), (None, "no vector")]:
        message = cli.error("prep", rows([1, 2], bad), "--vectors", "v")
        assert cause in message and "line 2" in message
    assert 'no field "w"' in cli.error("prep", "rows.jsonl", "--vectors", "w")
    arrays = {
        "3 vectors": np.ones((3, 2)),
        "shape": np.ones(2),
        "row 1": np.array([[1], [np.nan]]),
        "f16": np.eye(2, dtype=int),
    }
    for cause, array in arrays.items():
        np.save("v.npy", array)
        assert cause in cli.error("prep", "rows.jsonl", "--vectors", "v.npy")
    assert "is an input" in cli.error("prep", "rows.jsonl", "--vectors", "v.npy", "--dropped", "v.npy")
    with pytest.raises(bg.DataError, match="all of one length"):
        bg.prep(["a", "b"], vectors=[[1, 2], [1]])


def test_leakage_with_a_model_or_with_files(cli, write, lines):
    class Model:
        def encode(self, texts):
            return np.array([[text.count(letter) for letter in "abcd"] for text in texts]) + 1e-3

    train, test = ["aab", "ccd", ""], ["baa", "aab", "dddd", " "]
    pair = bg.leakage(train=train, test=test, embed=Model(), near=True).pairs[0]
    assert (pair.exact.rows, pair.near.rows, pair.semantic.rows, pair.semantic.distinct) == (1, 1, 2, 1)
    assert bg.prep(test, against=train, embed=Model().encode).data == ["dddd", " "]
    for name, texts in {"train": train[:2], "test": test[:3]}.items():
        write(f"{name}.txt", "\n".join(texts)), np.save(f"{name}.npy", Model().encode(texts))
    command = ["leakage", "a=train.txt", "b=test.txt", "--matches", "found.jsonl"]
    cli(*command, "--vectors", "b=test.npy,a=train.npy", "--fail-above", 1, status=1)
    assert [(leak["row"], leak["reason"]) for leak in lines("found.jsonl")] == [(0, "semantic"), (1, "exact")]
    assert "for each of the 2" in cli.error(*command, "--vectors", "train.npy")


def test_a_partitioned_search_states_its_recall():
    vectors = embeddings(20_000, 48)
    exact, rough = (bg.prep(range(20_000), vectors=vectors, cosine=0.8, partitioned=way) for way in (False, True))
    assert rough.semantic["partitions"] > 100 and 0.8 < rough.semantic["recall"] < 1
    assert rough.semantic["recall"] == pytest.approx(len(rough.dropped) / len(exact.dropped), abs=0.02)
    assert min(row.similarity for row in rough.dropped) >= 0.8 and "recall 0." in repr(rough)


def test_a_series_of_arrays():
    assert bg.prep(["a", "b"], vectors=pd.Series([np.ones(2), np.ones(2)])).kept == 1
