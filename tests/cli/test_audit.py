import json
import os
import shutil
import subprocess
from html import escape
from pathlib import Path

import bloomgate as bg
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright


def figures(report):
    leaks = {
        pair["target"]: (pair["exact"]["rows"], pair["normalized"]["rows"])
        for pair in report["leakage"]["pairs"]
        if pair["source"] == "train"
    }
    train, conflicts = report["duplicates"][0], report["label_conflicts"]
    return (train["exact"], train["normalized"]), leaks, (conflicts["exact"], conflicts["normalized"])


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("banking77", [], ((0, 4), {"test": (0, 7)}, (0, 0))),
        ("clinc150", [], ((0, 0), {"val": (3, 3), "test": (2, 2)}, (4, 4))),
        ("goemotions", ["--no-header"], ((183, 221), {"dev": (43, 49), "test": (37, 42)}, (74, 81))),
    ],
)
def test_public_datasets(cli, data, name, flags, expected):
    assert figures(cli("audit", data / name, *flags)) == expected


@pytest.mark.smoke
def test_the_summary_fits_a_screen_and_its_command_fixes_the_data(cli, samples, lines):
    shutil.copytree(samples, "it's here")
    summary = cli.run("audit", "it's here", "--fail-above", 0, status=1).stdout.decode()
    assert len(summary.splitlines()) <= 32 and 'took "intent" as the label' in summary
    assert "needs --fields" in cli.error("audit", "it's here", "--write", "clean")
    path = {"PATH": f"{cli.path.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(cli("audit", "it's here")["fix"], shell=True, env=os.environ | path, check=True)

    assert Path("clean/test.csv").read_bytes() == (samples / "test.csv").read_bytes()
    removed = [(line["row"], line["match_file"]) for line in lines("clean/removed/train.jsonl")]
    own, test = "it's here/train.csv", "clean/test.csv"
    assert removed == [(5, own), (7, test), (13, own), (14, test), (17, own)]
    again, manifest = cli("audit", "clean", "--fail-above", 0), json.loads(Path("clean/manifest.json").read_text())
    assert manifest["outputs"] == again["fingerprints"] and manifest["settings"]["fields"] == ["text"]
    assert manifest["inputs"][1] == manifest["outputs"][1] and again["duplicates"][0]["near"] == 1
    assert "not an empty folder" in cli.error("audit", "it's here", "-f", "text", "--write", "clean")


@pytest.mark.parametrize("near", [[], ["--near=0.6"]])
def test_auditing_the_output_finds_nothing_that_was_to_be_removed(cli, data, near):
    flags = ["--no-header", "--fields", 1, *near]
    written = cli("audit", data / "goemotions", *flags, "--write", "out")["written"]
    again = cli("audit", "out", *flags, "--fail-above", 0)
    assert [split["rows"] for split in again["splits"]] == [split["kept"] for split in written]
    assert written[0]["leaks"] > 0 == written[2]["leaks"] and (again["duplicates"][0]["near"] == 0) == bool(near)


def test_a_folders_splits_are_found_by_name(cli, write):
    for name in [
        "data/Test-0.jsonl",
        "data/validation.jsonl",
        "data/train-00-of-02.jsonl",
        "data/train-01-of-02.jsonl",
    ]:
        write(name, '{"id": 1, "text": "a b c d"}\n')
    write("data/train.clean.jsonl", "{}"), write("data/latest.jsonl", "{}")
    assert [(split["name"], split["rows"]) for split in cli("audit", ".")["splits"]] == [
        ("train", 2),
        ("validation", 1),
        ("test", 1),
    ]
    assert [split["kept"] for split in cli("audit", ".", "-f", "text", "-w", "out")["written"]] == [0, 0, 1]
    assert "latest.jsonl" in str(cli("audit", ".")["notes"])
    write("data/train.csv", "text\na\n")
    assert "could be the train split" in cli.error("audit", ".")


def test_test_rows_stay_in_whatever_order_the_splits_are_named(cli, samples):
    written = cli("audit", samples / "test.csv", samples / "train.csv", "-f", "text", "-w", "out")["written"]
    assert [(split["path"], split["kept"]) for split in written] == [("out/train.csv", 19), ("out/test.csv", 8)]


def test_splits_that_share_only_an_id_are_not_called_clean(cli, write):
    assert "share only ids" in cli.error("audit", write("a.csv", "id,text\n1,x\n"), write("b.csv", "id,body\n2,x\n"))


def test_predictions_show_how_much_the_leak_flatters(cli, samples, write):
    test = pd.read_csv(samples / "test.csv")
    guesses = test[["id"]].assign(pred=test["intent"].str.upper().where(test["id"].isin([102, 104, 105]), "account"))
    guesses.to_csv("guesses.csv", index=False), write("guesses.txt", "\n".join(guesses["pred"]))
    for name in ["guesses.csv", "guesses.txt"]:
        found = cli("audit", samples, "--predictions", name)["predictions"]
        assert [(found[rows]["correct"], found[rows]["rows"]) for rows in ["all", "leaked", "clean"]] == [
            (4, 8),
            (2, 2),
            (2, 6),
        ]
    assert found["all"]["interval"] == pytest.approx([0.2152, 0.7848], abs=1e-4)
    assert bg.audit(samples, predictions=list(guesses["pred"])).predictions == found
    wrong = {
        "order": guesses[::-1],
        "7 predictions": guesses[1:],
        "--prediction-field": test.assign(model=1),
        "no prediction is a label": guesses.assign(pred=1),
    }
    for cause, frame in wrong.items():
        frame.to_csv("guesses.csv", index=False)
        assert cause in cli.error("audit", samples, "--predictions", "guesses.csv")


def test_frames_with_vectors_and_a_benchmark(samples):
    splits = {name: pd.read_csv(samples / f"{name}.csv") for name in ["train", "test"]}
    splits = {name: frame.assign(v=[[len(text), 20] for text in frame["text"]]) for name, frame in splits.items()}
    result = bg.audit(splits, vectors="v", cosine=0.99999, benchmark=["the courier left it at", "x"])
    assert (result.fields, result.label, result.contamination.benchmarks[0].contaminated) == (["text"], "intent", 1)
    assert result.leakage.pairs[0].semantic.rows >= 2 and result.duplicates[0].semantic >= 3
    assert escape(result.to_html()) in result._repr_html_()
    with pytest.raises(AssertionError, match="Do not trust"):
        result.assert_clean()
    bg.audit({name: frame.drop(columns="v") for name, frame in splits.items()}, fields="text", write="clean")
    bg.audit("clean").assert_clean()


def test_the_page_stays_small_and_says_what_it_left_out():
    texts = [" ".join(f"<{number}&{word}>" for word in range(150)) for number in range(4000)]
    page = bg.audit(train=texts * 2, test=[text + " more" for text in texts]).to_html()
    assert 3e6 < len(page.encode()) < 5e6 and "of 8,000 pairs are here" in page


HOSTILE = [
    "</script><script>window.ran = 1</script>",
    '<img src="picture" onerror="window.ran = 1"> &amp; </style>',
    "\x1b[2J\x1b]0;title\x07 \u202eright to left",
    "long " + "x" * 100_000,
]


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_in_a_browser(cli, width):
    texts = [*HOSTILE, *(f"question {number} about the red tent and its {number * 7919} pegs" for number in range(80))]
    pd.DataFrame({"<b>text": texts * 2, "label": ["<i>a"] * 84 + ["b"] * 84}).to_csv("train.csv", index=False)
    pd.DataFrame({"<b>text": [text + " now" for text in texts], "label": "b"}).to_csv("test.csv", index=False)
    summary = cli.run("audit", "<u>train=train.csv", "test=test.csv", "--html", "page.html").stdout.decode()
    assert "\x1b" not in summary and "\u202e" not in summary
    assert "input" in cli.error("audit", "train.csv", "test.csv", "--html", "test.csv")

    with sync_playwright() as driver:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "`make test` installs Chromium"
        browser = driver.chromium.launch(executable_path=program)
        page, messages, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", lambda error: messages.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("page.html").resolve().as_uri())
        shown = page.locator("#pairs li:visible")
        assert shown.count() == 50 and page.locator("h1").inner_text().startswith("Do not trust")
        page.get_by_label("Search").fill("ONERROR")
        assert shown.count() == 2 and HOSTILE[1] in shown.first.inner_text()
        page.keyboard.press("Tab"), page.keyboard.press("ArrowDown")
        assert shown.count() == 1 and shown.locator("mark").all_inner_texts() == ["now"]
        page.get_by_label("Search").fill("")
        page.get_by_role("button").click()
        assert shown.count() > 80 and "\u202e" not in page.content()
        assert page.evaluate("[window.ran, document.scripts.length, document.querySelector('img, i, u')]") == [
            None,
            1,
            None,
        ]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (messages, requests) == ([], [address])


@pytest.mark.parametrize(
    ("given", "order"),
    [
        ("dev/p/corpus.csv other.csv", "dev/p/corpus.csv other.csv"),
        ("test/corpus.csv other.csv", "test/corpus.csv other.csv"),
        ("test/a.csv train/b.csv", "train/b.csv test/a.csv"),
        ("test/data/a.csv train/data/b.csv train/data/c.csv", "train/data/b.csv train/data/c.csv test/data/a.csv"),
        ("test/corpus.csv test/val.csv", "test/corpus.csv test/val.csv"),
        ("train.csv val.csv final.csv", "train.csv val.csv final.csv"),
        ("dev.csv reviews.csv test.csv", "reviews.csv dev.csv test.csv"),
        ("test.csv corpus.csv", "corpus.csv test.csv"),
    ],
)
def test_the_test_split_keeps_a_shared_row(cli, write, given, order):
    for name in given.split():
        write(name, "text\nshared\n")
    report = cli("audit", *given.split(), "-f", "text", "--write", "clean")
    assert [split["split"] for split in report["written"]] == order.split()
    assert [split["kept"] for split in report["written"]] == [0] * order.count(" ") + [1]


def test_a_frame_beside_a_file_in_another_encoding(write):
    write("test.csv", "text\ncafé\n".encode("latin1"))
    splits = {"train": pd.DataFrame({"text": ["café", "tea"]}), "test": "test.csv"}
    assert 'near=0.95, shingle="char:5"' in bg.audit(splits, encoding="latin1", near=0.95)["fix"]
    assert bg.audit(splits, encoding="latin1", fields="text", write="clean").written[0]["leaks"] == 1


def test_a_split_that_loses_no_row_keeps_its_fingerprint(cli, write):
    train = write("train.txt", "alpha\tone two\nbeta\tthree four\nbeta\tthree four\n")
    test = write("test.txt", "delta\tsix\neps\tseven\n")
    cli("audit", train, test, "-f", "2", "--write", "clean")
    manifest = json.loads(Path("clean/manifest.json").read_text())
    assert manifest["inputs"][1] == manifest["outputs"][1]
    assert manifest["inputs"][0]["rows_digest"] != manifest["outputs"][0]["rows_digest"]


def test_benchmarks_are_searched_in_a_column_that_shares_its_name(cli, write):
    item = "the quick brown fox jumps over the lazy dog and then runs far away into the wood"
    train = write("train.csv", f"text,text,label\n1,{item},a\n2,an oak grew very tall,b\n3,an elm fell down there,a\n")
    test = write("test.csv", "text,text,label\n4,rain fell all day long,a\n")
    report = cli("audit", train, test, "--benchmark", write("bench.txt", item + "\n"))
    assert report["contamination"]["benchmarks"][0]["contaminated"] == 1
