#!/usr/bin/env python3
"""Runs libsdtrace and other tracers side by side on the same targets, and judges the goals.

Methods take turns, figures are medians, and every count of events is checked. The status is 1 if
a method failed, but not if a goal is missed. The kernel's methods need root.
"""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "tools"))
# bpftrace takes a minute to leave a JVM.
os.environ.setdefault("SDTRACE_TEST_DEADLINE", "600")

import chart  # noqa: E402
import core  # noqa: E402
import host  # noqa: E402
import report  # noqa: E402
from rows import ROWS  # noqa: E402

OTHERS = "With arguments of their own: scripts/bench idle | attach | arming | stacks"

Selection = dict[str, list[core.Method]]


def parser() -> argparse.ArgumentParser:
    rows = (f"  {row.name:12}{row.title}:\n{'':14}{', '.join(each.name for each in row.methods)}"
            for row in ROWS.values())
    result = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter,
        epilog="\n".join(["rows, and their methods:", *rows, "", OTHERS]))
    result.add_argument("rows", nargs="*", metavar="ROW[:METHOD,...]", help="default: all")
    result.add_argument("--runs", type=int, default=7, help="runs of each method (default 7)")
    result.add_argument("--scale", type=float, default=1, help="multiplies the numbers of hits")
    result.add_argument("--json", type=Path, metavar="FILE",
                        help="save every sample, the hardware and the versions")
    result.add_argument("--render", nargs=2, type=Path, metavar=("FILE", "SVG"),
                        help="run nothing: print saved results as Markdown, and draw the chart")
    return result


def select(words: list[str]) -> Selection:
    selection = {}
    for word in words or ROWS:
        name, _, listed = word.partition(":")
        if name not in ROWS:
            raise ValueError(f"there is no row {name}; there are {', '.join(ROWS)}")
        methods = {method.name: method for method in ROWS[name].methods}
        wanted = listed.split(",") if listed else methods
        if unknown := sorted(set(wanted) - set(methods)):
            raise ValueError(f"{name} has no method {unknown[0]}; it has {', '.join(methods)}")
        selection[name] = [method for key, method in methods.items() if key in wanted]
    return selection


def measure(selection: Selection, options: argparse.Namespace) -> bool:
    """Returns whether no method failed."""
    results = {"host": host.describe(), "runs": options.runs, "scale": options.scale, "seconds": {},
               "rows": {}}

    def save() -> None:
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")

    save()
    for name, methods in selection.items():
        start = time.monotonic()
        turns = options.runs * ROWS[name].turns_in_a_run
        results["rows"][name] = core.run(methods, turns, options.scale)
        results["seconds"][name] = round(time.monotonic() - start, 1)
        save()
        print(report.as_text(report.row_table(ROWS[name], results["rows"][name])), flush=True)
    print(report.as_text(report.goal_table(results)), end="")
    return not any("failed" in outcome
                   for row in results["rows"].values() for outcome in row.values())


def render(saved: Path, picture: Path) -> None:
    results = json.loads(saved.read_text())
    print("\n".join(map(report.as_markdown, report.tables(results))), end="")
    picture.write_text(chart.draw(results["rows"].get("hit", {})), encoding="utf-8")


def main() -> int:
    arguments = parser()
    options = arguments.parse_intermixed_args()
    if options.runs < 1 or options.scale <= 0:
        arguments.error("--runs and --scale must be above 0")
    # As an exception, so that tracers are stopped and tracefs events removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if options.render:
            render(*options.render)
            return 0
        return 0 if measure(select(options.rows), options) else 1
    except (ValueError, OSError) as error:
        arguments.error(str(error))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
