"""Windows, restarts and monitoring."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parent.parent / "golden"
KINDS = [[], ["--no-confirm", "--error-rate", "1e-9"]]


def events(*rows):
    return "".join(json.dumps({"k": key, "t": when}) + "\n" for key, when in rows).encode()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("times", "flags", "kept"),
    [
        ([10, 1, 12], [], 1),
        ([0, 8, 16, 24], [], 2),
        ([0, 8, 16, 24], ["--refresh"], 1),
        ([0, 10, 10.003], ["--resolution", "3ms"], 2),
        (["2024-01-01T00:00:00Z", "2024-01-01 01:00:05+01:00", 1704067230000], [], 2),
    ],
)
def test_event_time(cli, kind, times, flags, kept):
    rows = events(*(("key", when) for when in times))
    assert cli("dedupe", "-f", "k", "--window", "10s", "--time-field", "t", *kind, *flags, stdin=rows)["kept"] == kept


@pytest.mark.parametrize("position", [0, 7, 40])
def test_a_stray_date_does_not_wipe_the_window(cli, position):
    rows = [(n % 30, 1_700_000_000 + n) for n in range(60)] + [(0, 1_700_009_000)]
    rows.insert(position, ("stray", "2099-01-01"))
    report = cli("dedupe", "-f", "k", "--window", "2m", "--time-field", "t", stdin=events(*rows))
    assert (report["kept"], report["gate"]["stray"], report["gate"]["late"]) == (32, 1, 0)


@pytest.mark.parametrize("kind", [*KINDS, ["--near", "--shingle", "char:5"]])
def test_an_unsorted_row_is_dropped_only_for_a_match_within_its_own_window(cli, kind):
    rows = [
        (random.Random(key).randbytes(8).hex(), 1_700_000_000 + key + 600 * visit)
        for key in range(200)
        for visit in range(20)
    ]
    random.Random(4).shuffle(rows)
    report = cli("dedupe", "-f", "k", "--window", "1m", "--time-field", "t", *kind, stdin=events(*rows))
    assert (report["kept"], report["gate"]["late"] > 0) == (4000, True)


def test_a_late_row_is_judged_at_its_own_time(cli):
    present = [(n, 100) for n in range(20)]
    rows = [("a", 95), *present, ("a", 93), ("b", 92), ("b", 92), ("b", 104), ("a", 3)]
    kept = cli.run("dedupe", "-f", "k", "--window", "10s", "--time-field", "t", stdin=events(*rows)).stdout
    assert kept == events(("a", 95), *present, ("b", 92), ("b", 104), ("a", 3))


@pytest.mark.parametrize("output", ["out.txt", "out.parquet"])
def test_a_window_on_the_clock_judges_a_row_when_it_comes_whatever_the_output(cli, port, wait_until, output):
    process = cli.start("dedupe", "--window", "5ms", "-w", output, "--metrics", port, "--json")
    for count in [1, 2]:
        process.stdin.write(b"the same row\n")
        wait_until(lambda count=count: offered(port) == count, seconds=20)
        time.sleep(0.02)
    assert json.loads(process.communicate()[0])["kept"] == 2


def offered(port):
    with contextlib.suppress(OSError):
        return metrics(port)["bloomgate_offered_total"]


def metrics(port):
    lines = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}


def test_a_replay_gives_the_same_rows_at_any_speed(cli):
    chance = random.Random(3)
    rows = events(*((chance.randrange(9), n / 100 - chance.random() / 20) for n in range(200)))
    flags = ["dedupe", "-f", "k", "--window", "100ms", "--time-field", "t"]
    slow = cli.start(*flags)
    for line in rows.splitlines(keepends=True):
        slow.stdin.write(line)
        time.sleep(0.002)
    assert slow.communicate()[0] == cli.run(*flags, stdin=rows).stdout != rows


def test_a_window_on_the_clock_outlasts_a_restart_and_then_ends(cli):
    assert [cli("dedupe", "--state", "long", "--window", "1h", stdin=b"a\n")["kept"] for _ in range(2)] == [1, 0]
    assert cli("dedupe", "--state", "short", "--window", "5ms", stdin=b"a\n")["kept"] == 1
    time.sleep(0.02)
    assert cli("dedupe", "--state", "short", stdin=b"a\n")["kept"] == 1


def test_a_bad_time_is_named(cli):
    message = cli.error("dedupe", "-f", "k", "--window", "1m", "--time-field", "t", stdin=events((1, "01/02/2024")))
    assert "line 1" in message and "01/02/2024" in message
    assert "need a window" in cli.error("dedupe", "--time-field", "t", stdin=b"")
    assert "4096 slices" in cli.error("dedupe", "--window", "1d", "--resolution", "1ms", stdin=b"")


def test_a_rerun_takes_its_settings_and_never_replaces_an_output(cli, write):
    first, second = write("1.csv", "id,t\n1,A\n"), write("2.csv", "id,t\n2,a\n3,b\n")
    cli("dedupe", first, "-f", "t", "--normalize", "--state", "seen", "-w", "out.csv")
    assert "--append" in cli.error("dedupe", second, "--state", "seen", "-w", "out.csv")
    for flags in [["-f", "id"], ["--normalize=url"], ["--capacity", "5"], ["--no-confirm"], ["--window", "1m"]]:
        assert "seen: its" in cli.error("dedupe", second, "--state", "seen", *flags)
    assert "not a stored gate" in cli.error("dedupe", second, "--state", first)
    cli("dedupe", second, "--state", "seen", "-w", "out.csv", "--append")
    assert Path("out.csv").read_text() == "id,t\n1,A\n3,b\n"


def test_a_failed_run_commits_none_of_the_rows_that_it_did_not_write(cli, write):
    good = "a,b\n" + "".join(f"{n},x\n" for n in range(100_000))
    cli.run("dedupe", write("bad.csv", good + "oops\n"), "--state", "seen", "-w", "out.csv", status=2)
    assert cli("dedupe", write("good.csv", good), "--state", "seen", "-w", "out.csv")["kept"] == 100_000


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.smoke
def test_a_signal_finishes_cleanly_and_a_second_writer_is_refused(cli, stop):
    process = cli.start("dedupe", "--state", "seen", "--json")
    process.stdin.write(b"a\nb\nhalf a li")
    assert [process.stdout.readline() for _ in range(2)] == [b"a\n", b"b\n"]
    assert "another writer" in cli.error("dedupe", "--state", "seen")
    process.send_signal(stop)
    assert (process.wait(30), process.stdout.read(), json.loads(process.stderr.read())["kept"]) == (0, b"", 2)
    assert cli.run("dedupe", "--state", "seen", stdin=b"a\nc\n").stdout == b"c\n"


def test_kills_lose_no_row(cli, write):
    """BLOOMGATE_KILLS=200 is the long form."""
    count = int(os.environ.get("BLOOMGATE_ROWS", "60000"))
    rows = [f"row {n} {'x' * 40}" for n in range(count)]
    source, chance = write("in.txt", "\n".join(rows + rows[::3]) + "\n"), random.Random(5)
    start = time.monotonic()
    cli("dedupe", source, "--state", "timing", "-w", "timing.txt", "--append")
    whole_run = time.monotonic() - start
    for number in range(int(os.environ.get("BLOOMGATE_KILLS", "12"))):
        shutil.rmtree("round", ignore_errors=True)
        Path("round").mkdir()
        command = ["dedupe", source, "--state", "round/seen", *KINDS[number % 2], "--capacity", "20k", "--quiet"]
        # Half of the rounds append to a file, and half write to standard output.
        appends = number % 4 < 2
        for name in ["killed", "rerun"]:
            with open(f"round/{name}", "wb") as stdout:
                output = ["-w", "round/out", "--append"] if appends else []
                process = cli.start(*command, *output, stdout=stdout, stderr=subprocess.STDOUT)
            if name == "killed":
                time.sleep(chance.random() * whole_run)
                process.kill()
            assert process.wait() in (0, -signal.SIGKILL)
        if appends:
            assert set(Path("round/out").read_text().splitlines()) == set(rows)
        else:
            assert {
                *Path("round/killed").read_text().splitlines(),
                *Path("round/rerun").read_text().splitlines(),
            } >= set(rows)
        assert cli("dedupe", source, "--state", "round/seen")["kept"] == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.smoke
def test_merge_stats_and_clear(cli, kind):
    for name, rows in {"1": b"a\nb\n", "2": b"b\nc\n"}.items():
        cli("dedupe", "--state", name, "--window", "1h", *kind, stdin=rows)
    assert cli("gate", "merge", "1", "2", "--state", "all")["offered"] == 4
    assert cli.run("dedupe", "--state", "all", stdin=b"a\nc\nd\n").stdout == b"d\n"
    assert cli("gate", "stats", "--state", "all")["settings"]["window"]["length"] == 3_600_000
    assert cli("gate", "clear", "--state", "all")["keys"] == 0
    assert cli("dedupe", "--state", "all", stdin=b"a\n")["kept"] == 1
    cli("dedupe", "--state", "other", stdin=b"")
    assert "same settings" in cli.error("gate", "merge", "other", "--state", "all")
    assert "No such file" in cli.error("gate", "clear", "--state", "none")


@pytest.mark.parametrize("kind", ["exact", "bloom"])
@pytest.mark.parametrize("shape", ["plain", "rotating", "windowed"])
def test_the_first_format_still_opens(cli, kind, shape):
    """Each file has a snapshot of the keys 0 to 29 and a log of 30 to 39, at one key a second."""
    shutil.copy(GOLDEN / f"v1-{kind}-{shape}.bloomgate", "seen")
    flags = ["--time-field", "t"] * (shape == "windowed")
    kept = cli.run("dedupe", "--state", "seen", *flags, stdin=events(*((n, 40) for n in [25, 35, 40, 5]))).stdout
    assert [json.loads(line)["k"] for line in kept.splitlines()] == ([40] if shape == "plain" else [40, 5])


def test_metrics(cli, port):
    process = cli.start("dedupe", "--metrics", port)
    process.stdin.write(b"a\na\nb\n")
    assert [process.stdout.readline() for _ in range(2)] == [b"a\n", b"b\n"]
    figures = metrics(port)
    assert (figures["bloomgate_offered_total"], figures["bloomgate_dropped_total"]) == (3, 1)
    assert figures["bloomgate_fill_ratio"] > 0
    process.communicate()


def test_rows_that_wait_for_a_footer_are_not_committed(cli, write):
    cli("prep", write("a.txt", "".join(f"{n}\n" for n in range(200_000))), "-w", "a.json")
    cli.run("dedupe", "a.json", "--state", "seen", "--capacity", "150k", "--on-full", "error", status=2)
    assert cli("gate", "stats", "--state", "seen")["keys"] == 0


def test_the_window_recovers_from_many_bad_dates(cli):
    flags = ["dedupe", "-f", "k", "--window", "1h", "--time-field", "t"]
    burst = [(n, 1000) for n in range(30)] + [(n, 4e9) for n in range(30, 60)] + [(n, 1001) for n in range(60, 160)]
    assert cli(*flags, stdin=events(*burst, ("a", 2000), ("a", 9000)))["dropped"] == 0
    scattered = [(n, 4e9 + 1e4 * n if n % 10 == 5 else n) for n in range(1000)]
    assert cli(*flags, stdin=events(*scattered, (0, 1001)))["dropped"] == 1


def test_a_bad_row_does_not_undo_what_a_pipe_appended(cli):
    process = cli.start("dedupe", "-w", "out.jsonl", "--append")
    process.stdin.write(b'{"a":1}\n')
    while not Path("out.jsonl").exists():
        time.sleep(0.01)
    process.stdin.write(b"{oops\n")
    assert (process.wait(30), Path("out.jsonl").read_text()) == (2, '{"a":1}\n')


def test_a_state_over_4_gib_reopens(cli):
    if not (room := os.environ.get("BLOOMGATE_SCRATCH")):
        pytest.skip("BLOOMGATE_SCRATCH does not name a folder with 5 GB free")
    with tempfile.TemporaryDirectory(dir=room) as folder:
        state = Path(folder, "seen")
        cli("dedupe", "--state", state, "--no-confirm", "--capacity", "4.4GB", stdin=b"a\nb\n")
        assert state.stat().st_size > 1 << 32
        assert cli.run("dedupe", "--state", state, stdin=b"b\nc\n").stdout == b"c\n"
