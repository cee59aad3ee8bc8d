"""Calls a small function as often as each line of input says, and answers as timing.h does.

Nothing else that is written in Python runs after "ready", so these are the only returns.
"""

import os
import time


def leaf(number: int) -> int:
    return number + 1


os.write(1, b"ready\n")
while line := os.read(0, 64):
    calls = 0
    start = time.monotonic_ns()
    for _ in range(int(line)):
        calls = leaf(calls)
    os.write(1, b"fired=%d wall_ns=%d\n" % (calls, time.monotonic_ns() - start))
