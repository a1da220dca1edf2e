import json
import random
from pathlib import Path

import bloomgate as bg
import pandas as pd
import pytest


def numbered(first, count):
    return [f"w{number}" for number in range(first, first + count)]


@pytest.mark.smoke
def test_long_short_and_meaningless_items(cli, write, lines):
    items = [" ".join(numbered(0, 30)), " ".join(numbered(100, 8)), "B.", " ".join(numbered(200, 8)), ""]
    write("test.jsonl", "".join(json.dumps({"id": at, "q": item}) + "\n" for at, item in enumerate(items)))
    inside = ["\n".join(numbered(0, 15)).upper(), "B.", ",\r\n ".join(numbered(100, 8)), *numbered(200, 7)]
    documents = [" ".join(numbered(1000, 500)), " ".join([*numbered(2000, 300), *inside]), " ".join(numbered(15, 15))]
    write("corpus.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in documents))
    command = ["contamination", "corpus.jsonl", "--benchmark", "quiz=test.jsonl", "-w", "clean.jsonl"]
    assert "pass --benchmark-fields" in cli.error(*command)
    command += ["--benchmark-fields", "q", "--matches", "found.jsonl", "--write-benchmark", "fair.jsonl"]
    (quiz,) = cli(*command, "--fail-above", 1, status=1)["benchmarks"]
    assert [quiz[name] for name in ["name", "items", "contaminated", "too_short"]] == ["quiz", 5, 2, 2]
    assert [(item["row"], item["coverage"], item["documents"]) for item in quiz["matches"]] == [(0, 1, 2), (1, 1, 1)]
    found = [[line[name] for name in ["row", "match_row", "similarity", "word"]] for line in lines("found.jsonl")]
    assert found == [[1, 0, 0.5, 300], [1, 1, 1, 316], [2, 0, 0.5, 0]]
    assert lines("clean.jsonl") == [{"text": documents[0]}] and [row["id"] for row in lines("fair.jsonl")] == [2, 3, 4]
    piped = cli("contamination", "-", "--benchmark", "test.jsonl", stdin=Path("corpus.jsonl").read_bytes())
    assert piped["benchmarks"][0]["fields"] == ["q"] and piped["contaminated_rows"] == 2


@pytest.mark.parametrize("content", ["", "q\n", "q\n?\n"])
def test_an_empty_benchmark_is_an_error(cli, write, content):
    assert "no items" in cli.error("contamination", write("a.txt", "a\n"), "--benchmark", write("b.csv", content))


def test_against_a_set_of_ngrams():
    chance = random.Random(1)
    items, documents = ([chance.choices("abcd", k=chance.randrange(size)) for _ in range(150)] for size in (12, 25))
    result = bg.contamination(pd.Series(map(" ".join, documents)), list(map(" ".join, items)), ngram=6, min_words=4)

    def shared(item, document):
        length = min(6, len(item))
        starts = range(len(item) - length + 1) if length >= 4 else []
        inside = (at for at in starts if "".join(item[at : at + length]) in "".join(document))
        return {word for at in inside for word in range(at, at + length)}

    covered = [set().union(*(shared(item, document) for document in documents)) for item in items]
    expected = [(row, len(words) / len(items[row])) for row, words in enumerate(covered) if words]
    assert [(item.row, item.coverage) for item in result.benchmarks[0].matches] == expected
    assert list(result.mask) == [not any(shared(item, document) for item in items) for document in documents]
    assert 10 < len(result.data) < 140


def test_gsm8k(cli, data):
    folder = data / "gsm8k"
    benchmark = ["--benchmark", f"gsm8k={folder / 'test.jsonl'}", "--benchmark-fields", "question"]
    (found,) = cli("contamination", folder / "train.jsonl", "-f", "question", *benchmark)["benchmarks"]
    assert [item["row"] for item in found["matches"]] == [581, 602, 632] and found["items"] == 1319
    report = cli("contamination", folder / "train.jsonl", "-f", "question", *benchmark, "--ngram", 8)
    assert report["benchmarks"][0]["contaminated"] == 80
    assert cli("contamination", folder / "rephrase_gsm8k.jsonl", *benchmark)["benchmarks"][0]["contaminated"] == 0


def test_a_label_or_a_path_does_not_hide_an_item(cli, write):
    question = "how do i reset my card pin"
    write("test.csv", f"text,label\n{question},card_pin\nwhere is the nearest branch,branch\n")
    write("corpus.jsonl", json.dumps({"q": {"text": f"Asked: {question}?"}, "hint": "none"}) + "\n")
    assert cli("contamination", "corpus.jsonl", "--benchmark", "test.csv")["contaminated_rows"] == 1
    write("test.jsonl", json.dumps({"q": {"text": question}, "hint": "look in the settings of the app"}) + "\n")
    assert cli("contamination", "corpus.jsonl", "-f", "q.text", "--benchmark", "test.jsonl")["contaminated_rows"] == 1


def test_rows_that_are_set_aside_are_named(cli, write):
    write("corpus.jsonl", '{"text": "fine"}\n{\n'), write("test.txt", "one two three four five\n")
    report = cli("contamination", "corpus.jsonl", "--benchmark", "test.txt", "--skip-bad-rows", "-w", "out.jsonl")
    assert report["written"] == ["out.jsonl"] and Path(report["bad_rows_file"]).read_text() == "{\n"


def test_a_question_counts_without_its_choices_but_an_instruction_does_not():
    quiz = [{"question": "What is the capital of France?", "choices": ["Paris", "Rome", "Oslo", "Bern"]}]
    quiz += [{"question": "Pick the odd one out of these", "choices": [word, "oak"]} for word in ["fox", "elm"]]
    corpus = ["Quiz. What is the capital of France? A. Paris B. Rome", "Pick the odd one out of these: cat, dog"]
    (item,) = bg.contamination(corpus, quiz, benchmark_fields=["question", "choices"]).benchmarks[0].matches
    assert (item.row, item.coverage) == (0, 0.6)
