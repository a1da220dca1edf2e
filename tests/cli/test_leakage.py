import json

import pytest


def leaked(report):
    return [(pair["exact"]["rows"], pair["normalized"]["rows"]) for pair in report["pairs"]]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("id,text\n1,red fox\n2,oak\n", "id,text\n3,red fox\n4,elm\n"),
        (
            "text,at\nred fox,2024-01-01 10:00\noak,2024-01-01 10:01\n",
            "text,at\nred fox,2024-02-01 10:00\nelm,2024-02-02 10:00\n",
        ),
        (",text\n0,oak\n1,red fox\n", ",text\n0,red fox\n1,elm\n"),
        ("n,text\n1,oak\n2,ash\n3,red fox\n", "n,text\n4,red fox\n5,elm\n"),
        ("key,text\nab1,oak\nzq7,red fox\n", "key,text\nk9x,red fox\nm22,elm\n"),
        ("text,label\nred fox,a\noak,b\n", "Text\nred fox\nelm\n"),
        ("text,label\nred fox,a\noak,b\n", "text,label\nred fox,\nelm,\n"),
        ("text,label\nred fox,0\noak,1\n", "label,text\n-1,red fox\n-1,elm\n"),
        ("text,split\nred fox,train\noak,train\n", "text,split\nred fox,test\nelm,test\n"),
        ("text,label\nred fox,0\noak,1\n", "text,label\nred fox,unknown\nelm,unknown\n"),
        (
            "text,seen\nthe red fox ran,2024-01-01 10:00\nan oak grew tall,2024-01-01 10:05\n",
            "text,seen\nthe red fox ran,2024-02-01 11:00\nan elm fell down,2024-02-01 11:30\n",
        ),
    ],
)
def test_ids_and_withheld_labels_hide_no_leak(cli, write, train, test):
    report = cli("leakage", write("train.csv", train), write("test.csv", test))
    assert (leaked(report), report["fields"]) == ([(1, 1)], ["text"])


def test_a_label_alone_is_not_compared(cli, write):
    rows = "".join(f"{n},{n % 2}\n" for n in range(30))
    assert "--fields" in cli.error("leakage", *(write(name, "image_id,label\n" + rows) for name in ["a.csv", "b.csv"]))


def test_splits_must_share_a_column(cli, write):
    assert "share no column" in cli.error("leakage", write("a.csv", "a,b\n1,2\n"), write("b.csv", "c,d\n1,2\n"))


@pytest.mark.parametrize(("limit", "status"), [("0", 1), ("1", 1), ("2", 0), ("24.9%", 1), ("25%", 0)])
@pytest.mark.smoke
def test_fail_above(cli, samples, limit, status):
    splits = [f"{name}={samples / name}.csv" for name in ["train", "test"]]
    report = cli("leakage", *splits, "--fail-above", limit, status=status)
    assert (report["pairs"][0]["source"], report["pairs"][0]["normalized"]["share"]) == ("train", 0.25)


def test_a_group_on_both_sides_fails_the_check(cli, write):
    train = write("train.csv", "patient,note\np1,cough\np2,rash\n")
    test = write("test.jsonl", '{"patient":"p2","note":"itch"}\n{"patient":"p2","note":"ache"}\n')
    (pair,) = cli("leakage", train, test, "--group", "patient", "--fail-above", "0", status=1)["pairs"]
    assert (pair["normalized"]["rows"], pair["group"]["rows"], pair["group"]["distinct"]) == (0, 2, 1)
    assert pair["group_examples"][0]["source"]["line"] == 3


def test_a_split_may_come_from_a_pipe(cli, samples):
    test = (samples / "test.csv").read_bytes()
    assert leaked(cli("leakage", samples / "train.csv", "test=-", "-f", "text", stdin=test)) == [(1, 2)]


def test_a_position_must_mean_one_column(cli, write):
    write("a.csv", "id,text\n1,red fox\n"), write("b.csv", "text,id\nred fox,2\n")
    for command in [
        ["leakage", "a.csv", "b.csv"],
        ["prep", "a.csv", "--against", "b.csv"],
        ["audit", "a.csv", "b.csv"],
    ]:
        assert "choose fields by name" in cli.error(*command, "-f", 2)


def test_an_embedding_or_a_day_hides_no_leak(cli, write):
    for name, noise in [("train", 0), ("test", 1)]:
        rows = (
            {
                "text": f"the text of row {at}",
                "day": f"2024-01-0{1 + noise}",
                "vector": [at + noise / 1e6, 0.5, 1, 2, 3],
            }
            for at in range(30)
        )
        write(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
    assert leaked(cli("leakage", "train.jsonl", "test.jsonl")) == [(30, 30)]
    assert cli("audit", "train.jsonl", "test.jsonl")["fields"] == ["text"]


@pytest.mark.parametrize("job", ["leakage", "audit"])
def test_a_text_that_one_split_leaves_blank_is_no_pass(cli, write, job):
    train = write("train.csv", "id,text,intent\n1,,track\n2,,refund\n3,,ship\n")
    test = write("test.csv", "id,text,intent\n7,Has my order left yet?,track\n8,I was charged twice today,pay\n")
    error = cli.error(job, train, test)
    assert '"text" is blank' in error and "train.csv" in error and "--fields" in error


def test_the_group_is_not_taken_as_the_label(cli, write):
    rows = [f"this is long sentence number {n},{'ann' if n % 2 else 'bo'}\n" for n in range(20)]
    train = write("train.csv", "text,speaker\n" + "".join(rows))
    test = write("test.csv", "text,speaker\nthis is long sentence number 0,ann\n")
    [pair] = cli("leakage", train, test, "--group", "speaker")["pairs"]
    assert (pair["exact"]["rows"], pair["group"]["rows"], pair["label_conflicts"]) == (1, 1, None)


def test_a_guessed_label_is_compared_on_leaked_rows(cli, write):
    train = write("train.csv", "text,label\nthe red fox ran far,a\nan oak grew very tall,b\n")
    test = write("test.csv", "text,label\nthe red fox ran far,b\nan oak grew very tall,b\n")
    report = cli("leakage", train, test)
    assert (report["pairs"][0]["label_conflicts"], report["label_conflicts"]) == (1, None)


def test_many_splits_are_each_compared_with_each(cli, write):
    numbers = [range(split * 10, split * 10 + 25 + split) for split in range(9)]
    files = []
    for split, rows in enumerate(numbers):
        files.append(write(f"{split}.csv", "text,label\n" + "".join(f"row {n},{split % 2}\n" for n in rows)))
    pairs = cli("leakage", *files, "-f", "text", "--label", "label")["pairs"]
    expected = []
    for source in range(9):
        for target in range(source + 1, 9):
            shared = len(set(numbers[source]) & set(numbers[target]))
            expected.append((shared, shared if (target - source) % 2 else 0))
    assert [(pair["exact"]["rows"], pair["label_conflicts"]) for pair in pairs] == expected


def test_a_leak_that_is_only_alike_has_an_example(cli, write):
    train = write("train.txt", "where is my new card\n")
    test = write("test.txt", "where is my new card???\n")
    assert b"card???" in cli.run("leakage", train, test, "--near").stdout
