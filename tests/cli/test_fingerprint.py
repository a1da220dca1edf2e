import random
from pathlib import Path

import pandas as pd
import pytest
from blake3 import blake3

GOLDEN = Path(__file__).parent.parent / "golden"


def numbered(numbers, spell=str):
    return "".join(spell(f"row {n}\n") for n in numbers)


@pytest.mark.parametrize("size", [0, 1000, 8 << 20, (8 << 20) + 1, 41 << 20])
def test_the_digest_is_blake3(cli, write, size):
    content = random.Random(size).randbytes(size)
    (dataset,) = cli("fingerprint", write("a.bin", content))["datasets"]
    assert (dataset["digest"], dataset["rows"]) == (blake3(content).hexdigest(), None)


def test_the_rows_digest_follows_the_content_alone(cli):
    def digest(path):
        return cli("fingerprint", path, "--rows")["datasets"][0]["rows_digest"]

    frame = pd.DataFrame({"t": ["a", "a", "b", ""], "n": [1, 1, 2, 3]})
    frame.to_csv("a.csv", index=False)
    frame[::-1][["n", "t"]].to_parquet("b.parquet", index=False, row_group_size=1, compression="zstd")
    Path("shards").mkdir()
    frame[:1].to_json("shards/1.jsonl.gz", orient="records", lines=True)
    frame[1:].to_excel("shards/2.xlsx", index=False)
    assert digest("a.csv") == digest("b.parquet") == digest("shards")

    changed = [frame[1:], frame[2:], frame.assign(n=[1, 1, 2, 4]), frame.assign(n=[1, 2, 1, 3])]
    for number, other in enumerate(changed):
        other.to_csv(f"{number}.csv", index=False)
    assert len({digest(name) for name in ["a.csv", "0.csv", "1.csv", "2.csv", "3.csv"]}) == 5


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("other", "verdict", "shares", "normalized", "renamed"),
    [
        ("t,n\nA,1\nA,1\nB,2\nC,3\n", "identical", (1, 1), False, False),
        ("N;T\n3;C\n1;A\n2;B\n1;A\n", "same_rows", (1, 1), False, False),
        ("t,n\na,1.0\nA,1\nb,2\nC,3\n", "same_rows", (1, 1), True, False),
        ("text,n\nA,1\nA,1\nB,2\nC,3\n", "same_rows", (1, 1), False, True),
        ("t,n\nA,1\nB,2\nC,3\n", "superset", (0.75, 1), False, False),
        ("text,n\nb,2\n", "superset", (0.25, 1), True, True),
        ("t,n\nA,1\nA,1\nB,2\nC,3\nC,3\n", "subset", (1, 0.8), False, False),
        ("t,n\nA,1\nD,4\n", "overlapping", (0.25, 0.5), False, False),
        ("t,n\n1,A\n", "unrelated", (0, 0), False, False),
    ],
)
def test_verdicts(cli, write, saved, other, verdict, shares, normalized, renamed):
    first = write("a.csv", "t,n\nA,1\nA,1\nB,2\nC,3\n")
    if saved:
        (first,) = cli("fingerprint", first, "--save", "a.bloomprint")["written"]
    (pair,) = cli("fingerprint", first, write("b.csv", other))["pairs"]
    assert (pair["verdict"], pair["normalized"], pair["renamed"], pair["error"]) == (verdict, normalized, renamed, 0)
    assert (pair["a_in_b"], pair["b_in_a"]) == pytest.approx(shares)


@pytest.mark.smoke
def test_an_upload_is_checked_against_a_folder_of_saved_fingerprints(cli, write):
    known = {
        "half": range(10_000, 50_000),
        "larger": range(60_000),
        "other": range(100_000, 130_000),
        "part": range(5000),
        "skewed": [7] * 20_000,
    }
    for name, numbers in known.items():
        cli("fingerprint", write("known.txt", numbered(numbers)), "--save", f"prints/{name}")
        assert Path(f"prints/{name}").stat().st_size < 100_000 and b"row" not in Path(f"prints/{name}").read_bytes()
    pairs = cli("fingerprint", write("upload.txt", numbered(range(20_000))), "prints")["pairs"]
    assert [pair["verdict"] for pair in pairs][:4] == ["overlapping", "subset", "unrelated", "superset"]
    for pair, numbers in zip(pairs, known.values(), strict=True):
        shared = len(set(numbers) & set(range(20_000)))
        assert abs(pair["a_in_b"] - shared / 20_000) <= pair["error"] < 0.04
        assert abs(pair["b_in_a"] - shared / len(numbers)) <= pair["error"]
    (thin,) = cli("fingerprint", write("few.txt", numbered(range(5))), "prints/larger")["pairs"]
    assert (thin["verdict"], thin["a_in_b"]) == ("unknown", None)


def test_the_first_format_still_opens_and_damage_is_named(cli, write):
    golden = (GOLDEN / "v1.bloomprint").read_bytes()
    (pair,) = cli("fingerprint", GOLDEN / "v1.bloomprint", write("a.csv", "text,n\nb,2\nb,2\n"))["pairs"]
    assert (pair["verdict"], pair["a_in_b"]) == ("superset", pytest.approx(2 / 3))
    cli("fingerprint", write("golden.csv", "text,n\na,1\nb,2\nb,2\n"), "--save", "again")
    assert Path("again").read_bytes() == golden
    assert "damaged" in cli.error("fingerprint", write("cut", golden[:-1]))
    assert "version 2" in cli.error("fingerprint", write("newer", golden[:8] + b"\2" + golden[9:]))


def test_moved_values_and_other_fields_are_not_mistaken(cli, write):
    (pair,) = cli("fingerprint", write("a.csv", "a,b\n1,0\n1,0\n"), write("b.csv", "x,y\n1,0\n0,1\n"))["pairs"]
    assert pair["verdict"] != "same_rows"
    cli("fingerprint", "a.csv", "-f", "a", "--save", "print")
    assert "other --fields" in cli.error("fingerprint", "print", "a.csv")
