"""Attaching to every site of a running JVM and detaching, and how long the JVM is stopped by it.

Attaching lasts until the tracer says that all is armed, and detaching from SIGINT to its end. In
between the JVM collects garbage once, which the tracer has to count. The JVM itself measures how
long it is stopped: see workloads/Heartbeat.java.
"""

import contextlib
import dataclasses
import functools
import re
import resource
import time
from pathlib import Path
from typing import Callable, Iterator, Sequence

import copies
import elf
import harness
import needs
import ours
from core import Figures, Goal, Method, Need, Row, Sample, Verdict, check_count
from goals import better, number
from loops import HERE
from peers import bpftrace
from processes import Process, call

NEEDS = [needs.program("java"), needs.program("javac"), needs.scheduler_statistics]

# About as long as attaching and detaching take, for the pauses that no tracer is to blame for.
UNTRACED_SECONDS = 0.1


@dataclasses.dataclass(frozen=True)
class Tool:
    start: Callable[[int], Process]
    ready: str
    counts: Callable[[Process], tuple[int, int]]  # sites and collections


@functools.cache
def _classes() -> Path:
    folder = harness.scratch()
    call(["javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-d", folder,
          HERE / "workloads" / "Heartbeat.java"])
    return folder


@functools.cache
def _notes() -> list[elf.Note]:
    return elf.notes(copies.jdk() / copies.LIBJVM)


def _probes() -> list[str]:
    return [f"usdt:{copies.jdk() / copies.LIBJVM}:{provider}:*"
            for provider in sorted({note.provider for note in _notes()})]


def _pauses(jvm: Process, line: str = "") -> dict[str, int]:
    jvm.send(line)
    return jvm.figures("longest_ns")


@contextlib.contextmanager
def _jvm() -> Iterator[Process]:
    with Process([copies.jdk() / "bin" / "java", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                  "-cp", _classes(), "Heartbeat"]) as jvm:
        for line in ("gc", "", ""):
            _pauses(jvm, line)
        yield jvm


def _stopped(*phases: dict[str, int]) -> Sample:
    return {"longest_ms": max(phase["longest_ns"] for phase in phases) / 1e6,
            "stopped_ms": sum(phase["paused_ns"] for phase in phases) / 1e6}


def _sdt_trace(backend: str) -> Tool:
    def start(pid: int) -> Process:
        return Process([ours.SDT_TRACE, "-b", backend, "--count", "--json", "-p", pid, *_probes()])

    def counts(tracer: Process) -> tuple[int, int]:
        *rows, summary = harness.json_lines(tracer.out.text)
        return (sum(summary["sites"].values()) - summary["sites"]["refused"],
                sum(row["count"] for row in rows if row.get("probe") == "hotspot:gc__begin"))

    return Tool(start, ours.READY, counts)


def _start_bpftrace(pid: int) -> Process:
    # It takes several descriptors for each site.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return bpftrace.start(", ".join(_probes()) + " { @[probe] = count(); }", "-p", pid,
                          MAX_PROBES=2 * len(_notes()), MAX_BPF_PROGS=2 * len(_notes()))


def _bpftrace_counts(tracer: Process) -> tuple[int, int]:
    return tuple(sum(map(int, re.findall(pattern, tracer.out.text)))
                 for pattern in (r"Attaching (\d+) probes", r":gc__begin\]: (\d+)"))


def _method(name: str, what: str, tool: Tool, wants: Sequence[Need] = (),
            once: bool = False) -> Method:
    def measure(_scale: float) -> Sample:
        sites = len(_notes())
        with _jvm() as jvm, tool.start(jvm.pid) as tracer:
            tracer.expect(tool.ready, tracer.err)
            attach = time.monotonic() - tracer.started
            attaching = _pauses(jvm)
            _pauses(jvm, "gc")
            interrupted = time.monotonic()
            detach = tracer.interrupt() - interrupted
            detaching = _pauses(jvm)
        armed, collections = tool.counts(tracer)
        check_count("sites", armed, sites)
        check_count("collections", collections, 1)
        return {"ms": (attach + detach) * 1e3, "attach_ms": attach * 1e3, "detach_ms": detach * 1e3,
                "sites": sites} | _stopped(attaching, detaching)

    return Method(name, what, measure, [*NEEDS, *wants], once=once)


def _untraced(_scale: float) -> Sample:
    with _jvm() as jvm:
        time.sleep(UNTRACED_SECONDS)
        return _stopped(_pauses(jvm))


def _report_stop(figures: Figures) -> Verdict:
    total, longest = (number(figures.median("jump", key)) for key in ("stopped_ms", "longest_ms"))
    return Verdict(f"{total} ms in all, {longest} ms at a time", None, None)


ROW = Row("jvm", "Attaching to all sites of a JVM, and detaching",
          {"ms": "Both, ms", "attach_ms": "Attach", "detach_ms": "Detach", "stopped_ms": "Stopped",
           "longest_ms": "Longest pause", "sites": "Sites"}, [
    Method("untraced", "no tracer", _untraced, NEEDS),
    _method("jump", "`jump`", _sdt_trace("jump")),
    _method("tracefs", "`tracefs`", _sdt_trace("tracefs"), [needs.backend("tracefs")]),
    _method("bpftrace", "bpftrace", Tool(_start_bpftrace, bpftrace.READY, _bpftrace_counts),
            bpftrace.NEEDS, once=True),
], [
    better(100, "faster", "attach and detach of all JVM sites against bpftrace", "jump", "bpftrace",
           "ms", "ms"),
    Goal("how long `jump` stops the JVM for that", "reported", _report_stop),
])
