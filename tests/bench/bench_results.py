"""The results folder and each export, beside the export of folded stacks."""

import functools
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

from measure import BPROF, ROOT, Figures, interleave, output, print_row, run

FORMATS = "svg html pprof speedscope firefox callgrind d3 json bprof".split()


@functools.cache
def large_profile(scale: int = 1, stack_scale: int = 0) -> str:
    """A million samples in 100,000 distinct stacks, times the scale. Returns the file's name."""
    generator, name = "build/tests/bench/large", f"large-{scale}-{stack_scale}.data"
    output("make", "-C", str(ROOT), generator)
    with open(name, "wb") as file:
        command = [str(ROOT / generator), str(scale * 10**6), str((stack_scale or scale) * 10**5)]
        subprocess.run(command, stdout=file, check=True)
    return name


def write_folder(scale: int) -> list[str]:
    return [BPROF, "report", "--dir", f"folder-{scale}", large_profile(scale)]


def in_folder(scale: int, name: str) -> str:
    """A file of the large profile's results folder, which the benchmarks share."""
    if not Path(f"folder-{scale}").exists():
        run(*write_folder(scale))
    return f"folder-{scale}/{name}"


def export(name: str, scale: int) -> list[str]:
    return [BPROF, "export", "--format", name, "-o", f"{name}-{scale}.out", large_profile(scale)]


def measure(rounds: int, commands: dict[str, list[str]]) -> tuple[Figures, Figures]:
    """Seconds and megabytes."""
    seconds: Figures = defaultdict(list)
    memory: Figures = defaultdict(list)

    def step(name: str) -> None:
        done = run(*commands[name])
        seconds[name].append(done.wall)
        memory[name].append(done.megabytes)

    interleave(rounds, [functools.partial(step, name) for name in commands])
    return seconds, memory


def megabytes(path: str) -> str:
    return f"{Path(path).stat().st_size / 1e6:.2f} MB"


def bench_folder(rounds: int) -> None:
    commands = {}
    for scale in (1, 10):
        commands[f"folded {scale}"] = export("folded", scale)
        commands[f"folder {scale}"] = write_folder(scale)
    seconds, memory = measure(min(rounds, 3), commands)
    median = {name: statistics.median(times) for name, times in seconds.items()}
    for scale in (1, 10):
        folder, folded = median[f"folder {scale}"], median[f"folded {scale}"]
        size = f"{scale * 10**6:,} samples, {scale * 10**5:,} stacks"
        print_row(f"results folder, {size}", f"{folder:.2f} s, {folder / folded:.1f}× folded")
        if scale == 1:
            verdict = "met" if folder <= 2 * folded + 1 else "missed"
            print_row("its limit, twice folded plus a second", f"{2 * folded + 1:.2f} s: {verdict}")
        for name in ("flamegraph.svg", "report.html"):
            print_row(f"{name}, {size}", megabytes(in_folder(scale, name)))
    print_row(
        "results folder for ten times the profile",
        f"{median['folder 10'] / median['folder 1']:.1f}× the time "
        f"(folded: {median['folded 10'] / median['folded 1']:.1f}×), "
        f"{max(memory['folder 10']) / max(memory['folder 1']):.1f}× the memory "
        f"({max(memory['folder 10']):.0f} MB)",
    )


def bench_exports(rounds: int) -> None:
    seconds, _ = measure(rounds, {name: export(name, 1) for name in ("folded", *FORMATS)})
    median = {name: statistics.median(times) for name, times in seconds.items()}
    for name, time in median.items():
        print_row(
            f"`export --format {name}`, a million samples",
            f"{time:.2f} s, {time / median['folded']:.1f}× folded, {megabytes(f'{name}-1.out')}",
        )


PARTS = {"folder": bench_folder, "exports": bench_exports}
