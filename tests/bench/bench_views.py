"""Filters beside a plain report, annotate beside perf's, and the live view over time."""

import statistics
from collections import defaultdict
from functools import partial

from bench_results import large_profile, measure
from measure import BPROF, ROOT, Figures, Run, compile_c, interleave, output, print_row, ratios, run

FILTERS = {
    "--focus": ["--focus", "step1[0-9]$"],
    "--hide": ["--hide", "helper|step.*7$"],
    "--own": ["--own"],
    "--thread and --time": ["--thread", "worker-[12]", "--time", "10-"],
}


def median_ratio(figures: Figures, top: str, bottom: str) -> str:
    return f"{statistics.median(ratios(figures, top, bottom)):.2f}×"


def bench_filters(rounds: int) -> None:
    report = [BPROF, "report", large_profile()]
    commands = {name: [*report, *options] for name, options in FILTERS.items()}
    commands |= {"plain": report, "annotate": [BPROF, "annotate", "helper1", large_profile()]}
    seconds, _ = measure(rounds, commands)
    for name in (*FILTERS, "annotate"):
        print_row(
            f"{name} over a plain report, 1,000,000 samples", median_ratio(seconds, name, "plain")
        )


def bench_annotate(rounds: int) -> None:
    words = output(str(ROOT / "tests/bench/job"), "words", ".").strip()
    run(BPROF, "record", words, "20")
    run("perf", "record", "-F", "999", words, "20")
    commands = {
        "bprof": [BPROF, "annotate", "--asm", "--context", "9999", "words::main"],
        "perf": ["perf", "annotate", "--stdio", "-s", "words::main"],
    }
    seconds, _ = measure(rounds, commands)
    print_row("time of annotate --asm over perf's", median_ratio(seconds, "bprof", "perf"))


def bench_top(rounds: int) -> None:
    program = compile_c("programs/wander")
    runs: dict[int, list[Run]] = defaultdict(list)

    def watch(seconds: int) -> None:
        pace = ["--interval", "200ms", "--window", "500ms"]
        runs[seconds].append(run(BPROF, "top", *pace, "-d", str(seconds), program))

    interleave(min(rounds, 3), [partial(watch, 2), partial(watch, 20)])
    short, long = (statistics.median(done.megabytes for done in runs[time]) for time in (2, 20))
    print_row(
        "memory of top for ten times the run, every stack a new one",
        f"{long / short:.2f}× ({long:.0f} MB)",
    )


PARTS = {"filters": bench_filters, "annotate": bench_annotate, "top": bench_top}
