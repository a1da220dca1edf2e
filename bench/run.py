"""Times bloomgate beside its peers and prints a Markdown table. `make bench` sets it up."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from measure import BUILT, RUNS, WORK, Command, Contender, Result, race, ratio, script, workload
from sharing import classic, redis

Rows = Iterator[str]


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds > 1e-3 else f"{seconds * 1e9:.1f} ns"


def row(work: str, results: Sequence[Result], speed: float | None, memory: float | None = None) -> str:
    """Compares the first result with the best of the others."""
    ours, *peers = results

    def show(result: Result) -> str:
        return duration(result.seconds) + (f", {result.megabytes:.0f} MB" if memory else "")

    faster = ratio(min(peer.seconds for peer in peers) / ours.seconds, speed)
    smaller = ratio(min(peer.megabytes for peer in peers) / ours.megabytes, memory) if memory else ""
    others = "; ".join(f"{peer.name} {show(peer)}" for peer in peers)
    return f"| {work} | {show(ours)} | {others} | {faster} | {smaller} |"


def agreed(*contenders: Contender) -> list[Result]:
    results = race(contenders, RUNS)
    if any(result.answer != results[0].answer for result in results):
        sys.exit(f"the answers differ: {results}")
    return results


def filters(count: int, contenders: Sequence[Contender]) -> list[Result]:
    """Filters err on different keys, so each must call between 99% and all of them new."""
    results = race(contenders, RUNS)
    if not all(0.99 * count <= result.answer <= count for result in results):
        sys.exit(f"a filter is outside its error rate: {results}")
    return results


def bloomgate(*arguments: str | Path) -> list[str | Path]:
    return [BUILT / "bloomgate", *arguments]


def peer(name: str, task: str, *arguments: Path, output: Path | None = None) -> Contender:
    return Contender(name, script("peers.py", task, *arguments, *([output] if output else [])), output)


def gates() -> Rows:
    for count, label, target in [(10**5, "100k", 2), (10**7, "10M", 4), (10**8, "100M", 8)]:
        names = ["batch", "single", "fastbloom", "sbbf"]
        contenders = [Contender(name, [BUILT / "bloomgate-bench", name, str(count)]) for name in names]
        batch, single, fastbloom, sbbf = filters(count, contenders)
        yield row(f"Rust batch offer, {label} keys", [batch, fastbloom], target)
        yield row(f"Rust batch offer, {label} keys", [batch, sbbf], 3 if count == 10**8 else None)
        yield row(f"Rust single offer, {label} keys", [single, fastbloom], 2)


def prep(source: Path, *peers: str) -> list[Result]:
    output = WORK / f"output{source.suffix}"
    ours = Contender("bloomgate", bloomgate("prep", source, "-f", "text", "-w", output, "--json"), output)
    return agreed(ours, *(peer(name, f"{name.lower()}_prep", source, output=output) for name in peers))


def csv() -> Rows:
    yield row("`prep`, CSV, 5M rows", prep(workload("rows.csv"), "DuckDB", "Polars"), 3, 4)


def jsonl() -> Rows:
    yield row("`prep`, JSONL, 400k documents", prep(workload("documents.jsonl"), "DuckDB", "Polars"), 3, 10)


def lines() -> Rows:
    subprocess.run(["cargo", "install", "--quiet", "--root", WORK, "huniq", "runiq"], check=True)
    commands: dict[str, Command] = {
        "bloomgate": bloomgate("dedupe", "--quiet"),
        "huniq": [WORK / "bin" / "huniq"],
        "runiq": [WORK / "bin" / "runiq", "-"],
        "awk": ["awk", "!seen[$0]++"],
    }
    source, output = workload("lines.txt"), WORK / "output.txt"
    contenders = (Contender(name, command, output, source) for name, command in commands.items())
    yield row("`dedupe`, 5M lines, stdin to stdout", agreed(*contenders), 8)


def leakage() -> Rows:
    train, test = workload("rows.csv"), workload("test.csv")
    ours = Contender(
        "bloomgate",
        bloomgate("leakage", train, test, "-f", "text", "--json"),
        answer=lambda report: [report["pairs"][0][level]["rows"] for level in ("exact", "normalized")],
    )
    results = agreed(ours, peer("DuckDB", "duckdb_leakage", train, test))
    yield row("`leakage`, 100k rows against 5M, both levels", results, 6)


def parquet() -> Rows:
    source = workload("rows.parquet")
    yield row("`prep`, Parquet, 5M rows, Snappy in and out", prep(source, "DuckDB"), 1.5)
    command = bloomgate("prep", source, "-f", "text", "--dry-run", "--json")
    ours = Contender("bloomgate", command, answer=lambda report: [report["kept"]])
    yield row("`prep --dry-run`, Parquet, 5M rows", agreed(ours, peer("DuckDB", "duckdb_count", source)), 2)


def fingerprint() -> Rows:
    source = workload("rows.csv")
    command = bloomgate("fingerprint", source, "--rows", "--json")
    ours = Contender("bloomgate", command, answer=lambda report: report["datasets"][0]["rows"])
    command = bloomgate("prep", source, "--dry-run", "--json")
    dry_run = Contender("`prep --dry-run`", command, answer=lambda report: report["rows"])
    yield row("`fingerprint --rows`, CSV, 5M whole rows", agreed(ours, dry_run), 1)


def capped() -> Rows:
    output = WORK / "output.csv"
    command = bloomgate("prep", workload("rows-50m.csv"), "-f", "text", "-w", output, "--json")

    def digest(_: object) -> bytes:
        return subprocess.check_output(bloomgate("fingerprint", output))

    ours = Contender("bloomgate", [*command, "--memory", "256MB"], output, answer=digest)
    results = agreed(ours, Contender("with no cap", command, output, answer=digest))
    yield row("`prep --memory 256MB`, CSV, 50M rows", results, 0.5, 1)


def python() -> Rows:
    def task(name: str, *arguments: str | Path) -> Contender:
        return Contender(name, script("python_side.py", *arguments))

    ways = [task("", "offer"), task("", "offer_many", "list"), task("", "offer_many", "arrow")]
    single, on_list, on_arrow, abloom = filters(10**7, [*ways, task("abloom", "abloom_add")])
    yield row("Python `offer` in a loop, 10M keys", [single, abloom], 1)
    yield row("Python `offer_many`, a list", [on_list, abloom], 2.5)
    yield row("Python `offer_many`, an Arrow column", [on_arrow, abloom], 6)
    source = workload("rows.parquet")
    peers = [task("Polars", "own_way", "polars", source), task("pandas", "own_way", "pandas", source)]
    on_polars, on_pandas, *others = agreed(
        task("", "prep", "polars", source), task("", "prep", "pandas", source), *peers
    )
    yield row("Python `prep`, a Polars frame of 5M rows", [on_polars, *others], 2)
    yield row("Python `prep`, a pandas frame of 5M rows", [on_pandas, *others], 2)


def dropping(name: str, source: Path, *options: str | Path) -> Contender:
    """`prep`, file to file. Its answer is the rows that it drops."""
    output, evidence = WORK / f"output{source.suffix}", WORK / "dropped.jsonl"
    command = bloomgate("prep", source, *options, "-w", output, "--dropped", evidence, "--json")
    return Contender(
        name, command, leaves=output, answer=lambda _: [json.loads(line)["row"] for line in evidence.open()]
    )


def near() -> Rows:
    for work, name, speed, memory in [("100k documents", "edited", 8, 3), ("500k short rows", "edited-short", 6, None)]:
        source = workload(f"{name}.jsonl")
        truth = set(json.loads(subprocess.check_output(script("similar.py", "near_truth", source)))["answer"])
        peers = [Contender(peer, script("similar.py", peer, source)) for peer in ["rensa", "gaoya"]]
        results = race([dropping("bloomgate", source, "-f", "text", "--near", "--shingle", "word:5"), *peers], RUNS)
        for result in results:
            right = len(truth.intersection(result.answer))
            result.name += f" (precision {right / len(result.answer):.4g}, recall {right / len(truth):.5g})"
        yield row(f"`prep --near`, {work}; {results[0].name}", results, speed, memory)


def near_scale() -> Rows:
    sizes = {"": "edited-1m", "100k:": "edited"}
    ways = [dropping(name, workload(f"{size}.jsonl"), "-f", "text", "--near") for name, size in sizes.items()]
    yield row("`prep --near`, 1M documents", race(ways, RUNS), 1 / 15, 0.1)


def contamination() -> Rows:
    corpus, items = workload("documents.jsonl"), Path(os.environ["BLOOMGATE_DATA"], "gsm8k", "test.jsonl")
    command = bloomgate(
        "contamination", corpus, "-f", "text", "--benchmark", items, "--benchmark-fields", "question", "--json"
    )
    ours = Contender("bloomgate", command, answer=lambda report: report["contaminated_rows"])
    results = agreed(ours, Contender("a Python set", script("similar.py", "ngram_set", corpus, items)))
    yield row("`contamination`, GSM8K against 400k documents", results, 25)


def vectors() -> Rows:
    source = workload("vectors.npy")
    ours = dropping("bloomgate", workload("ids.csv"), "--vectors", source, "--cosine", "0.95")
    yield row(
        "`prep --vectors`, 50k x 256", agreed(ours, Contender("NumPy", script("similar.py", "matmul", source))), 2.5
    )


def spark() -> Rows:
    for work, source, peer, target in [
        ("exact", "documents", "`dropDuplicates`", 1),
        ("near", "edited", "`MinHashLSH`", 10),
    ]:
        printed = subprocess.check_output(script("cluster.py", work, workload(f"{source}.jsonl"), str(RUNS)))
        (ours, kept), (theirs, kept_too) = json.loads(printed)
        # MinHashLSH also drops a row for a match that is dropped itself.
        if abs(kept - kept_too) > (work == "near") * 0.01 * kept:
            sys.exit(f"the answers differ: {kept} and {kept_too}")
        yield row(f"Spark `prep`, {work}", [Result("", ours, 0, kept), Result(peer, theirs, 0, kept_too)], target)


def shapes() -> Rows:
    yield subprocess.check_output(script("shapes.py", WORK / "shapes"), text=True)


def learner() -> Rows:
    ways = {"": "ours", "scikit-learn in one batch": "batch"}
    results = agreed(*(Contender(name, script("python_side.py", "learn", way)) for name, way in ways.items()))
    yield row("`OnlineClassifier.observe`, 1,777 posts one by one", results, 8)


def streams() -> Rows:
    def gate(name: str, contender: str, count: int) -> Contender:
        return Contender(name, [BUILT / "bloomgate-bench", contender, str(count)])

    for kind, prefix in [("Bloom", ""), ("exact", "exact-")]:
        for count, label in [(10**6, "1M"), (10**7, "10M")]:
            plain = gate("with no window", prefix + "batch", count)
            results = race([gate("", prefix + "window", count), plain], RUNS)
            yield row(f"A 12-slice window, {kind}, {label} keys in it", results, 0.25)
    long, short = race([gate("", "flow", 10**8), gate("5M keys:", "flow", 5 * 10**6)], RUNS)
    yield row("100M keys through a window of 1M", [long, short], None, 0.95)

    source, output, state = workload("lines.txt"), WORK / "output.txt", WORK / "state"
    command = bloomgate("dedupe", "--quiet")
    stored = Contender("", [*command, "--state", state], output, source, leaves=state)
    yield row("`dedupe --state`, 5M lines", agreed(stored, Contender("with no state", command, output, source)), 0.67)


BENCHMARKS: list[Callable[[], Rows]] = [
    gates,
    csv,
    jsonl,
    lines,
    leakage,
    parquet,
    fingerprint,
    capped,
    python,
    near,
    near_scale,
    contamination,
    vectors,
    spark,
    learner,
    streams,
    redis,
    classic,
    shapes,
]


def main() -> None:
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    names = parser.parse_args().names or list(known)
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark is called {unknown.pop()}")
    print("| Work | bloomgate | Peers | Faster (target) | Less memory (target) |\n|---|---|---|---|---|")
    for name in names:
        for line in known[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
