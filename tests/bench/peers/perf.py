"""perf record, on tracefs events with the markers' semaphores and arguments."""

import atexit
import contextlib
import os
import re
import signal
from pathlib import Path
from typing import Any, Iterator

import needs
import ours
from processes import Argv, Failure, Process, call
from tracing import Subject, Tally, Tracer, output_folder

TRACEFS = "/sys/kernel/tracing"
GROUP = f"bench_{os.getpid()}"

# A ring of libsdtrace's size for each processor, nothing for symbols, and a start on command.
OPTIONS = ["--mmap-pages=16M", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--synth=no",
           "--delay=-1", "--control=fd:0,1"]


def _with_tracefs(argv: Argv) -> Argv:
    """In a mount namespace of its own, so that the machine's mounts stay as they are."""
    script = f'mountpoint -q {TRACEFS} || mount -t tracefs none {TRACEFS}; exec "$@"'
    return ["unshare", "-m", "sh", "-ec", script, "-", *argv]


def _define(line: str) -> None:
    call(_with_tracefs(["sh", "-c", f'printf "%s\\n" "$0" >> {TRACEFS}/uprobe_events', line]))


def _register(name: str) -> str:
    return "%" + re.sub(r"^r(\D+)$", r"\1", name)


def _fetch(operand: str) -> str:
    """A note's 64-bit register, or memory at an offset from one, as tracefs spells it."""
    place = operand.partition("@")[2]
    if match := re.fullmatch(r"%?([a-z]\w+)", place):
        return _register(match[1])
    if match := re.fullmatch(r"(?P<offset>-?\d*)\(%(?P<base>\w+)\)", place) or re.fullmatch(
            r"\[(?P<base>\w+)(?:, (?P<offset>-?\d+))?\]", place):
        return f"{int(match['offset'] or 0):+}({_register(match['base'])})"
    raise Failure(f"the operand {operand} has no translation for tracefs")


def _definition(subject: Subject, name: str, site: dict[str, Any]) -> str:
    operands = [argument["text"] for argument in site["args"]]
    if subject.text:
        fields = f"text=+0({_fetch(operands[subject.text.argument])}):ustring"
    else:
        fields = f"first={_fetch(operands[0])}:s64 second={_fetch(operands[1])}:s64"
    return f"p:{GROUP}/{name} {subject.file}:{site['offset']}({site['semaphore_offset']}) {fields}"


def _remove_events() -> None:
    script = (f"for event in {TRACEFS}/events/{GROUP}/*/; do test -d $event || continue; "
              f"echo -:{GROUP}/$(basename $event) >> {TRACEFS}/uprobe_events; done")
    call(_with_tracefs(["sh", "-ec", script]))


@contextlib.contextmanager
def _events(subject: Subject) -> Iterator[list[str]]:
    # For an interrupt that comes in the middle of defining or removing them.
    atexit.register(_remove_events)
    try:
        for name in subject.markers:
            for site in ours.sites(subject.file, subject.provider, name):
                _define(_definition(subject, name, site))
        yield [f"--event={GROUP}:{name}" for name in subject.markers]
    finally:
        _remove_events()
        atexit.unregister(_remove_events)


def _read_back(data: Path, subject: Subject, tally: Tally) -> None:
    """The count that perf record prints is an estimate, and it can write a sample twice."""
    lines = data.with_suffix(".txt")
    with lines.open("wb") as file:
        call(["perf", "script", "-i", data, "-F", "tid,time,trace", "--ns", "--show-lost-events"],
             stdout=file)
    distinct = set(lines.read_text().splitlines())
    mark = f'text="{subject.text.prefix}' if subject.text else "first="
    tally.delivered = sum(mark in line for line in distinct)
    tally.lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", "\n".join(distinct))))


@contextlib.contextmanager
def _attach(subject: Subject) -> Iterator[Tally]:
    with output_folder() as folder, _events(subject) as events:
        data = folder / "perf.data"
        # Events that children inherit miss hits, and report no loss.
        scope = ["--all-cpus"] if subject.forks else ["-p", subject.pid]
        with Process(_with_tracefs(["perf", "record", *events, *OPTIONS, "-o", data,
                                    *scope])) as perf:
            perf.send("enable")
            perf.expect("ack")
            tally = Tally(perf.pid)
            yield tally
            perf.interrupt(statuses=[0, -signal.SIGINT])
        _read_back(data, subject, tally)


RECORD = Tracer(_attach, [needs.program("perf"), needs.backend("tracefs")])
