"""The peers that run target.c themselves: uftrace, ltrace and gdb."""

import re

import loops
from core import check_count
from processes import Failure, call
from tracing import output_folder


def _count(pattern: str, text: str) -> int:
    if not (match := re.search(pattern, text, re.MULTILINE)):
        raise Failure(f"there is no count in:\n{text}")
    return int(match[1])


def uftrace(rounds: int) -> dict[str, int]:
    """Patches the one function, and records no library calls or scheduler events."""
    with output_folder() as folder:
        data = f"--data={folder / 'trace'}"
        recorder = call(["uftrace", "record", data, f"--patch=^{loops.FUNCTION}$", "--no-libcall",
                         "--no-event", "--no-sched", "--buffer=4M",
                         loops.program(), "calls", rounds])
        report = call(["uftrace", "report", data, "--no-pager", "--output-fields=call"]).out.text
    check_count("calls recorded", _count(rf"(\d+) +{loops.FUNCTION}$", report), rounds)
    return recorder.figures("fired")


def ltrace(rounds: int) -> dict[str, int]:
    """Counts and times the one function, and prints no calls."""
    tracer = call(["ltrace", "-c", "-L", "-x", f"{loops.FUNCTION}@MAIN", loops.program(), "calls",
                   rounds])
    check_count("calls counted", _count(rf"(\d+) +{loops.FUNCTION}$", tracer.err.text), rounds)
    return tracer.figures("fired")


def gdb(rounds: int) -> dict[str, int]:
    """A breakpoint that stays inserted and only counts: no command or condition is evaluated."""
    commands = ["set breakpoint always-inserted on", "break -probe-stap test:bench",
                f"ignore 1 {rounds}", "run", "info breakpoints"]
    debugger = call(["gdb", "-nx", "-batch", *(f"--eval-command={line}" for line in commands),
                     "--args", loops.program(), "marker", rounds])
    check_count("hits counted", _count(r"already hit (\d+) time", debugger.out.text), rounds)
    return debugger.figures("fired")
