"""The resident memory of a tracer that counts hits, with its monitor and without its rings.

The peak is the kernel's high-water mark, less the rings' pages. It is read before the first hit as
well, so that rings that fill later cannot hide a peak at the start. Pages that the processes share
count in each.
"""

import os
import re
from pathlib import Path

import harness
import loops
import ours
import procfs
from core import Figures, Goal, Method, Row, Sample, Verdict, check_count, scaled
from goals import number, within
from peers import bpftrace
from tracing import Tracer

RING = re.compile(r"sdtrace-rings|\[perf_event\]|bpf-map")

# The share of the hits after which memory is first compared, and what growth still counts as flat.
EARLY = 0.01
FLAT = 1.02


def _megabytes(pid: int) -> tuple[float, float]:
    """Now and at the peak."""
    mappings = re.findall(r"^\w+-\w+ (.*)\n(?:.*\n)*?Rss: +(\d+) kB",
                          Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE)
    rings = sum(int(size) for name, size in mappings if RING.search(name))
    now = sum(int(size) for _, size in mappings)
    peak = max(now, int(procfs.status(pid)["VmHWM"].split()[0]))
    return (now - rings) / 1024, (peak - rings) / 1024


def _total(pids: list[int]) -> tuple[float, float]:
    now, peak = zip(*map(_megabytes, pids))
    return sum(now), sum(peak)


def _method(name: str, what: str, tracer: Tracer, hits: int, processes: int) -> Method:
    def measure(scale: float) -> Sample:
        count = scaled(hits, scale)
        first = scaled(count, EARLY)
        with loops.waiting() as (target, subject), tracer.attach(subject) as tally:
            # The monitor is an orphan, and so a child of this process.
            pids = [pid for pid in harness.children(os.getpid())
                    if pid != target.pid and not procfs.is_gone(pid)]
            check_count("processes of the tracer", len(pids), processes)
            _, armed_peak = _total(pids)
            loops.fire(target, first)
            early, early_peak = _total(pids)
            loops.fire(target, count - first)
            late, late_peak = _total(pids)
        tally.check(count)
        return {"peak": max(armed_peak, early_peak, late_peak), "early": early, "late": late,
                "hits": count}

    return Method(name, what, measure, tracer.needs, ours=tracer.ours)


def _judge_growth(figures: Figures) -> Verdict:
    early, late, hits = (figures.median("jump", key) for key in ("early", "late", "hits"))
    text = f"{number(late)} MiB after {number(hits)} hits, {number(early)} after {EARLY:.0%}"
    return Verdict(text, late / early, late <= FLAT * early)


ROW = Row("memory", "Memory, rings aside",
          {"peak": "Peak, MiB", "early": f"After {EARLY:.0%}", "late": "At the end",
           "hits": "Hits"}, [
    _method("jump", "`sdt-trace -b jump --count` and its monitor",
            ours.tool("jump", "--count", "--lossless"), 100_000_000, processes=2),
    _method("bpftrace", "bpftrace `count()`", bpftrace.COUNT, 100_000, processes=1),
], [
    within(0.1, "peak memory against bpftrace", "jump", "bpftrace", "peak", "MiB"),
    Goal("memory over a long trace", f"flat: at most {FLAT:g} times", _judge_growth),
])
