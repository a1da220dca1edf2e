import csv
import gzip
import json
import pickle
import random
import tarfile
import unicodedata
from pathlib import Path

import bloomgate as bg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def words(text):
    """The definition, plainly."""
    text = unicodedata.normalize("NFC", text).casefold()
    spaced = (f" {sign} " if "\u4e00" <= sign <= "\u9fff" else sign for sign in text)
    return "".join(sign if unicodedata.category(sign)[0] in "LMN" else " " for sign in "".join(spaced)).split()


def shingles(text, shingle):
    unit, length = shingle.split(":")
    units = words(text) if unit == "word" else " ".join(words(text))
    if not units:
        return {" ".join(text.split())}
    return {tuple(units[at : at + int(length)]) for at in range(max(1, len(units) - int(length) + 1))}


def jaccard(one, other):
    return len(one & other) / len(one | other)


def edited_texts(seed, count):
    chance, vocabulary = (
        random.Random(seed),
        ["a", "Bé", "BÉ", "漢", "字", "x1", "it's", "longer_than_sixteen_bytes_1", "😀"],
    )
    vocabulary += [f"w{number}" for number in range(30)] + ["supercalifragilistic", "supercalifragilistix", "\n", "!"]
    texts = []
    for _ in range(count):
        text = chance.choice(texts).split(" ") if texts and chance.random() < 0.6 else []
        text = text or chance.choices(vocabulary, k=chance.choice([0, 1, 3, 12, 40, 90]))
        for _ in range(chance.choice([0, 1, 1, 2]) * bool(text)):
            text[chance.randrange(len(text))] = chance.choice(vocabulary)
        texts.append(" ".join(text))
    return texts


@pytest.mark.parametrize("shingle", ["word:1", "word:3", "char:5"])
@pytest.mark.parametrize("threshold", [0.5, 0.8, 1.0])
@pytest.mark.parametrize("keep", ["first", "last"])
def test_against_brute_force(shingle, threshold, keep):
    texts = edited_texts(f"{shingle}{threshold}{keep}", 400)
    sets, reference = [shingles(text, shingle) for text in texts], 50
    result = bg.prep(texts[reference:], near=threshold, shingle=shingle, keep=keep, against=texts[:reference])
    dropped, kept, missed = {row.row + reference: row for row in result.dropped}, list(range(reference)), 0
    for row in range(reference, 400)[:: 1 if keep == "first" else -1]:
        partners = [at for at in kept if texts[row].strip() and jaccard(sets[row], sets[at]) >= threshold]
        if row in dropped:
            match = dropped[row].match_row + reference * (dropped[row].match_file == "data")
            assert match in partners and dropped[row].similarity == jaccard(sets[row], sets[match])
            missed += match != partners[0]
        else:
            missed += bool(partners)
            kept.append(row)
    assert missed <= 1 and len(dropped) > 20
    gate, alone = bg.NearGate(threshold, shingle), bg.prep(texts, near=threshold, shingle=shingle)
    assert gate.offer_many(texts) == alone.mask


def numbered(first, last):
    return " ".join(f"w{number}" for number in range(first, last + 1))


def test_a_row_is_dropped_only_for_a_kept_one():
    chain = [numbered(1, 10), numbered(2, 11), numbered(3, 12)]
    assert bg.prep(chain, near=0.8, shingle="word:1").mask == [True, False, True]


@pytest.mark.parametrize("options", [{}, {"keep": "last"}, {"keep": "max:n"}, {"shingle": "word:5"}, {"memory": "1MB"}])
def test_copies_short_texts_and_other_scripts(options):
    passage = "".join(chr(0x4E00 + 7 * at) for at in range(200))
    texts = [
        "yes",
        "no",
        "yes",
        "Yes!",
        passage,
        passage[:99] + "字" + passage[100:],
        "❤️",
        "☹️",
        "❤️",
        "",
        " ",
        None,
    ]
    result = bg.prep([{"text": text, "n": n % 3} for n, text in enumerate(texts)], "text", near=True, **options)
    assert (result.kept, len(result.dropped), result.no_key) == (8, 4, 3)
    assert result.mask[0:3:2] == (
        [False, True] if "max" in options.get("keep", "") else [not options.get("keep"), False]
    )


def test_the_threshold_means_what_it_says():
    texts = [numbered(1, 100), numbered(1, 79), numbered(101, 200), numbered(101, 181), numbered(1, 100).upper()]
    assert bg.prep(texts, near=0.8, shingle="word:1").mask == [True, True, True, False, False]
    assert bg.prep(texts, near=1.0, shingle="word:1").mask == [True, True, True, True, False]
    with pytest.raises(bg.OptionError, match="from 0.1 to 1"):
        bg.prep(texts, near=80)


def test_huge_buckets():
    boilerplate = numbered(1, 100)
    same = bg.prep(["the same row"] * 100_000, near=True)
    assert same.kept == 1 and "most of the rows" in same.warning and same.warning in repr(same)
    assert bg.prep([f"{boilerplate} x{number}" for number in range(20_000)], near=True).kept == 1
    tails = (" ".join(f"x{number}y{at}" for at in range(40)) for number in range(20_000))
    assert bg.prep([f"{boilerplate} {tail}" for tail in tails], near=True).kept == 20_000


def test_the_same_rows_from_any_format_thread_count_and_memory(cli, write, lines):
    rows = [{"id": at, "text": text} for at, text in enumerate(edited_texts(1, 6000))]
    for at in range(3):
        write(
            f"shards/{at}.jsonl.gz",
            gzip.compress("".join(json.dumps(row) + "\n" for row in rows[2000 * at :][:2000]).encode()),
        )
    pq.write_table(pa.Table.from_pylist(rows), "rows.parquet", row_group_size=700)
    report = cli("prep", "rows.parquet", "-f", "text", "--near", "--dropped", "why.jsonl", "--label", "id")
    assert report["near"]["shingle"] == "char:5" and report["near"]["shingle_chosen"] and report["label_conflicts"]
    kept = pq.read_table("rows.clean.parquet")["id"].to_pylist()
    assert all(why["match_row"] in kept and why["reason"] == "near" for why in lines("why.jsonl"))
    for options in [["--threads", 1], ["--threads", 5, "--memory", "1MB"]]:
        again = cli("prep", "shards", "-f", "text", "--near", "-w", "out.jsonl", *options)
        assert [row["id"] for row in lines("out.jsonl")] == kept and again["spilled"] == (len(options) > 2)
    inspected = cli("inspect", "rows.parquet", "-f", "text", "--near")
    assert [level["threshold"] for level in inspected["thresholds"]] == [1, 0.9, 0.8, 0.7, 0.6]
    assert abs(inspected["duplicates_near"] - report["dropped"]) <= 2
    assert all(0.7 <= pair["similarity"] < 0.8 for pair in inspected["thresholds"][3]["borderline"])


def test_a_near_gate_over_windows_and_restarts(cli, write):
    def run(stories, *options):
        rows = "".join(json.dumps({"at": at, "text": numbered(first, first + 99)}) + "\n" for at, first in stories)
        done = cli.run("dedupe", "--state", "seen", "--time-field", "at", *options, stdin=rows.encode())
        return [json.loads(line)["at"] for line in done.stdout.splitlines()]

    assert "shingle must be named" in cli.error("dedupe", "--near", stdin=b"a\n")
    assert run([(0, 1), (1, 2), (2, 500)], "-f", "text", "--near", "--shingle", "word:5", "--window", 60) == [0, 2]
    assert run([(30, 3), (61, 1), (62, 501)]) == [61]
    assert "its threshold is 0.8" in cli.error("dedupe", "--state", "seen", "--near=0.9", "--time-field", "at")
    assert len(run([(100 + at, 1000 * at) for at in range(1, 2000)])) == 1999
    stats = cli("gate", "stats", "--state", "seen")
    assert stats["near"]["shingle"] == "word:5" and stats["keys"] < 100 and stats["bytes"] < 500_000
    with bg.NearGate(store="seen") as gate:
        assert not gate.offer(numbered(1999_001, 1999_100), at=2100) and gate.offer(numbered(1000, 1099), at=2100)
    assert cli("gate", "clear", "--state", "seen")["offered"] == 0
    with pytest.raises(bg.StateError, match="near gate"):
        bg.ExactSetGate(store="seen")


def test_a_near_gate_of_format_1_still_opens(write):
    write("seen", (Path(__file__).parent.parent / "golden" / "near-v1.bloomgate").read_bytes())
    with bg.NearGate(store="seen") as gate:
        assert gate.offer_many([numbered(2, 100), "Ünï 漢字!", "😀", numbered(50, 150)]) == [False, False, False, True]


def test_newsgroups(cli, data, write, lines):
    with tarfile.open(data / "20news" / "20news-bydate.tar.gz") as archive:
        posts = {post.name: archive.extractfile(post).read().decode("latin-1") for post in archive if post.isfile()}
    splits = {split: [name for name in posts if f"-{split}/" in name] for split in ["train", "test"]}
    for split, names in splits.items():
        write(
            f"{split}.jsonl", "".join(json.dumps({"text": posts[name].partition("\n\n")[2]}) + "\n" for name in names)
        )
    report = cli("leakage", "train.jsonl", "test.jsonl", "--near", "--matches", "found.jsonl")
    assert (report["near"]["shingle"], report["pairs"][0]["near"]["rows"]) == ("word:5", 44)
    with (data / "20news" / "near_pairs_word5_j80.tsv").open() as pairs:
        truth = {
            frozenset(pair[:2]): int(pair[2]) / int(pair[3]) for pair in list(csv.reader(pairs, delimiter="\t"))[1:]
        }
    found = lines("found.jsonl")
    assert len(found) == 44
    for leak in found:
        pair = splits["test"][leak["row"]], splits["train"][leak["match_row"]]
        assert leak["similarity"] == jaccard(*(shingles(posts[name].partition("\n\n")[2], "word:5") for name in pair))
        assert leak["similarity"] == pytest.approx(truth[frozenset(pair)], abs=1e-3)


@pytest.mark.parametrize(("review", "pairs", "true"), [("cytology_screening", 894, 870), ("stroke", 244, 229)])
def test_citations(data, review, pairs, true):
    """The known figures count pairs, so each record is looked for among all, with its matches taken away in turn."""
    folder = data / "citations" / review
    records = list(csv.DictReader((folder / "records_pre_merged.csv").read_text().splitlines()))
    groups = [row["merged_ids"].split(";") for row in csv.DictReader((folder / "merged_record_ids.csv").open())]
    group_of = {name: number for number, group in enumerate(groups) for name in group}
    options = {"fields": ["title", "author"], "near": 0.8, "shingle": "char:5"}
    found = set()
    for drop in bg.prep(records, **options | {"near": 0.6}).dropped:
        found.add((drop.match_row, drop.row))
    clusters = {}
    for kept, row in sorted(found):
        clusters.setdefault(kept, [kept]).append(row)
    close = [(a, b) for rows in clusters.values() for a in rows for b in rows if a < b]
    close = [(a, b) for a, b in close if bg.prep([records[a], records[b]], **options).dropped]
    right = sum(group_of.get(records[a]["ID"], -1) == group_of.get(records[b]["ID"], -2) for a, b in close)
    assert abs(len(close) - pairs) <= 4 and abs(right - true) <= 4, (len(close), right)


def test_python_takes_a_stored_gates_fields_and_pickles(cli):
    row = {"body": numbered(1, 100), "other": numbered(200, 300)}
    cli.run("dedupe", "--near", "--shingle", "word:5", "-f", "body", "--state", "seen", stdin=json.dumps(row).encode())
    with bg.NearGate(store="seen") as gate:
        assert gate.offer_many([row, row | {"body": numbered(500, 600)}]) == [False, True]
        assert pickle.loads(pickle.dumps(gate)).peek_many([numbered(501, 600), row["other"]]) == [False, True]


def test_a_damaged_near_gate_is_named(write):
    whole = (Path(__file__).parent.parent / "golden" / "near-v1.bloomgate").read_bytes()
    for damaged, cause in [(whole[:100], "cut short"), (whole[:8] + b"\x63" + whole[9:], "upgrade")]:
        with pytest.raises(bg.StateError, match=cause):
            bg.NearGate(store=write("seen", damaged))
