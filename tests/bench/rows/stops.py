"""How long an attach and a detach stop a target, and how long they stall the tracer's others.

The target measures its own pauses: see heartbeat.c. The large one has its 50,000 functions spread
over 25 MiB, as a program of that size would, since a stop's length goes by the pages to patch.
"""

import contextlib
import json
import time
from pathlib import Path
from typing import Iterator

import harness
import needs
import ours
from core import Figures, Goal, Method, Row, Sample, Verdict, check_count, scaled
from goals import number
from loops import HERE
from processes import Process

FUNCTIONS = 50_000
SPACING = 512

# About as long as a large attach takes, for the pauses that no tracer is to blame for.
UNTRACED_SECONDS = 1

NEEDS = [needs.scheduler_statistics]


def _program(functions: int) -> Path:
    return harness.build(HERE / "heartbeat.c", HERE / "many.S",
                         flags=[f"-DFUNCTIONS={functions}", f"-DSPACING={SPACING}"])


def _pauses(target: Process, line: str = "") -> dict[str, int]:
    target.send(line)
    return target.figures("longest_ns")


@contextlib.contextmanager
def _target(functions: int, *words: str) -> Iterator[Process]:
    with Process([_program(functions), *words], unprivileged=True) as target:
        _pauses(target, "call")
        _pauses(target)
        yield target


def _tracer(probes: list[str], *targets: Process) -> Process:
    pids = [word for target in targets for word in ("-p", target.pid)]
    return Process([harness.tool("sdt-trace"), "--count", "--json", *probes, *pids],
                   unprivileged=True)


def _both_ends(program: Path) -> list[str]:
    return [f"{kind}:{program}:one_*()" for kind in ("uprobe", "uretprobe")]


def _trace(probes: list[str], watched: Process, traced: list[Process], hits: int) -> Sample:
    """The last of `traced` calls its functions once. The pauses are those of `watched`."""
    with _tracer(probes, *traced) as tracer:
        tracer.expect(ours.READY, tracer.err)
        attaching = _pauses(watched)
        _pauses(traced[-1], "call")
        _pauses(watched)
        tracer.interrupt()
        detaching = _pauses(watched)
    summary = json.loads(tracer.out.text.splitlines()[-1])
    check_count("hits", summary["hits"] + summary["lost"], hits)
    return {"longest_ms": max(attaching["longest_ns"], detaching["longest_ns"]) / 1e6,
            "attach_ms": attaching["longest_ns"] / 1e6, "detach_ms": detaching["longest_ns"] / 1e6,
            "stopped_ms": (attaching["paused_ns"] + detaching["paused_ns"]) / 1e6,
            "sites": sum(summary["sites"].values())}


def _untraced(scale: float) -> Sample:
    with _target(1) as target:
        time.sleep(UNTRACED_SECONDS * scale)
        return {"longest_ms": _pauses(target)["longest_ns"] / 1e6}


def _one(_scale: float) -> Sample:
    with _target(1) as target:
        return _trace(["uprobe:one_0()"], target, [target], 1)


def _many(scale: float) -> Sample:
    functions = scaled(FUNCTIONS, scale)
    with _target(functions) as target:
        return _trace(_both_ends(_program(functions)), target, [target], 2 * functions)


def _bystander(scale: float) -> Sample:
    functions = scaled(FUNCTIONS, scale)
    with _target(1, "signals") as other, _target(functions) as target:
        return _trace(_both_ends(_program(functions)), other, [other, target], 2 * functions)


def _at_most(milliseconds: float, work: str, method: str) -> Goal:
    def judge(figures: Figures) -> Verdict:
        longest = figures.median(method, "longest_ms")
        return Verdict(f"{number(longest)} ms", None, longest <= milliseconds)

    return Goal(work, f"at most {milliseconds:g} ms", judge)


COLUMNS = {"longest_ms": "Longest, ms", "attach_ms": "Attach", "detach_ms": "Detach",
           "stopped_ms": "In all", "sites": "Sites"}

ROW = Row("stops", "The longest pause of a target during an attach and a detach", COLUMNS, [
    Method("untraced", "no tracer", _untraced, NEEDS),
    Method("one", "one site", _one, NEEDS, ours=True),
    Method("many", "100,000 sites", _many, NEEDS, ours=True),
    Method("bystander", "another target, which takes signals", _bystander, NEEDS, ours=True),
], [
    _at_most(2, "a stop with one site", "one"),
    _at_most(100, "a stop with 100,000 sites", "many"),
    _at_most(100, "the pause of another target meanwhile", "bystander"),
])
