"""The floors: the least that a tracer must do in the target, and with a breakpoint."""

import contextlib
from typing import Iterator

import elf
import harness
import procfs
from peers import HERE
from processes import Process, call
from tracing import Subject, Tally, Tracer


def floor(rounds: int, *words: str) -> dict[str, int]:
    program = harness.build(HERE / "floor.c", flags=["-pthread"])
    return call([program, rounds, *words]).figures("fired")


def ordered_floor(rounds: int) -> dict[str, int]:
    return floor(rounds, "ordered")


@contextlib.contextmanager
def _attach(subject: Subject) -> Iterator[Tally]:
    [note] = [note for note in elf.notes(subject.file) if note.name in subject.markers]
    base = next(mapping.start for mapping in procfs.mappings(subject.pid)
                if mapping.path == str(subject.file))
    bias = base if "DYN" in elf.binutils("readelf", "-h", subject.file) else 0
    with Process([harness.build(HERE / "bare_ptrace.c"), subject.pid, bias + note.address,
                  bias + note.semaphore]) as loop:
        loop.expect("^ready")
        tally = Tally(loop.pid)
        yield tally
        loop.interrupt()
    tally.delivered = loop.figures("delivered")["delivered"]


PTRACE_LOOP = Tracer(_attach)
