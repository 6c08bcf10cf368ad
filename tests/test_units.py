"""Runs the cmocka programs in unit/, built with ASan and UBSan."""

import os

import pytest
from support import BUILD, ROOT, patient, shell


@patient
@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit(name, build):
    library = build.library("inner", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro")
    env = os.environ | {"SMALL_LIBRARY": str(library)}
    assert "[       OK ]" in shell(BUILD / "sanitized/tests/unit" / name, cwd=ROOT, env=env)
