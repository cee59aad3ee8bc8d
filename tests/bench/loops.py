"""Timing the loops of target.c, under a tracer that attaches or one that launches."""

import contextlib
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

import harness
from core import Method, Need, Sample, check_count, scaled
from processes import Process, call, pinned
from tracing import Subject, Text, Tracer

HERE = Path(__file__).resolve().parent

FUNCTION = "work"

# Runs so many rounds, checks its own count of them, and returns the figures of timing.h.
Launcher = Callable[[int], dict[str, int]]


def program() -> Path:
    """A fresh file, so that a peer's probes can reach no process but ours."""
    return harness.build(HERE / "target.c", flags=["-pthread", "-g"])


@contextlib.contextmanager
def waiting(loop: str = "marker", threads: int = 1) -> Iterator[tuple[Process, Subject]]:
    with Process([program(), loop, "-", threads]) as target:
        target.expect("^ready")
        if loop == "calls":
            yield target, Subject(target.pid, program(), function=FUNCTION)
        elif loop == "text":
            yield target, Subject(target.pid, program(), "test", ["text"], Text(0, "SELECT"))
        else:
            yield target, Subject(target.pid, program(), "test", ["bench"])


def fire(target: Process, rounds: int, threads: int = 1) -> dict[str, int]:
    target.send(rounds)
    timing = target.figures("fired")
    check_count("hits fired", timing["fired"], rounds * threads)
    return timing


def _sample(timing: dict[str, int], rounds: int) -> Sample:
    return {"ns": timing["wall_ns"] / rounds, "cpu_ns": timing["cpu_ns"] / rounds,
            "stops": timing["switches"] / rounds, "rounds": rounds}


def attached(name: str, what: str, tracer: Tracer, rounds: int, loop: str = "marker",
             threads: int = 1, may_lose: bool = False, pin: bool = False,
             needs: Sequence[Need] = ()) -> Method:
    def measure(scale: float) -> Sample:
        count = scaled(rounds, scale)
        events = count * threads * (2 if loop == "calls" else 1)
        with pinned() if pin else contextlib.nullcontext():
            with waiting(loop, threads) as (target, subject), tracer.attach(subject) as tally:
                timing = fire(target, count, threads)
        tally.check(events, may_lose)
        sample = _sample(timing, count * threads)
        sample |= {"lost": tally.lost, "lost_percent": 100 * tally.lost / events}
        if tally.cpu_ns and tally.delivered:
            sample["reader_ns"] = tally.cpu_ns / tally.delivered
        return sample

    return Method(name, what, measure, [*tracer.needs, *needs], ours=tracer.ours)


def launched(name: str, what: str, launch: Launcher, rounds: int, needs: Sequence[Need] = (),
             pin: bool = False, fired: Optional[int] = None) -> Method:
    def measure(scale: float) -> Sample:
        count = scaled(rounds, scale)
        with pinned() if pin else contextlib.nullcontext():
            timing = launch(count)
        check_count("hits fired", timing["fired"], count if fired is None else fired)
        return _sample(timing, count)

    return Method(name, what, measure, needs)


def untraced(loop: str) -> Launcher:
    return lambda rounds: call([program(), loop, rounds]).figures("fired")
