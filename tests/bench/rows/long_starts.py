"""Starts that have much to read: many probes on Node, and one function among libjvm's DWARF."""

import contextlib
import functools
import os
import re
import shutil
import signal
import time
from pathlib import Path
from typing import Callable, Iterator

import needs
import ours
import procfs
from core import Figures, Goal, Method, Row, Sample, Verdict, check_count, scaled
from goals import number, within
from loops import HERE
from processes import Failure, Process, call

NODE = [needs.program("node"), needs.program("nm")]
MANY = 100
OWN_FAILURE = 125


def _node_path() -> Path:
    return Path(shutil.which("node") or "node").resolve()


@contextlib.contextmanager
def _node() -> Iterator[Process]:
    script = "process.stdin.on('data', () => console.log('alive')); console.log('ready')"
    with Process(["node", "-e", script]) as node:
        node.expect("ready")
        yield node


def _start(pid: int, probes: list[str], *options: str, limit: int = 1024) -> Process:
    return Process(["prlimit", f"--nofile={limit}", ours.SDT_TRACE, *options, "-p", pid, *probes])


# ---- Many probes ----

@functools.cache
def _functions(pattern: str) -> list[str]:
    symbols = call(["nm", "-DC", "--defined-only", _node_path()]).out.text
    return sorted(set(re.findall(rf"^\w+ T ({pattern})(?:\(.*)?$", symbols, re.MULTILINE)))


def _matched(name: str, what: str, count: int, pattern: str, path: bool = False) -> Method:
    def measure(_: float) -> Sample:
        start = f"uprobe:{os.path.relpath(_node_path(), '/')}:" if path else "uprobe:"
        probes = [start + function for function in _functions(pattern)[:count]]
        check_count("probes", len(probes), count)
        with _node() as node, _start(node.pid, probes, limit=64) as tracer:
            tracer.expect(ours.READY, tracer.err)
            seconds = time.monotonic() - tracer.started
            tracer.interrupt()
        return {"seconds": seconds, "probes": count}

    return Method(name, what, measure, NODE, ours=True)


def _unmatched(name: str, what: str, count: int, form: str) -> Method:
    def measure(_: float) -> Sample:
        with _node() as node, _start(node.pid, [form.format(i) for i in range(count)]) as tracer:
            seconds = tracer.wait([OWN_FAILURE]) - tracer.started
        check_count("explanations", tracer.err.text.count("no function matches"), count)
        return {"seconds": seconds, "probes": count}

    return Method(name, what, measure, NODE, ours=True)


def _judge_limit(figures: Figures) -> Verdict:
    probes, seconds = (figures.median("path", key) for key in ("probes", "seconds"))
    return Verdict(f"{number(probes)} armed in {number(seconds)} s", None, True)


IN_C, IN_CXX = r"[A-Za-z]\w+", r"v8::\w+::[A-Z]\w+"
PROBES_METHODS = [
    _matched("one", "one C function", 1, IN_C),
    _matched("c", f"{MANY} C functions", MANY, IN_C),
    _matched("cxx", f"{MANY} C++ functions", MANY, IN_CXX),
    _matched("path", "1,000 C functions, each with a relative path", 1000, IN_C, path=True),
    _unmatched("typo", "one name that matches nothing", 1, "uprobe:no_such_function_{}"),
    _unmatched("typos", f"{MANY} such names", MANY, "uprobe:no_such_function_{}"),
    _unmatched("typo_cxx", "one C++ name that matches nothing", 1, "uprobe:node::No::Such{}"),
    _unmatched("typos_cxx", f"{MANY} such names", MANY, "uprobe:node::No::Such{}"),
]
PROBES_GOALS = [
    within(5, f"{MANY} unmatched probes against one", "typos", "typo", "seconds", "s"),
    within(5, f"{MANY} unmatched C++ probes against one", "typos_cxx", "typo_cxx", "seconds", "s"),
    within(5, f"{MANY} matched probes against one", "c", "one", "seconds", "s"),
    within(10, f"{MANY} matched C++ probes against one", "cxx", "one", "seconds", "s"),
    Goal("probes that name one path", "1,000 under 64 descriptors", _judge_limit),
]
PROBES = Row("probes", "Many probes on Node, under `ulimit -n 64` if they match",
             {"seconds": "Seconds", "probes": "Probes"},
             PROBES_METHODS, PROBES_GOALS)


# ---- A signal ----

def _signalled(backend: str, what: str, probes: Callable[[], list[str]]) -> Method:
    def measure(scale: float) -> Sample:
        with _node() as node:
            with _start(node.pid, probes(), "-b", backend.partition("_")[0]) as tracer:
                time.sleep(scaled(1000, min(scale, 1)) / 1000 + 0.2)
                sent = time.monotonic()
                seconds = tracer.interrupt([128 + signal.SIGINT]) - sent
            if leftovers := procfs.leftovers(node.pid):
                raise Failure(f"Node is left with {leftovers}")
            node.send("")
            node.expect("alive")
        return {"ms": 1000 * seconds}

    return Method(backend, what, measure, [*NODE, needs.backend(backend)], ours=True)


def _at_most(most: float, work: str, method: str, key: str, unit: str) -> Goal:
    def judge(figures: Figures) -> Verdict:
        value = figures.median(method, key)
        return Verdict(f"{number(value)} {unit}", value / most, value <= most)

    return Goal(work, f"at most {most:g} {unit}", judge)


SIGNAL_METHODS = [
    _signalled("jump", "the monitor finds the sites", lambda: ["uretprobe:node:*"] * 10),
    _signalled("jump_names", "the tool checks names", lambda: ["uprobe:node:*(argc)"] * 10),
    _signalled("tracefs", "the tool finds the sites", lambda: ["uretprobe:node:*"] * 10),
]
SIGNAL_GOALS = [_at_most(500, f"a signal while {work}", method, "ms", "ms") for method, work in (
    ("jump", "the monitor finds sites"), ("jump_names", "names are checked"),
    ("tracefs", "`tracefs` starts"))]
SIGNAL = Row("cancel", "From SIGINT to the tool's end, during a start on all of Node's functions",
             {"ms": "Milliseconds"},
             SIGNAL_METHODS, SIGNAL_GOALS)


# ---- DWARF ----

@functools.cache
def _debug_file() -> Path:
    library = Path(shutil.which("java") or "java").resolve().parents[1] / "lib/server/libjvm.so"
    found = re.search(r"Build ID: (..)(\w+)", call(["readelf", "-n", library]).out.text)
    return Path("/usr/lib/debug/.build-id/{}/{}.debug".format(*found.groups() if found else "--"))


def _unpacked_mebibytes() -> float:
    sizes = re.findall(r"ZLIB, (\w+),", call(["readelf", "-tW", _debug_file()]).out.text)
    return sum(int(size, 16) for size in sizes) / 2**20


def _one_function(name: str, what: str, probe: str) -> Method:
    def measure(_: float) -> Sample:
        with Process(["java", "-XX:+UseSerialGC", HERE / "workloads" / "Heartbeat.java"]) as java:
            java.send("")
            java.expect("longest_ns")
            with _start(java.pid, [probe], "--count") as tracer:
                tracer.expect(ours.READY, tracer.err)
                seconds = time.monotonic() - tracer.started
                peak = sum(int(procfs.status(pid)["VmHWM"].split()[0])
                           for pid in (tracer.pid, procfs.tracer(java.pid)))
                tracer.interrupt()
        return {"peak": peak / 1024, "seconds": seconds, "dwarf": _unpacked_mebibytes()}

    return Method(name, what, measure,
                  [needs.program("java"), needs.program("readelf"),
                   lambda: None if _debug_file().exists() else "needs openjdk-17-dbg"], ours=True)


def _judge_share(figures: Figures) -> Verdict:
    peak, whole = (figures.median("function", key) for key in ("peak", "dwarf"))
    return Verdict(f"{number(peak)} against {number(whole)} MiB", peak / whole, peak <= whole / 2)


DWARF_METHODS = [
    _one_function("function", "`JVM_GC`", "uprobe:libjvm:JVM_GC"),
    _one_function("inlined", "a function with copies in many units",
                  "uprobe:libjvm:oopDesc::is_forwarded"),
]
DWARF_GOALS = [Goal("memory for one function against the DWARF", "at most half", _judge_share)]
DWARF = Row("dwarf", "One function of libjvm, with its debug package",
            {"peak": "Peak of tool and monitor, MiB", "seconds": "Seconds",
             "dwarf": "Its DWARF, MiB"},
            DWARF_METHODS, DWARF_GOALS)

ROWS = [PROBES, SIGNAL, DWARF]
