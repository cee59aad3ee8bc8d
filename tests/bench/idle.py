#!/usr/bin/env python3
"""Measures what a marker costs while nothing traces it, beside those of sys/sdt.h.

SDTRACE_BUILD names the build tree; the default is build/.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent / "tools"))

import harness  # noqa: E402
import markers  # noqa: E402

COUNTERPARTS = {"SDT_PROBE": "STAP_PROBE2", "SDT_GUARDED_PROBE": "guarded STAP_PROBE2",
                "sdt_marker_enabled": "guarded STAP_PROBE2"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="runs of each loop (default 15)")
    parser.add_argument("--rounds", type=int, default=100_000_000, help="rounds in a run")
    parser.add_argument("--cc", default="gcc", help="the compiler (default gcc)")
    options = parser.parse_args()

    program = harness.build(HERE / "idle.c", cc=options.cc, flags=markers.with_library())
    samples: dict[str, list[float]] = {}
    for _ in range(options.runs):
        output = subprocess.check_output([program, str(options.rounds)], text=True, timeout=600)
        for line in output.splitlines():
            name, _, nanoseconds = line.rpartition(" ")
            samples.setdefault(name, []).append(float(nanoseconds))

    medians = {name: statistics.median(values) for name, values in samples.items()}
    print(f"{'marker':22}{'ns a round':>10}{'least':>8}{'most':>8}{'over sys/sdt.h':>16}")
    for name, values in samples.items():
        other = COUNTERPARTS.get(name)
        over = f"{medians[name] - medians[other]:+.2f}" if other else "-"
        print(f"{name:22}{medians[name]:10.2f}{min(values):8.2f}{max(values):8.2f}{over:>16}")


if __name__ == "__main__":
    main()
