"""Time profiling of runtimes: CPU time beyond what the runtime spends on its own perf map."""

import os
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from measure import BPROF, ROOT, Figures, output, print_row, ratios

PROGRAMS = ROOT / "tests/programs/runtimes"
NODE_MAP = ["--perf-basic-prof-only-functions", "--interpreted-frames-native-stack"]
JAVA_MAP = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer"]
JAVASCRIPT = """
const rows = Array.from({ length: 5000 }, (_, id) => ({ id, text: `row ${id}` }));
for (let i = 0; i < 450; i++)
    JSON.parse(JSON.stringify(rows)).sort((a, b) => a.text < b.text ? 1 : -1);
"""
WASM = """
const imports = { wasi_snapshot_preview1: { proc_exit() {}, sched_yield() {} } };
const module = new WebAssembly.Module(fs.readFileSync("../pair.wasm"));
new WebAssembly.Instance(module, imports).exports.fib(40);
"""
PYTHON = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(35)"

Variants = dict[str, tuple[list[str], list[str]]]

# The runtime, what comes before its options for a map, those options, and what comes after.
WORKLOADS: dict[str, tuple[str, list[str], list[str], list[str]]] = {
    "JavaScript in Node": ("node", [], NODE_MAP, ["-e", JAVASCRIPT]),
    "WebAssembly in Node": ("node", [], NODE_MAP, ["-e", WASM]),
    "wasmer": ("wasmer", ["run"], ["--profiler", "perfmap"], ["--disable-cache", "../pair.wasm"]),
    "wasmtime in wizer": ("wizer", [], [], ["../pair.wasm", "--allow-wasi", "-o", "out.wasm"]),
    "Python 3.13": ("python3.13", [], ["-Xperf"], ["-c", PYTHON]),
    "Java": ("java", [], JAVA_MAP, ["-cp", "..", "Fib"]),
}


def find(name: str) -> str | None:
    places = [
        *ROOT.glob(f"build/runtimes/*/bin/{name}"),
        *ROOT.glob(f"node_modules/@bytecodealliance/*/{name}"),
    ]
    return str(places[0]) if places else shutil.which(name)


def time_together(variants: Variants, figures: Figures) -> None:
    """One run's CPU time differs from the next by more than a profiler adds. So the variants, each
    a recorder and a command, take turns on one CPU, where all meet the same noise. With the same
    options in every run, the map is the user's, and stays."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "../timed", "times"]
    noting_pid = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh"]
    running = {}
    for name, (recorder, command) in variants.items():
        Path(name).mkdir(exist_ok=True)
        running[name] = subprocess.Popen(
            [*recorder, *pinned, *noting_pid, *command],
            cwd=name,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    for name, process in running.items():
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"bench: this failed: {' '.join(variants[name][1])}")
        figures[name].append(float(Path(name, "times").read_text().split()[0]))
        figures[f"{name}, whole"].append(usage.ru_utime + usage.ru_stime)
        Path(f"/tmp/perf-{Path(name, 'pid').read_text().strip()}.map").unlink(missing_ok=True)


def change(figures: Figures, top: str, bottom: str) -> str:
    changes = [100 * (ratio - 1) for ratio in ratios(figures, top, bottom)]
    error = 2 * statistics.stdev(changes) / len(changes) ** 0.5
    return f"{statistics.mean(changes):+.1f}% ± {error:.1f}"


def build_workloads() -> None:
    Path("pair.wat").write_text((PROGRAMS / "pair.wat").read_text().replace("36", "40"))
    output("wat2wasm", "--debug-names", "pair.wat")
    Path("Fib.java").write_text((PROGRAMS / "Fib.java").read_text().replace("39", "42"))
    if shutil.which("javac"):
        output("javac", "Fib.java")


def jit(rounds: int) -> None:
    build_workloads()
    titles = ["the map alone", "the program under bprof, beyond that", "with bprof's own CPU"]
    print_row("CPU time of runtimes", *titles)
    print_row(*["---"] * 4)
    for title, (name, before, options, after) in WORKLOADS.items():
        if not (program := find(name)):
            print_row(title, "not installed", "", "")
            continue
        figures: Figures = defaultdict(list)
        mapping = [program, *before, *options, *after]
        variants: Variants = {
            "plain": ([], [program, *before, *after]),
            "map": ([], mapping),
            "bprof": ([BPROF, "record", "--"], mapping),
        }
        for _ in range(rounds):
            time_together(variants, figures)
        print_row(
            title,
            change(figures, "map", "plain"),
            change(figures, "bprof", "map"),
            change(figures, "bprof, whole", "map, whole"),
        )
    print_row("target", "", "at most +3%", "")


PARTS: dict[str, Callable[[int], None]] = {"jit": jit}
