"""Stacks beyond the kernel's 64 KB: copied by BPF, spliced from frame pointers, or guessed."""

import json

import pytest
from support import alone, only

BPF_CALL = 321
CASES = {
    "recursion": (10000, ("choose", *["recurse"] * 10000, "work")),
    "frame": (0, ("choose", "huge_frame", "work")),
}


def need_bpf(bprof):
    findings = json.loads(bprof.run("doctor", "--json").stdout)["findings"]
    (finding,) = [finding for finding in findings if finding["topic"] == "deep-stacks"]
    if finding["verdict"] != "ok":
        pytest.skip(finding["message"])


@only("root", "sanitized")
@pytest.mark.parametrize("where", [(), ("thread",)])
@pytest.mark.parametrize("kind", CASES)
@alone
def test_copied_exactly(bprof, build, kind, where):
    need_bpf(bprof)
    size, path = CASES[kind]
    stacks = bprof.record("-F", 199, build("deep.c"), kind, size, 600, *where).stacks()
    stacks.whole().assert_path(*path)
    assert stacks.through("work").whole().total() > 0.9 * stacks.through("work").total()


@only("root")
def test_exact_copies_tell_alternating_callers_apart(bprof, build):
    need_bpf(bprof)
    recording = bprof.record(build("deep.c"), "alternate", 50000, 400)
    recording.stacks().whole().assert_path("caller_a", "huge_frame", "work_for_a", at_least=100)
    recording.stacks().whole().assert_path("caller_b", "huge_frame", "work_for_b", at_least=100)
    assert recording.json()["quality"]["guessed_stacks"] == 0


@pytest.mark.parametrize("where", [(), ("thread",)])
@pytest.mark.parametrize("kind", CASES)
@alone
def test_guessed_and_marked(bprof, build, kind, where):
    size, path = CASES[kind]
    recording = bprof.record("--no-bpf", "-F", 199, build("deep.c"), kind, size, 1000, *where)
    stacks = recording.stacks().through("work")
    stacks.whole().assert_path(*path, at_least=0.6 * stacks.total())
    assert recording.json()["quality"]["guessed_stacks"] >= stacks.whole().total()
    assert "guessed" in recording.text()


def test_frame_pointers_are_exact(bprof, build):
    recording = bprof.record(
        "--no-bpf", build("deep.c", "-fno-omit-frame-pointer"), "frame", 0, 150
    )
    recording.stacks().assert_path("main", "choose", "huge_frame", "work")
    assert recording.json()["quality"]["guessed_stacks"] == 0


@only("user", "sanitized")
@pytest.mark.parametrize("steps", [3000, 300000, 3000000])
@pytest.mark.parametrize("kind", ["alternate", "lopsided"])
def test_alternating_callers_are_never_confused(bprof, build, kind, steps):
    stacks = bprof.record("--no-bpf", build("deep.c"), kind, steps, 1000).stacks()
    assert stacks.through("work_for_a").total() > 100 and stacks.through("work_for_b").total() > 10
    assert not stacks.through("caller_a", "work_for_b")
    assert not stacks.through("caller_b", "work_for_a")


@only("root")
def test_carries_on_when_bpf_is_refused(bprof, build):
    under = (build("deny.c"), BPF_CALL)
    recording = bprof.record(build("deep.c"), "frame", 0, 400, under=under)
    assert recording.json()["quality"]["guessed_stacks"] > 100


def test_raw_recording_shows_the_cut(bprof, build):
    recording = bprof.record("--raw", build("deep.c"), "recursion", 5000, 200)
    assert {stack[:2] for stack in recording.stacks().through("work")} == {("[cut]", "recurse")}
    assert "cut-stacks" in recording.warnings()


@only("root")
def test_two_events_do_not_swap_their_copies(bprof, build):
    need_bpf(bprof)
    recording = bprof.record("-e", "cpu-clock,task-clock", build("deep.c"), "alternate", 50000, 500)
    for metric in ("cpu-clock", "task-clock"):
        stacks = recording.stacks("--metric", metric).whole()
        stacks.assert_path("caller_a", "huge_frame", "work_for_a")
        stacks.assert_path("caller_b", "huge_frame", "work_for_b")


@only("user")
@alone
def test_no_guess_across_a_stall(bprof, build):
    """A run in which bprof catches the caller changing has no guesses at all, and shows little."""
    for _ in range(15):
        stacks = bprof.record("--no-bpf", build("deep.c"), "interlude", 20000000).stacks()
        assert stacks.through("work_for_b") and not stacks.through("caller_a", "work_for_b")
        if stacks.through("caller_a", "work_for_a"):
            return
    pytest.fail("no caller was ever guessed")
