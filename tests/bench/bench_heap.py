"""--heap: the CPU time of program and recorder together, beside heaptrack's, and its error."""

import json
import shutil
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from measure import BPROF, ROOT, Figures, interleave, output, print_row, ratios, run

# Each with the size at which it allocates about 1 GB, and one at which it runs for over a second.
WORKLOADS = {"maps of strings": ("index", 1800, 2400), "malloc and free alone": ("bare", 650, 4000)}
TOOLS: dict[str, list[str]] = {
    "alone": [],
    "--heap": [BPROF, "record", "--heap", "-o", "sampled.data", "--"],
    "--heap=1": [BPROF, "record", "--heap=1", "-o", "exact.data", "--"],
    "heaptrack": ["heaptrack", "-o", "heaptrack"],
}
SHORTER = 8  # than the gigabyte, for the tools that record every block


def time_once(command: list[str], times: list[float]) -> None:
    times.append(run(*command).cpu)


def allocated(path: str) -> int:
    return int(json.loads(output(BPROF, "report", "--json", path))["total"])


def spread(values: list[float], form: str) -> str:
    return f"{form} ({form} to {form})".format(statistics.median(values), min(values), max(values))


def measure(command: list[str], tools: list[str], rounds: int) -> dict[str, str]:
    figures: Figures = defaultdict(list)
    interleave(
        rounds, [partial(time_once, TOOLS[t] + command, figures[t]) for t in ["alone", *tools]]
    )
    return {tool: spread(ratios(figures, tool, "alone"), "{:.2f}x") for tool in tools}


def heap(rounds: int) -> None:
    compiler = ["g++", "-O2", "-g", f"{ROOT}/tests/bench/allocating.cc"]
    output(*compiler, "-o", "allocating")
    output(*compiler, "-o", "counting", "-DCOUNTING", "-fno-builtin")
    exact = ["--heap=1", *(["heaptrack"] if shutil.which("heaptrack") else [])]
    tools = list(TOOLS)[1:]
    print_row(
        "heap: CPU over the program's, median (range)", *tools, "bytes sampled, off the true sum"
    )
    print_row(*["---"] * (len(tools) + 2))
    for name, (kind, gigabyte, long) in WORKLOADS.items():
        cells = measure(["./allocating", kind, str(long)], ["--heap"], rounds)
        cells |= measure(["./allocating", kind, str(gigabyte // SHORTER)], exact, 1)
        run(*TOOLS["--heap"], "./allocating", kind, str(gigabyte))
        truth = int(output("./counting", kind, str(gigabyte)).split()[-1])
        error = f"{allocated('sampled.data') / truth - 1:+.1%} of {truth / 1e9:.1f} GB"
        print_row(name, *(cells.get(tool, "not installed") for tool in tools), error)
    print_row("target", "at most 1.10x", "", "", "within 5%")


PARTS: dict[str, Callable[[int], None]] = {"heap": heap}
