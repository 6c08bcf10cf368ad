"""How often `gate` and `diff` are right about a known change, the gate beside hyperfine.

A round is one gate in each of the six scenarios, about half a minute. Every third round, hyperfine
follows each gate for as long. `--rounds 100 --only gate` gives the figures out of 100.
"""

import itertools
import json
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from measure import BPROF, compile_c, output, print_row, run

SECONDS = 0.2
LIMIT = 3
CHANGES = (0, 5, 10)
PEER_EVERY = 3

# Neighbours, and gates at a time. Where noise is wanted, a second gate is more of it for free.
MACHINES = {"quiet": (0, 1), "noisy neighbours": (1, 2)}


@dataclass
class Score:
    verdicts: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)
    named: int = 0
    hyperfine: list[float] = field(default_factory=list)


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


def hyperfine_change(base: str, head: str, seconds: float, file: Path) -> float:
    """In percent, by the means that its summary compares. One run of each warms up."""
    began = time.monotonic()
    output(*base.split())
    runs = max(round(seconds / (2 * (time.monotonic() - began))) - 1, 2)
    output("hyperfine", "-N", "-w1", f"-r{runs}", "--export-json", str(file), base, head)
    before, after = json.loads(file.read_text())["results"]
    return float(100 * (after["mean"] / before["mean"] - 1))


def play(job: str, change: int, number: int, name: str, score: Score) -> None:
    """Only at +10% is the function asked for; the verdict is the same without."""
    base, head = f"{job} 0", f"{job} {change}"
    command = [BPROF, "gate", "--json", "--base", base, "--head", head]
    command += [] if change == 10 else ["--no-functions"]
    began = time.monotonic()
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    seconds = time.monotonic() - began
    first = found["functions"][0]["name"] if found["functions"] else None
    score.verdicts[found["verdict"]] += 1
    score.seconds.append(seconds)
    score.named += first == "parse"
    news = f"{name}: {found['verdict']} at {found['change_percent']:+.1f}% in {seconds:.1f} s, "
    news += f"{found['pairs']} pairs {found['pairing']}, names {first}"
    if number % PEER_EVERY == 0:
        peer = hyperfine_change(base, head, seconds, Path(f"{number}-{change}.json"))
        score.hyperfine.append(peer)
        news += f"; hyperfine {peer:+.1f}%"
    print(news, flush=True)


def bench_gate(rounds: int) -> None:
    program = compile_c("bench/gated")
    job = f"{program} {calibrate(program)}"
    scores: dict[str, Score] = {}
    for machine, (count, at_once) in MACHINES.items():
        with neighbours(program, count), ThreadPoolExecutor(at_once) as pool:
            games = []
            for number, change in itertools.product(range(rounds), CHANGES):
                name = f"{machine}, +{change}%"
                score = scores.setdefault(name, Score())
                games.append(pool.submit(play, job, change, number, name, score))
            for game in games:
                game.result()

    verdicts = ("pass", "inconclusive", "fail")
    print()
    print_row(f"of {rounds}", *verdicts, "names it", "median time", f"hyperfine over +{LIMIT}%")
    print_row(*["---"] * 7)
    for name, score in scores.items():
        counts = [str(score.verdicts[verdict]) for verdict in verdicts]
        named = str(score.named) if name.endswith("+10%") else "not asked"
        seconds = f"{statistics.median(score.seconds):.1f} s"
        peer = f"{sum(change > LIMIT for change in score.hyperfine)} of {len(score.hyperfine)}"
        print_row(name, *counts, named, seconds, peer)


def compare(base: str, head: str) -> dict[str, str]:
    """The status of each function that grew."""
    found = json.loads(output(BPROF, "diff", "--json", base, head))
    return {row["name"]: row["status"] for row in found["functions"] if row["change"] > 0}


def bench_diff(rounds: int) -> None:
    """Each recording is compared with every other of the unchanged program."""
    program = compile_c("bench/gated")
    job = [program, str(4 * calibrate(program))]
    changes = (0, 8, 25)
    for number, change in itertools.product(range(rounds), changes):
        output(BPROF, "record", "-o", f"{number}-{change}.data", *job, str(change))
    print()
    print_row(
        f"{rounds} recordings of 0.8 s each", "parse regressed", "unsure", "another regressed"
    )
    print_row(*["---"] * 4)
    for change in changes:
        found = [
            compare(f"{base}-0.data", f"{head}-{change}.data")
            for base, head in itertools.permutations(range(rounds), 2)
        ]
        parse = Counter(statuses.pop("parse", None) for statuses in found)
        wrong = sum(bool({"regressed", "new"} & set(statuses.values())) for statuses in found)
        counts = (parse["regressed"], parse["unsure"], wrong)
        print_row(f"parse +{4 * change}%", *(f"{count} of {len(found)}" for count in counts))


PARTS = {"gate": bench_gate, "diff": bench_diff}
