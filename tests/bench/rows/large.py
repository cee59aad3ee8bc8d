"""Counting all the entries and returns of a large program, which does little and ends.

The times are from the start of sdt-trace. The peak adds up the high-water marks of the tool and its
monitor, with the pages of files and rings. Sites are counted as the tool reports them, which leaves
out those that only serve pairing.
"""

import os
import shutil
import time
from pathlib import Path
from typing import Callable, Optional

import harness
import needs
import ours
import procfs
from core import Figures, Goal, Method, Row, Sample, Verdict, check_count, scaled
from goals import better, number
from loops import HERE
from peers import released
from processes import Argv, Process, call
from tracing import output_folder

FUNCTIONS = 86_000  # about as many as Node has
MOST_KIB = 2
# How much more each site may cost at ten times the size.
LINEAR = 1.25
RUSTC_SECONDS = 60
POLL_SECONDS = 0.01


def _tool_peak(tracer: Process) -> int:
    """In KiB. Its own `ru_maxrss` will not do, since that takes in the command's."""
    peak, deadline = 0, time.monotonic() + harness.DEADLINE
    while not tracer.has_ended() and time.monotonic() < deadline:
        peak = max(peak, int(procfs.status(tracer.pid).get("VmHWM", "0").split()[0]))
        time.sleep(POLL_SECONDS)
    return peak


def _monitor_peak() -> int:
    """In KiB. The monitor is an orphan, and so a child of this process."""
    orphans = harness.children(os.getpid())
    check_count("monitors", len(orphans), 1)
    harness.wait_until(lambda: procfs.is_gone(orphans[0]), "the monitor to end")
    return os.wait4(orphans[0], 0)[2].ru_maxrss


def _trace(tool: Path, functions: str, command: Argv, *options: str) -> Sample:
    probes = [f"{kind}:{functions}" for kind in ("uprobe", "uretprobe")]
    with output_folder() as folder:
        counts = folder / "counts"
        with Process([tool, "--count", "--json", "-o", counts, *options, *probes,
                      "--", *command]) as tracer:
            tracer.expect(ours.READY, tracer.err)
            armed = time.monotonic()
            peak = _tool_peak(tracer)
            ended = tracer.wait()
        summary = ours.summary(counts)
    peak += _monitor_peak()
    sites = sum(summary["sites"].values())
    return {"seconds": ended - tracer.started, "armed": armed - tracer.started, "mib": peak / 1024,
            "kib": peak / sites, "sites": sites, "hits": summary["hits"]}


def _node(tool: Path) -> Sample:
    return _trace(tool, "node:*", [shutil.which("node"), "--version"])


def _rustc_path() -> Path:
    return Path(call(["rustc", "--print", "sysroot"]).out.text.strip()) / "bin" / "rustc"


def _rustc_driver() -> Optional[str]:
    found = any(_rustc_path().parents[1].glob("lib/librustc_driver*.so"))
    return None if found else "rustc has no librustc_driver"


def _rustc(_scale: float) -> Sample:
    return _trace(ours.SDT_TRACE, "librustc_driver*:*", [_rustc_path(), "--version"])


def _generated(times: int) -> Callable[[float], Sample]:
    def measure(scale: float) -> Sample:
        functions = times * scaled(FUNCTIONS, scale)
        program = harness.build(HERE / "many.c", HERE / "many.S",
                                flags=[f"-DFUNCTIONS={functions}"])
        sample = _trace(ours.SDT_TRACE, f"{program}:one_*", [program, "once"], "--lossless")
        check_count("sites", sample["sites"], 2 * functions)
        check_count("hits", sample["hits"], 2 * functions)
        return sample

    return measure


def _small(work: str, method: str) -> Goal:
    def judge(figures: Figures) -> Verdict:
        kib = figures.median(method, "kib")
        return Verdict(f"{number(kib)} KiB a site", None, kib <= MOST_KIB)

    return Goal(work, f"at most {MOST_KIB} KiB a site", judge)


def _linear(work: str, key: str, unit: str) -> Goal:
    def judge(figures: Figures) -> Verdict:
        few, many = (figures.median(method, key) for method in ("generated", "tenfold"))
        return Verdict(f"{number(many)} against {number(few)} {unit}", many / few,
                       many <= 10 * LINEAR * few)

    return Goal(work, f"linear: at most {10 * LINEAR:g} times", judge)


def _judge_rustc(figures: Figures) -> Verdict:
    sites, seconds, mib = (figures.median("rustc", key) for key in ("sites", "armed", "mib"))
    return Verdict(f"{number(sites)} sites in {number(seconds)} s and {number(mib)} MiB", None,
                   seconds <= RUSTC_SECONDS)


COLUMNS = {"seconds": "To the end, s", "armed": "Until armed", "mib": "Peak, MiB",
           "kib": "KiB a site", "sites": "Sites"}

ROW = Row("large", "All entries and returns of a large program", COLUMNS, [
    Method("node", "`node --version`", lambda _: _node(ours.SDT_TRACE), [needs.program("node")],
           ours=True),
    Method("released", f"the same with libsdtrace {released.VERSION}",
           lambda _: _node(released.sdt_trace()), [needs.program("node"), *released.NEEDS],
           once=True),
    Method("rustc", "`rustc --version`", _rustc, [needs.program("rustc"), _rustc_driver],
           once=True, ours=True),
    Method("generated", "a generated program with as many functions as Node", _generated(1),
           ours=True),
    Method("tenfold", "one with ten times as many", _generated(10), ours=True),
], [
    better(10, "faster", f"all of Node against libsdtrace {released.VERSION}", "node", "released",
           "seconds", "s"),
    _small("memory for all of Node", "node"),
    Goal("all of rustc's driver", f"armed within {RUSTC_SECONDS} s", _judge_rustc),
    _linear("time at ten times the size", "seconds", "s"),
    _linear("memory at ten times the size", "mib", "MiB"),
])
