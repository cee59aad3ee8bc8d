"""usage: suite.py [--quick | [-k PATTERN]... [-f] [NAME]...]

Runs tests inside a guest, and ends with their totals. A NAME is unit/NAME, `unit` for all of those,
or what run.py takes. A unit test program counts as one test.
"""

import argparse
import collections
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent / "tools"
UNIT = Path(os.environ["SDTRACE_BUILD"]) / "tests" / "unit"

SKIPPED = 77


def unit_names():
    return [f"unit/{path.name.removeprefix('test_')}" for path in sorted(UNIT.glob("test_*"))]


def run_unit(name):
    done = subprocess.run([UNIT / name.replace("unit/", "test_")], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    verdict = {0: "passed", SKIPPED: "skipped"}.get(done.returncode, "failed")
    if verdict != "passed":
        print(done.stdout)
    print(f"{name} ... {verdict}")
    return {verdict: [name]}


def run_tools(words):
    with tempfile.NamedTemporaryFile("r") as file:
        subprocess.run([sys.executable, TOOLS / "run.py", *words],
                       env=os.environ | {"SDTRACE_TEST_VERDICTS": file.name})
        return json.loads(file.read() or "null") or {"failed": [shlex.join(words)]}


def selection(options):
    """The runs to make, each as a list of words."""
    if options.quick:
        lines = (HERE / "quick.txt").read_text().replace("\\\n", "").splitlines()
        return list(filter(None, (shlex.split(line, comments=True) for line in lines)))
    files = [path.stem for path in sorted(TOOLS.glob("test_*.py"))]
    flags = [word for pattern in options.k for word in ("-k", pattern)] + ["-f"] * options.f
    names = options.names or ["unit"] * (not options.k) + files
    return [[name] if name.startswith("unit") else [*flags, name] for name in names]


def results(runs):
    for words in runs:
        if words[0].startswith("unit"):
            yield from map(run_unit, unit_names() if words == ["unit"] else words)
        else:
            yield run_tools(words)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("-k", action="append", default=[])
    parser.add_argument("-f", action="store_true")
    parser.add_argument("names", nargs="*")
    options = parser.parse_intermixed_args()

    start = time.monotonic()
    totals = collections.defaultdict(list)
    for verdicts in results(selection(options)):
        for verdict, names in verdicts.items():
            totals[verdict] += names
        if options.f and totals["failed"]:
            break
    system = os.uname()
    print(f"\nLinux {system.release} on {system.machine}, {os.sysconf('SC_PAGESIZE') // 1024} KiB "
          f"pages, {time.monotonic() - start:.0f} s")
    for name in totals["failed"]:
        print(f"failed: {name}")
    print(f"{len(totals['skipped'])} skipped")
    print(f"{len(totals['passed'])} passed, {len(totals['failed'])} failed")
    return 1 if totals["failed"] or not totals["passed"] else 0


sys.exit(main())
