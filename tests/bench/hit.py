#!/usr/bin/env python3
"""Measures what one hit of a marker costs its thread, under each method in turn.

The marker has a semaphore and two integer arguments. The target times its own loop, and each
method's count of hits must equal the target's. The kernel's methods need root. SDTRACE_BUILD names
the build tree; the default is build/.
"""

import argparse
import dataclasses
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Callable, Optional

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent / "tools"))

import harness  # noqa: E402

BASELINE = "bpftrace"


@dataclasses.dataclass
class Method:
    name: str
    what: str
    hits: int  # enough for about half a second
    command: Callable  # (target, hits) -> argv
    count: Optional[str] = r"counted (\d+)"  # finds the method's own count in the output
    fires: bool = True
    obstacle: Callable = lambda: None  # why it cannot run here


def through_api(backend):
    reader = harness.BUILD / "tests" / "bench" / "reader"
    return lambda target, hits: [reader, backend, target, "marker", hits]


def bpftrace(target, hits):
    program = f'usdt:{target}:test:bench {{ @hits = count(); }}'
    return ["bpftrace", "-e", program, "-c", f"{target} marker {hits}"]


def perf_record(target, hits):
    """On an event with the same semaphore and arguments, in a mount namespace of its own."""
    def run(*argv):
        return subprocess.run(argv, check=True, capture_output=True, text=True).stdout

    [site] = harness.json_lines(run(harness.BUILD / "bin" / "sdt-list", "--json", target))
    registers = [re.sub(r".*%r(\D+)$|.*%(.*)", r"%\1\2", arg["text"]) for arg in site["args"]]
    group = f"bench_{os.getpid()}"
    script = f"""
        cd /sys/kernel/tracing; mountpoint -q . || mount -t tracefs none "$PWD"; cd "$PWD"
        echo 'p:{group}/hit {target}:{site["offset"]}({site["semaphore_offset"]}) \
            {" ".join(registers)}' >> uprobe_events
        trap 'echo -:{group}/hit >> uprobe_events' EXIT
        perf record -e {group}:hit -m 16M -o {target}.data -- {target} marker {hits} 2>&1"""
    return ["unshare", "-m", "sh", "-ec", script]


def needs_root():
    return None if harness.IS_ROOT else "needs root"


def root_tool(name):
    return lambda: needs_root() if shutil.which(name) else f"{name} is not installed"


METHODS = [
    Method("idle", "the marker with no tracer", 300_000_000,
           lambda target, hits: [target, "marker", hits], count=None, fires=False),
    Method("floor", "a C function writes the record to a ring", 15_000_000,
           lambda target, hits: [target, "floor", hits], count=None),
    Method("jump", "every hit delivered through the API", 15_000_000, through_api("jump")),
    Method("bpftrace", "count(), nothing delivered", 500_000, bpftrace, count=r"@hits: (\d+)",
           obstacle=root_tool("bpftrace")),
    Method("tracefs", "every hit delivered through the API", 250_000, through_api("tracefs"),
           obstacle=needs_root),
    # Its own count can be a few too high. The semaphore shows that it was armed.
    Method("record", "perf record, every hit written to a file", 250_000, perf_record,
           count=None, obstacle=root_tool("perf")),
    Method("perf", "every hit delivered through the API", 250_000, through_api("perf"),
           obstacle=needs_root),
    Method("ptrace", "every hit delivered through the API", 30_000, through_api("ptrace")),
]


def measure(method, target, scale):
    """Nanoseconds for a hit, in one run."""
    hits = max(1, int(method.hits * scale))
    done = subprocess.run(list(map(str, method.command(target, hits))), capture_output=True,
                          text=True, timeout=600)
    timed = re.search(r"fired (\d+) in (\d+) ns", done.stdout)
    if done.returncode or not timed:
        sys.exit(f"{method.name} failed:\n{done.stdout}{done.stderr}")
    counts = [timed[1]]
    if method.count:
        counts += re.findall(method.count, done.stdout) or ["none"]
    if set(counts) != {str(hits if method.fires else 0)}:
        sys.exit(f"{method.name}: {hits} rounds, but the counts are {' and '.join(counts)}")
    return int(timed[2]) / hits


def print_table(methods, samples):
    medians = {name: statistics.median(values) for name, values in samples.items()}
    print(f"{'method':10}{'ns a hit':>10}{'least':>10}{'most':>10}{'/ floor':>10}"
          f"{BASELINE + ' /':>12}")
    for method in methods:
        median, values = medians[method.name], samples[method.name]
        to_floor = f"{median / medians['floor']:.2f}" if "floor" in medians else "-"
        of_baseline = f"{medians[BASELINE] / median:.2f}" if BASELINE in medians else "-"
        print(f"{method.name:10}{median:10.1f}{min(values):10.1f}{max(values):10.1f}"
              f"{to_floor:>10}{of_baseline:>12}  {method.what}")
    if {"jump", BASELINE} <= set(medians):
        print(f"\nA jump hit is {medians[BASELINE] / medians['jump']:.1f} times cheaper than "
              f"{BASELINE}'s count().")
    if {"tracefs", "record"} <= set(medians):
        print(f"A tracefs hit costs {medians['tracefs'] / medians['record']:.2f} times what it does "
              "under perf record.")


def main():
    names = [method.name for method in METHODS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=f"of {', '.join(names)}")
    parser.add_argument("--runs", type=int, default=7, help="runs of each method (default 7)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of hits")
    parser.add_argument("--json", action="store_true", help="print every run's figure instead")
    options = parser.parse_args()
    if unknown := set(options.methods) - set(names):
        parser.error(f"no such method: {', '.join(sorted(unknown))}")

    methods = []
    for method in METHODS:
        if method.name not in (options.methods or names):
            continue
        if obstacle := method.obstacle():
            print(f"{method.name} is skipped: {obstacle}", file=sys.stderr)
        else:
            methods.append(method)

    # A fresh file, so that a peer's probes can reach no process but ours.
    target = harness.build(HERE / "target.c", flags=["-pthread"])
    samples = {method.name: [] for method in methods}
    # Interleaved, so that a slow spell of the machine falls on every method alike.
    for _ in range(options.runs):
        for method in methods:
            samples[method.name].append(measure(method, target, options.scale))
    if options.json:
        print(json.dumps(samples))
    else:
        print_table(methods, samples)


if __name__ == "__main__":
    main()
