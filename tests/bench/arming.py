#!/usr/bin/env python3
"""Measures arming and removing probes on the entries and returns of 1,000 and 10,000 functions.

Arming lasts from the start of sdt-trace until it says that it is tracing, and removing from SIGINT
to its end. In between the target calls every function once, and the count must agree. If the time
grows linearly, the ratio is 10 at most. tracefs needs root. SDTRACE_BUILD names the build tree.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent / "tools"))

import behaviour  # noqa: E402
import harness  # noqa: E402

PHASES = ("arm", "remove")


def build(functions):
    return harness.build(HERE / "many.c", HERE / "many.S", flags=[f"-DFUNCTIONS={functions}"])


def measure(backend, functions):
    """Milliseconds for each phase, in one run."""
    program = build(functions)
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    target = subprocess.Popen([program], bufsize=0, **pipes)
    answers = harness.Stream(target.stdout)
    answers.expect("^ready")

    started = time.monotonic()
    tracer = subprocess.Popen(
        [harness.BUILD / "bin/sdt-trace", "-b", backend, "--json", "-p", str(target.pid),
         "--buffer", "8M", f"uprobe:{program}:one_*()", f"uretprobe:{program}:one_*()"], **pipes)
    try:
        output, diagnostics = harness.Stream(tracer.stdout), harness.Stream(tracer.stderr)
        diagnostics.expect("^sdt-trace: tracing")
        armed = time.monotonic()
        target.stdin.write(b"\n")
        calls = int(answers.expect(r"^called (\d+)\n")[1])
        # Printing the hits is no part of removing.
        harness.wait_until(lambda: output.text.count("\n") >= 2 * calls, "the hits")

        interrupted = time.monotonic()
        tracer.send_signal(signal.SIGINT)
        output.finish()
        tracer.wait(harness.DEADLINE)
        removed = time.monotonic()
    finally:
        for process in (tracer, target):
            process.kill()
            process.wait()

    summary = harness.json_lines(output.text)[-1]
    if (calls, summary["hits"], summary["sites"]["refused"]) != (functions, 2 * functions, 0):
        sys.exit(f"{backend}: {calls} calls of {functions} functions, but {summary}")
    return {"arm": (armed - started) * 1e3, "remove": (removed - interrupted) * 1e3}


def print_table(samples, few, many):
    print(f"{'backend':10}{'phase':8}{f'ms for {few}':>14}{f'ms for {many}':>14}{'ratio':>8}")
    for backend, runs in samples.items():
        for phase in PHASES:
            short, long = (statistics.median(run[phase] for run in runs[n]) for n in (few, many))
            print(f"{backend:10}{phase:8}{short:14.1f}{long:14.1f}{long / short:8.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", metavar="BACKEND", default=behaviour.MONITORED,
                        help="default: ptrace and jump")
    parser.add_argument("--runs", type=int, default=5, help="runs of each size (default 5)")
    parser.add_argument("--functions", type=int, default=1000,
                        help="the smaller size (default 1000); the larger is ten times that")
    parser.add_argument("--json", action="store_true", help="print every run's figures instead")
    options = parser.parse_args()

    sizes = options.functions, 10 * options.functions
    samples = {}
    for backend in options.backends:
        if backend in behaviour.KERNEL and (obstacle := behaviour.obstacle(backend)):
            print(f"{backend} is skipped: {obstacle}", file=sys.stderr)
        else:
            samples[backend] = {size: [] for size in sizes}
    # Interleaved, so that a slow spell of the machine falls on both sizes alike.
    for _ in range(options.runs):
        for backend, runs in samples.items():
            for size in sizes:
                runs[size].append(measure(backend, size))
    if options.json:
        print(json.dumps(samples))
    else:
        print_table(samples, *sizes)


if __name__ == "__main__":
    main()
