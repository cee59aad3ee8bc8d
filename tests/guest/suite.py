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
from fnmatch import fnmatch
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent / "tools"
UNIT = Path(os.environ["SDTRACE_BUILD"]) / "tests" / "unit"
MACHINE = os.uname().machine

sys.path.append(str(TOOLS))

import skips

SKIPPED = 77

# It turns ptrace off until the next boot.
LAST = "test_hardening"


def unit_names():
    return [f"unit/{path.name.removeprefix('test_')}" for path in sorted(UNIT.glob("test_*"))]


def run_unit(name):
    done = subprocess.run([UNIT / name.replace("unit/", "test_")], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    verdict = {0: "passed", SKIPPED: "skipped"}.get(done.returncode, "failed")
    if verdict == "skipped" and (complaint := skips.complaint(name, done.stdout)):
        verdict = "failed"
        print(complaint)
    elif verdict != "passed":
        print(done.stdout)
    print(f"{name} ... {verdict}")
    return {verdict: [name]}


def run_tools(words):
    with tempfile.NamedTemporaryFile("r") as file:
        subprocess.run([sys.executable, TOOLS / "run.py", *words],
                       env=os.environ | {"SDTRACE_TEST_VERDICTS": file.name})
        return json.loads(file.read() or "null") or {"failed": [shlex.join(words)]}


def listed_names():
    lists = [HERE / "quick.txt", *HERE.glob(f"quick-{MACHINE}.txt")]
    for line in "".join(path.read_text() for path in lists).splitlines():
        if words := line.partition("#")[0].split():
            name, *backends = words
            yield from unit_names() if name == "unit" else \
                [f"{name}_on_{backend}" for backend in backends] or [name]


def quick_names():
    """A line -PATTERN takes the names that match it out again."""
    names = list(dict.fromkeys(listed_names()))
    patterns = ["-*", *(name[1:] for name in names if name.startswith("-"))]
    return [name for name in names if not any(fnmatch(name, pattern) for pattern in patterns)]


def all_names():
    return ["unit", *(path.stem for path in sorted(TOOLS.glob("test_*.py")))]


def results(options):
    names = list(quick_names()) if options.quick else options.names or all_names()
    names.sort(key=lambda name: (name.startswith(LAST), name.startswith(LAST) and name))
    tools = [name for name in names if not name.startswith("unit")]
    for name in names:
        if name not in tools and (options.names or not options.k):
            yield from map(run_unit, unit_names() if name == "unit" else [name])
    flags = [word for pattern in options.k for word in ("-k", pattern)] + ["-f"] * options.f
    # One process compiles each target once. Many keep the crash of one from ending the rest.
    for group in [tools] if options.quick else [[name] for name in tools]:
        yield run_tools([*flags, *group])


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("-k", action="append", default=[])
    parser.add_argument("-f", action="store_true")
    parser.add_argument("names", nargs="*")
    options = parser.parse_intermixed_args()

    start = time.monotonic()
    totals = collections.defaultdict(list)
    for verdicts in results(options):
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
