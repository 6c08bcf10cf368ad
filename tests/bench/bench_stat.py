"""Counting, beside perf stat."""

import json
import statistics
from collections import defaultdict
from functools import partial
from pathlib import Path

from measure import BPROF, Figures, interleave, output, print_row, ratios


def bench_stat(rounds: int) -> None:
    """hyperfine does the timing: Python's own way to start a program would hide the difference."""
    seconds: Figures = defaultdict(list)

    def time(tool: str) -> None:
        command = f"{tool} stat -- true"
        output("hyperfine", "-N", "-w", "3", "-r", "20", "--export-json", "times.json", command)
        seconds[tool].append(json.loads(Path("times.json").read_text())["results"][0]["median"])

    interleave(rounds, [partial(time, BPROF), partial(time, "perf")])
    ratio = statistics.median(ratios(seconds, BPROF, "perf"))
    own = 1000 * statistics.median(seconds[BPROF])
    print_row("`stat -- true`, over perf stat's time", f"{ratio:.2f}× ({own:.1f} ms)")


PARTS = {"stat": bench_stat}
