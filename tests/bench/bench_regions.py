"""The C library's regions: what a mark costs, and how true short regions are."""

import json
import os
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from measure import BPROF, ROOT, UNPRIVILEGED, Figures, compile_c, interleave, output, print_row

USERS: dict[str, list[str]] = {"root": [], "without privileges": UNPRIVILEGED}

# Each with its target, and the form of its figures.
ROWS = {
    "begin and end": ("at most 200 ns", "{:.0f} ns"),
    "the same, in the thread's CPU time": ("", "{:.0f} ns"),
    "the same, over two looks at the clock": ("", "{:.1f}x"),
    "first guard": ("at most 30 ms", "{:.1f} ms"),
    "100 us regions: profile inside them": ("at least 99%", "{:.2%}"),
    "100 us regions: total, off the true time": ("within 5%", "{:+.1%}"),
}


def measure_once(program: list[str], figures: Figures) -> None:
    first, pair, pair_cpu, clock = map(int, output(*program, "cost").split())
    truth = int(output(*program, "brief"))
    report = json.loads(
        output(BPROF, "report", "--json", "--top", "0", "profile-results/bprof.data")
    )
    inside = sum(row["cumulative"] for row in report["functions"] if row["name"] == "inside")
    values = (
        pair,
        pair_cpu,
        pair / clock,
        first / 1e6,
        inside / report["total"],
        report["total"] / truth - 1,
    )
    for name, value in zip(ROWS, values, strict=True):
        figures[name].append(value)


def regions(rounds: int) -> None:
    os.environ["BPROF"] = BPROF
    program = compile_c("bench/marks", f"-I{ROOT}/include", f"{ROOT}/build/libbprof.a")
    figures: dict[str, Figures] = {user: defaultdict(list) for user in USERS}
    interleave(
        rounds, [partial(measure_once, [*under, program], figures[u]) for u, under in USERS.items()]
    )
    print_row("regions: median (range)", *USERS, "target")
    print_row(*["---"] * (len(USERS) + 2))
    for name, (target, form) in ROWS.items():
        cells = [
            f"{form} ({form} to {form})".format(statistics.median(values), min(values), max(values))
            for values in (figures[user][name] for user in USERS)
        ]
        print_row(name, *cells, target)


PARTS: dict[str, Callable[[int], None]] = {"regions": regions}
