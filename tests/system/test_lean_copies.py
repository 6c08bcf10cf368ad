"""With BPF the kernel copies less of each stack, and the recorder sleeps until it is called."""

import shutil

import pytest
from support import need_bpf, only


@only("root")
@pytest.mark.parametrize("where", ["main", "thread", "fiber"])
def test_a_stack_beyond_the_small_copy_is_whole(bprof, build, where):
    need_bpf(bprof)
    recording = bprof.record(build("middling.c"), where, 300)
    stacks = recording.stacks()
    stacks.whole().assert_path("begin", *["descend"] * 40, "work")
    assert stacks.through("work").whole().total() > 0.95 * stacks.through("work").total()


@only("root")
def test_a_program_that_is_soon_deleted_is_caught_after_a_calm(bprof, build):
    need_bpf(bprof)
    shutil.copy(build("middling.c"), bprof.folder / "brief")
    recording = bprof.record("sh", "-c", "sleep 0.42; ./brief main 70; rm brief")
    recording.stacks().whole().assert_path("begin", *["descend"] * 40, "work")
