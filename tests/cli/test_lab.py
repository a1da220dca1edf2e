import functools
import http.server
import io
import os
import re
import tarfile
import threading
from pathlib import Path
from xml.etree import ElementTree

import bloomgate as bg
import pytest

GROUPS = ["comp.graphics", "rec.sport.hockey", "sci.space"]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory, port):
    """No test may reach the real address."""
    monkeypatch.setenv("BLOOMGATE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("BLOOMGATE_20NEWS_URL", f"http://127.0.0.1:{port}/news")


def counts(report):
    return [[run[name] for name in ["gate", "offered", "trained", "dropped", "bytes"]] for run in report["runs"]]


def test_the_newsgroups_experiment(cli, data):
    archive = data / "20news" / "20news-bydate.tar.gz"
    report = cli("compare", "--data", archive)
    none, exact, bloom = report["runs"]
    assert [row[:4] for row in counts(report)[:2]] == [["none", 2310, 2310, 0], ["exact", 2310, 1777, 533]]
    assert 0 <= 1777 - bloom["trained"] <= 8 and bloom["bytes"] < 3000
    assert min(none["accuracy"], exact["accuracy"], bloom["accuracy"]) >= 0.945
    assert report["probes"] == 1182 and report["false_positives"] <= 18 and round(report["text_bytes"], -5) == 3.3e6

    with tarfile.open(archive) as posts:
        posts.extractall("news", [post for post in posts if any(name in post.name for name in GROUPS)], filter="data")
    again = bg.compare("news", seeds=2).to_dict()
    assert counts(again) == counts(report) and again["runs"][2]["accuracies"] == bloom["accuracies"][:2]


@pytest.mark.smoke
def test_synthetic_data_says_so_in_every_output(cli):
    report = cli("report", "--synthetic", "--seeds", 5, "--out", "out")
    assert report["synthetic"] and report["planted"] == 533 and report["effect"]["margin"] > 0
    texts = [cli.run(command, "--synthetic", "--seeds", 1).stdout.decode() for command in ["compare", "demo"]]
    texts += [Path(name).read_text() for name in report["written"]]
    assert len(texts) == 4 and all("synthetic" in text and "planted" in text for text in texts)
    assert "too few seeds" in texts[0]
    assert cli("compare", "--synthetic", "--seeds", 1, "--seed", 1)["runs"][0]["accuracy"] == pytest.approx(
        report["runs"][0]["accuracies"][1]
    )


def test_a_file_of_ones_own_and_its_name_stays_text(cli, write):
    rows = [f"{['goal team', 'moon orbit'][number % 2]} {number % 300},{number % 2}\n" for number in range(400)]
    name = write("<b>[x](y)&.csv", "Body,Topic\n" + "".join(rows) + "unlabelled,\n")
    report = cli("report", name, "--fields", "body", "--label", "topic", "--seeds", 2)
    assert report["rows"] + report["held_out"] == 400 and (report["planted"], report["skipped"]) == (0, 1)
    assert report["runs"][1]["trained"] + report["probes"] == 300 and report["runs"][1]["accuracy"] == 1
    assert r"\<b\>\[x\](y)\&.csv" in Path("results/results.md").read_text()
    assert "<b>[x](y)&.csv" in "".join(ElementTree.parse("results/results.svg").getroot().itertext())
    assert "add --fields and --label" in cli.error("compare", "--data", name)
    assert 'no field "text"' in cli.error("compare", "--data", name, "--label", "topic")


def test_an_archive_is_never_unpacked(cli):
    with tarfile.open("odd.tar.gz", "w:gz") as archive:
        for name in [f"../../{split}/{group}/1" for split in ["train", "test"] for group in GROUPS]:
            entry = tarfile.TarInfo(name)
            entry.size = len(name)
            archive.addfile(entry, io.BytesIO(name.encode()))
    assert cli("compare", "--data", "odd.tar.gz", "--seeds", 1)["rows"] == 3
    assert not Path("../../train").exists() and not os.listdir(os.environ["BLOOMGATE_CACHE"])
    Path("cut.tar.gz").write_bytes(Path("odd.tar.gz").read_bytes()[:-6])
    assert "cut.tar.gz" in cli.error("compare", "--data", "cut.tar.gz")


def test_a_failed_download_names_the_ways_round_it(cli, write, port):
    write("site/news", "not the archive")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="site")
    with http.server.HTTPServer(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.handle_request).start()
        assert re.search("checksum.*--data.*--synthetic", cli.error("compare"))
    assert not os.listdir(os.environ["BLOOMGATE_CACHE"])


@pytest.mark.smoke
def test_the_demos_false_positive_is_real(cli):
    demo = cli("demo", "--seeds", 1)
    assert [step["new"] for step in demo["insertions"]] == [True, True, True, False]
    mistake = demo["false_positive"]
    assert set(mistake["positions"]) <= set(demo["set"]) and mistake["key"] not in demo["set_by"]
    assert demo["comparison"]["synthetic"]


@pytest.mark.smoke
def test_figures_and_bench(cli):
    charts = [ElementTree.parse(name).getroot() for name in cli("figures", "--out", "out")["written"]]
    assert len(charts) == 4 and all(len(chart.findall(".//{*}circle")) > 5 for chart in charts)
    bloom, grown, exact = cli("bench", "--keys", "20k")["gates"]
    assert 20_000 < bloom["bytes"] < grown["bytes"] < exact["bytes"] and bloom["single"] > 0


@pytest.mark.smoke
def test_doctor_says_how_to_fix_things(cli, start):
    server = start("maxmemory 100mb", "maxmemory-policy allkeys-lru")
    checks = {check["name"]: check for check in cli("doctor", "--redis", server.url)["checks"]}
    assert "noeviction" in checks["redis"]["fix"] and "--synthetic" in checks["data"]["fix"] and not server("DBSIZE")
    server.kill()
    report = cli("doctor", "--redis", server.url, "--data", "none", status=1, env=os.environ | {"TMPDIR": "none"})
    failed = [check["name"] for check in report["checks"] if check["health"] == "failed" and check["fix"]]
    assert failed == ["data", "temporary space", "redis"]
