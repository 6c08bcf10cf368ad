"""How often `gate` and `diff` are right about a known change, the gate beside hyperfine.

Each round runs one gate in each of the six scenarios, and hyperfine for as long: a minute and a
half or so. `--rounds 100 --only gate` gives the figures out of 100.
"""

import json
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from measure import BPROF, compile_c, output, print_row, run

SECONDS = 0.2
LIMIT = 3
CHANGES = (0, 5, 10)
NEIGHBOURS = {"quiet": 0, "noisy neighbours": 2}


@dataclass
class Score:
    verdicts: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)
    named: int = 0
    hyperfine_fails: int = 0


def calibrate(program: str) -> int:
    trial = 50_000
    seconds = statistics.median(run(program, str(trial), "0").cpu for _ in range(9))
    return round(trial * SECONDS / seconds)


@contextmanager
def neighbours(program: str, count: int) -> Iterator[None]:
    processes = [subprocess.Popen([program]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def hyperfine_change(base: str, head: str, seconds: float) -> float:
    """In percent, by the means that its summary compares. One run of each warms up."""
    runs = max(round(seconds / (2 * run(*base.split()).wall)) - 1, 2)
    output("hyperfine", "-N", "-w1", f"-r{runs}", "--export-json", "times.json", base, head)
    before, after = json.loads(Path("times.json").read_text())["results"]
    return float(100 * (after["mean"] / before["mean"] - 1))


def play(name: str, base: str, head: str, score: Score) -> None:
    began = time.monotonic()
    command = [BPROF, "gate", "--json", "--base", base, "--head", head]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    seconds = time.monotonic() - began
    first = found["functions"][0]["name"] if found["functions"] else None
    peer = hyperfine_change(base, head, seconds)
    score.verdicts[found["verdict"]] += 1
    score.seconds.append(seconds)
    score.named += first == "parse"
    score.hyperfine_fails += peer > LIMIT
    print(
        f"{name}: {found['verdict']} at {found['change_percent']:+.1f}% in {seconds:.1f} s,",
        f"{found['pairs']} pairs {found['pairing']}, names {first}; hyperfine {peer:+.1f}%",
        flush=True,
    )


def bench_gate(rounds: int) -> None:
    program = compile_c("bench/gated")
    job = f"{program} {calibrate(program)}"
    scores: dict[str, Score] = {}
    for _ in range(rounds):
        for machine, count in NEIGHBOURS.items():
            with neighbours(program, count):
                for change in CHANGES:
                    name = f"{machine}, +{change}%"
                    play(name, f"{job} 0", f"{job} {change}", scores.setdefault(name, Score()))

    verdicts = ("pass", "inconclusive", "fail")
    print()
    print_row(f"of {rounds}", *verdicts, "names it", "median time", f"hyperfine over +{LIMIT}%")
    print_row(*["---"] * 7)
    for name, score in scores.items():
        counts = [str(score.verdicts[verdict]) for verdict in verdicts]
        seconds = f"{statistics.median(score.seconds):.1f} s"
        print_row(name, *counts, str(score.named), seconds, str(score.hyperfine_fails))


def regressions(job: list[str], change: int) -> list[Any]:
    """Against the recording before it, which is of the unchanged program."""
    output(BPROF, "record", *job, "0")
    output(BPROF, "record", *job, str(change))
    found = json.loads(output(BPROF, "diff", "--json", "bprof.data.old", "bprof.data"))
    return [row["name"] for row in found["functions"] if row["status"] in ("regressed", "new")]


def bench_diff(rounds: int) -> None:
    program = compile_c("bench/gated")
    job = [program, str(4 * calibrate(program))]
    print()
    print_row("two recordings of 0.8 s", "`diff` reports parse", "and anything else")
    print_row(*["---"] * 3)
    for change, count in ((0, 3 * rounds), (25, rounds), (50, rounds)):
        found = [regressions(job, change) for _ in range(count)]
        right = sum("parse" in names for names in found)
        wrong = sum(any(name != "parse" for name in names) for names in found)
        print_row(f"parse +{4 * change}%", f"{right} of {count}", f"{wrong} of {count}")


PARTS = {"gate": bench_gate, "diff": bench_diff}
