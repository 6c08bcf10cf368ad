"""Recording and reporting, beside perf."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import (
    BPROF,
    JOBS,
    ROOT,
    UNPRIVILEGED,
    Figures,
    Run,
    interleave,
    output,
    print_row,
    ratios,
    run,
)

RECORD = [BPROF, "record", "-F", "999", "--"]
PERF_RECORD = "perf record -q -N -F 999 --call-graph dwarf -o perf.data --".split()
PERF_REPORT = "perf report --stdio --no-inline -i perf.data".split()

PROFILERS: dict[str, list[str]] = {
    "alone": [],
    "bprof": RECORD,
    "perf": PERF_RECORD,
    "no stacks": [BPROF, "record", "--call-graph", "none", "--"],
}
USERS: dict[str, list[str]] = {"": [], ", without privileges": UNPRIVILEGED}


def report() -> Any:
    return json.loads(output(BPROF, "report", "--json"))


def whole_percent() -> float:
    found = report()
    return float(100 * found["quality"]["complete_stacks"] / found["samples"])


def measure_job(name: str, rounds: int) -> Figures:
    command = ["./timed", "times", *output(str(ROOT / "tests/bench/job"), name, ".").split()]
    figures: Figures = defaultdict(list)

    def profile(tool: str, record: list[str], show: list[str], file: str) -> tuple[Run, float]:
        recorded = run(*record, *command)
        cpu, recorder_cpu, exited = map(float, Path("times").read_text().split())
        shown = run(*show)
        figures[f"{tool} cpu"].append(cpu)
        figures[f"{tool} bytes"].append(Path(file).stat().st_size)
        figures[f"{tool} report"].append(shown.wall)
        figures[f"{tool} memory"].append(shown.megabytes)
        figures[f"{tool} wait"].append(recorded.ended - exited + shown.wall)
        recorded.cpu -= cpu
        return recorded, recorder_cpu

    def alone() -> None:
        run(*command)
        figures["alone cpu"].append(float(Path("times").read_text().split()[0]))

    def with_bprof() -> None:
        recorded, recorder_cpu = profile("bprof", RECORD, [BPROF, "report"], "bprof.data")
        samples = report()["samples"]
        figures["per sample"].append(1e6 * recorder_cpu / samples)
        figures["all per sample"].append(1e6 * recorded.cpu / samples)
        figures["whole"].append(whole_percent())

    def with_perf() -> None:
        profile("perf", PERF_RECORD, PERF_REPORT, "perf.data")

    def unprivileged() -> None:
        run(*UNPRIVILEGED, *RECORD, *command)
        figures["user whole"].append(whole_percent())

    interleave(rounds, [alone, with_bprof, with_perf, unprivileged])
    return figures


def median(key: str, form: str) -> Callable[[Figures], str]:
    return lambda figures: form.format(statistics.median(figures[key]))


def against_perf(key: str, scale: float, unit: str) -> Callable[[Figures], str]:
    def cell(figures: Figures) -> str:
        ratio = statistics.median(ratios(figures, f"perf {key}", f"bprof {key}"))
        return f"1/{ratio:.0f} ({scale * statistics.median(figures[f'bprof {key}']):.0f} {unit})"

    return cell


def overhead(tool: str) -> Callable[[Figures], str]:
    def cell(figures: Figures) -> str:
        changes = [100 * (ratio - 1) for ratio in ratios(figures, f"{tool} cpu", "alone cpu")]
        error = 2 * statistics.stdev(changes) / len(changes) ** 0.5
        return f"{statistics.mean(changes):+.1f}% ± {error:.1f}"

    return cell


JOB_ROWS = {
    "stacks that reach their root": median("whole", "{:.2f}%"),
    "the same without privileges": median("user whole", "{:.2f}%"),
    "file size": against_perf("bytes", 1 / 1024, "KB"),
    "time of `report`": against_perf("report", 1000, "ms"),
    "memory of `report`": against_perf("memory", 1, "MB"),
    "from exit to printed report": against_perf("wait", 1000, "ms"),
    "the program's CPU time": overhead("bprof"),
    "the same under perf": overhead("perf"),
    "recorder CPU per sample": median("per sample", "{:.1f} µs"),
    "the same with start-up and naming": median("all per sample", "{:.0f} µs"),
}


def bench_jobs(rounds: int) -> None:
    results = [measure_job(name, rounds) for name in JOBS]
    print_row("", *JOBS)
    print_row(*["---"] * (len(JOBS) + 1))
    for title, cell in JOB_ROWS.items():
        print_row(title, *map(cell, results))


def bench_start(rounds: int) -> None:
    times: Figures = defaultdict(list)
    commands = {"bprof": RECORD, "user": UNPRIVILEGED + RECORD, "perf": PERF_RECORD}
    for _ in range(3 * rounds):
        for name, command in commands.items():
            times[name].append(run(*command, "true").wall)
    for name, title in (("bprof", "`record -- true`"), ("user", "the same without privileges")):
        ratio = statistics.median(ratios(times, "perf", name))
        print_row(
            title, f"1/{ratio:.0f} of perf's ({1000 * statistics.median(times[name]):.0f} ms)"
        )


def bench_interrupts(rounds: int) -> None:
    for kilobytes in ("2", "60"):
        shares: Figures = defaultdict(list)
        for _ in range(3 * rounds):
            for name, command in PROFILERS.items():
                shares[name].append(100 * float(output(*command, "./stolen", kilobytes, "250")))
        cells = []
        for name in list(PROFILERS)[1:]:
            pairs = zip(shares[name], shares["alone"], strict=True)
            cells.append(f"{name} {statistics.median(a - b for a, b in pairs):.1f}%")
        print_row(f"time lost to sampling on a {kilobytes} KB stack", ", ".join(cells))


def bench_loss(rounds: int) -> None:
    for title, prefix in USERS.items():
        lost = samples = 0
        for _ in range(rounds):
            run(*prefix, BPROF, "record", "-F", "10000", "./tasks", "named", "2", "2000")
            found = report()
            lost += found["quality"]["lost_samples"]
            samples += found["samples"]
        print_row(f"lost samples, 2 busy threads at 10 kHz{title}", f"{lost} of {samples:,}")


def bench_crowds(_: int) -> None:
    crowds = {
        "1,000 threads": ["./tasks", "crowd", "1000", "3"],
        "5,000 short programs": ["./tasks", "spawn", "5000", "0", "./chain", "2"],
    }
    tight = [*UNPRIVILEGED, "prlimit", "--memlock=65536", "--nofile=256"]
    for title, command in crowds.items():
        cells = []
        for prefix in (*USERS.values(), ["setsid", *UNPRIVILEGED], tight):
            run(*prefix, *RECORD, *command)
            cells.append(str(report()["quality"]["lost_samples"]))
        print_row(f"lost samples, {title}: root, user, contained, tight limits", ", ".join(cells))


def bench_growth(_: int) -> None:
    words = output(str(ROOT / "tests/bench/job"), "words", ".").strip()
    memory, seconds = [], []
    for rounds in ("50", "500"):
        memory.append(run(*RECORD, words, rounds).megabytes)
        seconds.append(min(run(BPROF, "report").wall for _ in range(5)))
    print_row(
        "recorder memory for ten times the run",
        f"{memory[1] / memory[0]:.2f}× ({memory[1]:.0f} MB)",
    )
    print_row("time of `report` for ten times the run", f"{seconds[1] / seconds[0]:.1f}×")

    output("rustc", "-g", "-o", "debug-build", str(ROOT / "tests/bench/words.rs"))
    recorded = run(BPROF, "run", "-F", "4000", "./timed", "times", "./debug-build", "10")
    wait = recorded.ended - float(Path("times").read_text().split()[2])
    print_row(f"exit to report, Rust debug build, {report()['samples']:,} samples", f"{wait:.2f} s")


PARTS = {
    "jobs": bench_jobs,
    "start": bench_start,
    "interrupts": bench_interrupts,
    "loss": bench_loss,
    "crowds": bench_crowds,
    "growth": bench_growth,
}
