"""Profile one region of a Python program, with the native code that it calls.

    with bprof.profile("parse"):
        parse(text)

When the process ends, profile-results/ holds the results for the guarded code alone. This needs
the bprof program, through $BPROF or else $PATH, and the libbprof that was installed with it.
"""

from __future__ import annotations

import contextlib
import copy
import ctypes
import functools
import inspect
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

__all__ = ["finish", "profile"]

_SONAME = "libbprof.so.0"
_PROCESS_WIDE, _NO_FLAME_GRAPH, _FRAME_POINTERS = 1, 2, 4
_RETURNS_BEFORE_IT_RUNS: tuple[Callable[[object], bool], ...] = (
    inspect.isgeneratorfunction,
    inspect.iscoroutinefunction,
    inspect.isasyncgenfunction,
)
_Function = TypeVar("_Function", bound=Callable[..., object])


class _Options(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_size_t),
        ("output", ctypes.c_char_p),
        ("frequency", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
    ]


def _load() -> ctypes.CDLL | None:
    """The program's own library comes first: beside it in a build, or in ../lib of an install."""
    program = shutil.which(os.environ.get("BPROF") or "bprof")
    folder = Path(program).resolve().parent if program else None
    nearby = [folder / _SONAME, folder.parent / "lib" / _SONAME] if folder else []
    for path in [*map(str, nearby), _SONAME]:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(path)
    print(
        f"bprof: warning: running on without a profile: cannot load {_SONAME}\n"
        "  fix: install bprof on $PATH, or set $BPROF to the program",
        file=sys.stderr,
    )
    return None


_library = functools.cache(_load)


def _encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a NUL")
    return encoded


class profile(contextlib.ContextDecorator):
    """A region, as a context manager or a decorator. Regions nest, and those of one name add up.

    It belongs to its thread and to the threads that are started meanwhile; with `process_wide`,
    to every thread that is in no other. The default name is that of the enclosing function.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        output: str | os.PathLike[str] = "",
        samples_per_second: int = 0,
        flamegraph: bool = True,
        process_wide: bool = False,
        frame_pointers: bool = False,
    ) -> None:
        if not 0 <= samples_per_second < 2**32:
            raise ValueError(f"there cannot be {samples_per_second} samples a second")
        caller = sys._getframe(1).f_code
        own_name = Path(caller.co_filename).stem if caller.co_name == "<module>" else caller.co_name
        flags = (
            _PROCESS_WIDE * process_wide
            | _NO_FLAME_GRAPH * (not flamegraph)
            | _FRAME_POINTERS * frame_pointers
        )
        self._is_named = bool(name)
        self._name = _encode(name or own_name)
        self._options = _Options(
            ctypes.sizeof(_Options), _encode(output), samples_per_second, flags
        )

    def __call__(self, function: _Function) -> _Function:
        if any(test(function) for test in _RETURNS_BEFORE_IT_RUNS):
            raise TypeError(
                f"{function.__name__} returns before its body runs, so the region would be empty;"
                " profile the code that runs it"
            )
        region = copy.copy(self)
        if not self._is_named:
            region._name = _encode(function.__name__)
        return contextlib.ContextDecorator.__call__(region, function)

    def __enter__(self) -> None:
        if library := _library():
            library.bprof_region_begin(self._name)
            library.bprof_region_configure(ctypes.byref(self._options))

    def __exit__(self, *exception: object) -> None:
        if library := _library():
            library.bprof_region_end()


def finish() -> None:
    """Write the results now instead of at exit. A later region starts a new recording."""
    if library := _library():
        library.bprof_finish()
