"""Fixtures for all tests, and the closing line that CI reads."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import BUILD, MODES, NOBODY, Bprof, Workshop

# Tests give the same results on any machine. Those of the host's own PMU set this to "".
os.environ["BPROF_NO_PMU"] = "1"


@pytest.fixture(scope="session")
def stage():
    """A folder that any user can read, wherever the checkout is."""
    with tempfile.TemporaryDirectory(prefix="bprof-tests-") as name:
        os.umask(0o022)
        os.chmod(name, 0o755)
        shutil.copy(BUILD / "bprof", name)
        shutil.copy(BUILD / "sanitized/bprof", f"{name}/bprof-sanitized")
        yield Path(name)


@pytest.fixture(autouse=True)
def turn(request):
    """Where tests run side by side, those marked `alone` wait at the door."""
    with open(BUILD / "door.lock", "w") as door, open(BUILD / "room.lock", "w") as room:
        fcntl.flock(door, fcntl.LOCK_EX)
        is_alone = request.node.get_closest_marker("alone")
        fcntl.flock(room, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        fcntl.flock(door, fcntl.LOCK_UN)
        yield


@pytest.fixture(scope="session")
def build(stage):
    return Workshop(stage)


@pytest.fixture(params=MODES)
def bprof(request, stage):
    """bprof in an empty folder: as a user, built with ASan and UBSan, or on request as root."""
    is_root = os.geteuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("needs root")
    folder = Path(tempfile.mkdtemp(dir=stage))
    folder.chmod(0o777)
    program = stage / ("bprof-sanitized" if request.param == "sanitized" else "bprof")
    runner = Bprof(program, folder, NOBODY if is_root and request.param == "user" else None)
    yield runner
    runner.end_processes()
    shutil.rmtree(folder)


def pytest_collection_modifyitems(items):
    """Those that run alone come last, when there is no long test to wait for."""
    items.sort(key=lambda item: bool(item.get_closest_marker("alone")))


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
