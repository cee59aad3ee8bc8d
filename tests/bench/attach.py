#!/usr/bin/env python3
"""Measures attaching to and detaching from one marker, and 500, with the whole of sdt-trace.

The kernel backends need root. SDTRACE_BUILD names the build tree; the default is build/.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools"))

import harness  # noqa: E402

SITES = 500
PROBES = {1: "test:m0", SITES: "test:*"}


def build_target():
    """A fresh file, whose every marker has a semaphore and an argument."""
    source = harness.scratch() / "crowd.c"
    source.write_text("\n".join([
        '#include "target.h"',
        *(f"MARKER(m{i});" for i in range(SITES)),
        "int main(int argc, char **argv UNUSED) {",
        *(f"if (ENABLED(m{i})) FIRE(m{i}, argc);" for i in range(SITES)),
        'say("ready"); return getchar() != EOF; }']))
    return harness.build(source)


def measure(backend, sites, pid):
    """Milliseconds, for one run."""
    start = time.monotonic()
    done = subprocess.run([harness.BUILD / "bin" / "sdt-trace", "-b", backend, "--json", "-d",
                           "0.001", PROBES[sites], "-p", str(pid)],
                          capture_output=True, text=True, timeout=600)
    elapsed = time.monotonic() - start
    if done.returncode:
        sys.exit(f"{backend} failed:\n{done.stderr}")
    armed = harness.json_lines(done.stdout)[-1]["sites"]
    if sum(armed.values()) != sites or armed["refused"]:
        sys.exit(f"{backend}: wanted {sites} sites, but got {armed}")
    return elapsed * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", metavar="BACKEND",
                        default=["tracefs", "ptrace", "jump"], help="default: all but perf")
    parser.add_argument("--runs", type=int, default=7, help="runs of each (default 7)")
    parser.add_argument("--json", action="store_true", help="print every run's figure instead")
    options = parser.parse_args()

    samples = {backend: {sites: [] for sites in PROBES} for backend in options.backends}
    with subprocess.Popen([build_target()], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        for _ in range(options.runs):
            for backend, runs in samples.items():
                for sites in PROBES:
                    runs[sites].append(measure(backend, sites, target.pid))
    if options.json:
        print(json.dumps(samples))
        return
    print(f"{'backend':10}{'1 site, ms':>12}{f'{SITES} sites, ms':>16}{'ratio':>8}")
    for backend, runs in samples.items():
        one, many = (statistics.median(runs[sites]) for sites in PROBES)
        print(f"{backend:10}{one:12.1f}{many:16.1f}{many / one:8.2f}")


if __name__ == "__main__":
    main()
