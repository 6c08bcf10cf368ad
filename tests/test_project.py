"""The Makefile, the manual and the layer check."""

import re
import shutil
import subprocess

import pytest
from support import BUILD, ROOT, shell


def test_install_and_uninstall(tmp_path):
    make = ("make", "-C", ROOT, f"BUILD={BUILD}", f"DESTDIR={tmp_path}", "PREFIX=/opt/b")
    shell(*make, "--old-file", BUILD / "bprof", "install")
    for page in (ROOT / "man").iterdir():
        assert (tmp_path / f"opt/b/share/man/man{page.suffix[1:]}" / page.name).is_file()
    assert shell(tmp_path / "opt/b/bin/bprof", "--version").startswith("bprof 0.")
    shell(*make, "uninstall")
    assert not [path for path in tmp_path.rglob("*") if not path.is_dir()]


def test_help_and_manual_have_the_same_options():
    commands = re.findall(r"^  (\w+) ", shell(BUILD / "bprof", "--help"), re.M)
    helps = "".join(shell(BUILD / "bprof", command, "--help") for command in commands)
    in_help = set(re.findall(r"^  (?:-\w, |    )--([\w-]+)", helps, re.M))
    manual = "".join(page.read_text() for page in (ROOT / "man").glob("bprof*.1"))
    in_manual = set(re.findall(r"(?:Fl|,) \\-(\w[\w-]*)", manual))
    assert len(in_help) > 20 and in_help == in_manual - {"version"}


@pytest.mark.parametrize("included", ["capture/capture.h", "object/object.h", "nowhere/else.h"])
def test_layer_check_notices_an_include_that_is_not_downward(tmp_path, included):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    (tmp_path / "lib/profile/inner").mkdir(parents=True)
    (tmp_path / "lib/profile/inner/b.c").write_text("")
    (tmp_path / "lib/profile/a.c").write_text(f'#include "base/vec.h"\n#include "{included}"\n')
    done = subprocess.run([ROOT / "scripts/check-layers", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.count("\n") == 1 and included in done.stdout
