"""Prints its pid; then calls Rust, which calls back; then sleeps."""

import ctypes
import os
import sys
import time


def called_back():
    end = time.process_time() + 0.1
    while time.process_time() < end:
        sum(range(1000))


class Driver:
    def drive(self):
        ctypes.CDLL(sys.argv[1]).crunch(ctypes.CFUNCTYPE(None)(called_back))


def rest():
    time.sleep(0.3)


print(os.getpid(), flush=True)
Driver().drive()
rest()
