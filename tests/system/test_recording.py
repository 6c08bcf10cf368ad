"""What is sampled and counted, against workloads whose shares and counts are known."""

import re
import signal
import subprocess

import pytest
from support import Recording, alone, need, only, shell, wait_until

FAULTS = {"many": 300, "some": 150, "few": 50}


@pytest.mark.parametrize("options", [(), ("--raw",)])
def test_known_shares(bprof, build, options):
    stacks = bprof.record(*options, build("shares.c"), 1000).stacks()
    for name, share in {"heavy": 0.6, "medium": 0.3, "light": 0.1}.items():
        stacks.assert_path("main", name)
        assert stacks.share(name) == pytest.approx(share, abs=0.07)


@pytest.mark.parametrize("options", [(), ("--raw",), ("--call-graph", "fp")])
@alone
def test_exact_page_faults(bprof, build, options):
    recording = bprof.record("-e", "page-faults", "-c", 1, *options, build("faults.c"))
    stacks, report = recording.stacks(), recording.json()
    for name, count in FAULTS.items():
        stacks.assert_path("main", name)
        assert stacks.ending_in(name).total() == count
    assert report["metric"] == {"name": "page-faults", "unit": "count"}
    assert report["samples"] == report["total"] == report["counters"]["page-faults"]


@only("root")
@alone
def test_page_faults_agree_with_perf(bprof, build):
    need("perf")
    command = ("-e", "page-faults", "-c", 1, build("faults.c"))
    shell("perf", "record", "--no-bpf-event", "-N", "-o", "perf.data", *command, cwd=bprof.folder)
    theirs = shell("perf", "script", "-i", "perf.data", "-F", "ip,sym", cwd=bprof.folder).split()
    ours = bprof.record(*command).stacks()
    assert all(ours.ending_in(name).total() == theirs.count(name) > 0 for name in FAULTS)


def test_period_weighs_each_sample(bprof, build):
    command = ("taskset", "-c", 0, build("faults.c"))
    recording = bprof.record("-e", "page-faults", "-c", 10, *command)
    assert recording.stacks().ending_in("many").total() == 30
    assert recording.stacks("--weight", "value").ending_in("many").total() == 300


def test_shares_follow_unequal_periods(bprof, build):
    recording = bprof.record("-e", "page-faults", "-F", 4000, build("faults.c"))
    report, by_value = recording.json(), recording.stacks("--weight", "value")
    assert report["samples"] < report["total"] == by_value.total()
    assert report["total"] == sum(row["self"] for row in report["functions"])


def test_two_events_are_two_metrics(bprof, build):
    recording = bprof.record("-e", "task-clock:u,page-faults", build("chain.c"))
    assert [metric["name"] for metric in recording.json()["metrics"]] == [
        "task-clock:u",
        "page-faults",
    ]
    assert (
        recording.stacks().share("inner")
        > 0.9
        > recording.stacks("--metric", "page-faults").share("inner")
    )
    fix = bprof.refuses("report", "--metric", "nothing", status=2, saying="no metric 'nothing'")
    assert "page-faults" in fix


@pytest.mark.parametrize("rate,expected", [(("-F", 250), 100), (("-c", 500000), 800)])
@alone
def test_rate(bprof, build, rate, expected):
    report = bprof.record("-e", "cpu-clock", *rate, build("chain.c"), 400).json()
    assert report["samples"] == pytest.approx(expected, rel=0.25)
    assert report["total"] == pytest.approx(400e6, rel=0.25)


@alone
def test_rate_above_the_limit(bprof, build):
    recording = bprof.record("-F", 5000000, "--call-graph", "none", build("chain.c"), 20)
    assert "5000000" in recording.warnings()["rate-clamped"]["message"]


@alone
def test_times(bprof, build):
    report = bprof.record("sh", "-c", f"{build('chain.c')} 200; sleep 0.5").json()
    assert report["times"]["user"] + report["times"]["system"] == pytest.approx(0.2, abs=0.05)
    assert report["times"]["wall"] >= 0.7 and report["quality"]["mostly_waiting"]
    assert "mostly waiting" in " ".join(Recording(bprof).text().split())


def test_timer_is_used_and_said_without_counters(bprof, build):
    recording = bprof.record(build("chain.c"))
    report = recording.json()
    if "no-pmu" in recording.warnings():
        assert (
            report["metric"]["name"] == "cpu-clock" and "no hardware counters" in recording.text()
        )
        assert report["counters"]["instructions"] is None
        bprof.refuses("record", "-e", "cycles", "true", status=125, saying="no counter for cycles")
    else:
        assert report["counters"]["instructions"] > 1e6 and "IPC" in recording.text()


def test_time_in_the_kernel_is_not_hidden(bprof):
    recording = bprof.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    report = recording.json()
    in_kernel = [
        row["self"] for row in report["functions"] if "[kernel]" in (row["module"], row["name"])
    ]
    assert sum(in_kernel) > 0.7 * report["total"]
    if report["quality"]["unseen_kernel"]:
        assert not bprof.is_root and re.search(r"Unseen\s+kernel\s+time", recording.text())


@alone
def test_delay(bprof, build):
    early, late = build("chain.c", "-DINNER=early"), build("chain.c", "-DINNER=late")
    recording = bprof.record("--delay", 1, "sh", "-c", f"{early} 30; sleep 1.2; {late} 200")
    assert not recording.stacks().through("early")
    recording.stacks().assert_path("main", "outer", "late", at_least=150)
    times = recording.json()["times"]
    assert times["user"] + times["system"] == pytest.approx(0.2, abs=0.1)


@alone
def test_duration_lets_the_program_finish(bprof, build):
    recording = bprof.record("-d", 0.2, build("chain.c"), 1000, 7, status=7)
    assert 0.2 <= recording.json()["times"]["wall"] < 0.8 and recording.json()["samples"] < 800
    assert "waiting for" in recording.done.stderr


@only("root")
def test_every_cpu_is_sampled_whatever_bprofs_own_affinity(bprof, build):
    if subprocess.run(["taskset", "-c", "1", "true"], capture_output=True).returncode:
        pytest.skip("needs two CPUs")
    recording = bprof.record("taskset", "-c", 1, build("chain.c"), under=("taskset", "-c", 0))
    recording.stacks().assert_path("main", "outer", "inner", at_least=100)


@alone
def test_loss_is_shown_and_later_samples_are_named(bprof, build):
    command = (
        build("loader.c"),
        "on-cue",
        1,
        build.library("during"),
        900,
        build.library("after"),
        400,
    )
    recorder = bprof.start_recording(*command)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() and recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    bprof.finish(recorder)
    recording = Recording(bprof)
    recording.stacks().assert_path("main", "outer", "after")
    report = recording.json()
    assert report["samples"] + report["quality"]["lost_samples"] == pytest.approx(1300, rel=0.2)
    assert {"lost-samples", "small-stack-copies"} <= set(recording.warnings())


@only("user")
def test_two_recorders_under_a_small_memory_lock_limit(bprof, build):
    under = ("prlimit", "--memlock=65536")
    first = bprof.start_recording("sh", "-c", "read line", under=under)
    bprof.record("-o", "second.data", build("chain.c"), 300, under=under)
    bprof.finish(first, stdin="\n")
    Recording(bprof, "second.data").stacks().assert_path("main", "outer", "inner", at_least=100)


@alone
def test_thousand_threads_with_few_descriptors(bprof, build):
    """As the leader of a session bprof cannot stand apart from them, just as in a container."""
    under = ("setsid", "prlimit", "--nofile=256")
    recording = bprof.record(build("tasks.c"), "crowd", 1000, 3, under=under)
    report = recording.json("--view", "threads")
    assert report["quality"]["lost_samples"] < report["samples"]
    assert recording.stacks().through("in_thread").whole().total() > 1000
    assert len(report["threads"]) > 500


def test_killed_recorder_leaves_a_profile_and_a_running_program(bprof, build):
    script = f"{build('chain.c')} 2500; echo survived"
    recorder = bprof.start_recording("sh", "-c", script)
    wait_until(lambda: bprof.samples_so_far() > 100)
    recorder.kill()
    assert recorder.stdout.read() == "survived\n"
    recording = Recording(bprof)
    recording.stacks(inlines=True).assert_path("main", "outer", "inner", "spin", at_least=90)
    assert "unfinished-file" in recording.warnings() and recording.json()["hot_spots"][0]["source"]


def test_full_disk_while_recording(bprof, build):
    (bprof.folder / "bprof.data").write_text("earlier")
    script = f"{build('inlines.c')} 2000; echo survived"
    done = bprof.run("record", "sh", "-c", script, under=("prlimit", "--fsize=4500"), status=125)
    assert (
        done.stdout == "survived\n"
        and "File too large" in done.stderr
        and "ulimit -f" in done.stderr
    )
    assert (bprof.folder / "bprof.data.old").read_text() == "earlier"
    assert Recording(bprof).json()["samples"] > 0
    assert {"damaged-file", "unfinished-file"} & set(Recording(bprof).warnings())


def test_times_include_a_child_that_is_never_waited_for(bprof, build):
    times = bprof.record("sh", "-c", f"({build('chain.c')} 400 &) | cat").json()["times"]
    assert times["user"] + times["system"] == pytest.approx(0.4, rel=0.25)


def test_perfs_spellings(bprof, build):
    recording = bprof.record("-g", "--call-graph", "dwarf,8192", "-F", "max", build("chain.c"), 20)
    assert recording.json()["samples"] > 100 and "rate-clamped" not in recording.warnings()
