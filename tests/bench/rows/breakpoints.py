"""A breakpoint hit, with target and tracer on one core, so that none has to be woken from idle.

The stops are the target's own count of its voluntary context switches.
"""

import ours
from core import Figures, Goal, Row, Verdict
from goals import within
from loops import attached
from peers import bare

HITS = 40_000


def _judge_stops(figures: Figures) -> Verdict:
    stops = figures.median("ptrace", "stops")
    return Verdict(f"{stops:.2f}", None, round(stops, 2) == 1)


ROW = Row("breakpoint", "A breakpoint hit, on one core",
          {"ns": "ns a hit", "stops": "Stops a hit"}, [
    attached("ptrace", "`ptrace`", ours.api("ptrace", lossless=True), HITS, pin=True),
    attached("bare", "a bare ptrace loop", bare.PTRACE_LOOP, HITS, pin=True),
], [
    within(1.3, "breakpoint hit against a bare ptrace loop", "ptrace", "bare", "ns", "ns"),
    Goal("stops for a breakpoint hit", "one", _judge_stops),
])
