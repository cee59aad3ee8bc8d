"""Probes on the entry and return of every function of a real file leave its programs unchanged."""

import collections
import re
from pathlib import Path

import harness
import procfs
from behaviour import MONITORED, WORKLOADS, Behaviour, each, only
from calls import lossless
from disassembly import libc
from elf import binutils

PYTHON = Path("/usr/bin/python3.11")

# Each line of input is a program. Their output is compared with that of an untraced run.
SERVER = """import json, re, sys
print('ready', flush=True)
for line in sys.stdin:
    try:
        print(eval(line), flush=True)
    except Exception as error:
        print(repr(error), flush=True)
"""
EXPRESSIONS = ["json.dumps({n: n**30 / 7 for n in range(9)})", "1 // 0",
               "sorted(re.findall('[a-z]+', 'every way out of a function'), key=len)",
               "[sys.getsizeof(n) for n in range(37)]"]

PROGRAMS = {
    "ls": ["ls", "-l", "--time-style=+%Y", "files"],
    "sort": ["sort", "-k2,2n", "files/table"],
    "pipeline": ["sh", "-c", "cat files/table | tr a-z A-Z | sed -n '/7/s/ROW/&&/p'; echo $?"],
}


def exported(path):
    """The addresses of its exported functions."""
    return set(re.findall(r"^(\w+) [TWi] ", binutils("nm", "-D", path), re.MULTILINE))


class WholeFile(Behaviour):
    def probes(self, file):
        return ["--count", *lossless(self.backend), f"uprobe:{file}:*()", f"uretprobe:{file}:*()"]

    def counts(self, trace, file):
        """Of entries and of returns, by function."""
        armed = sum(trace.sites.values()) - trace.sites["refused"]
        self.assertGreater(armed, len(exported(file)))
        self.assertLess(trace.sites["refused"], armed / 100, trace.stderr)
        counts = {"uprobe": collections.Counter(), "uretprobe": collections.Counter()}
        for row in trace.of("count"):
            kind, _, function = row["probe"].partition(":")
            counts[kind][function] += row["count"]
        self.assertGreater(len(counts["uretprobe"]), 10)
        return counts["uprobe"], counts["uretprobe"]


class Python(WholeFile):
    def setUp(self):
        super().setUp()
        self.python = harness.readable(harness.need(PYTHON))

    def check(self, trace):
        if self.backend == "jump":
            self.assertGreaterEqual(trace.sites["jump"], 0.9 * sum(trace.sites.values()))
        return self.counts(trace, self.python)

    @only("jump")
    def test_launched(self):
        command = [self.python, "-I", "-S", harness.readable(WORKLOADS / "py_calls.py")]
        trace = self.trace(self.probes(self.python), command)
        self.assertEqual(trace.stdout, self.call(command).stdout)
        entries, returns = self.check(trace)
        self.assertEqual(entries["Py_BytesMain"], 1)
        self.assertEqual(returns - entries, {})
        self.assertEqual(entries - returns, {"_start": 1} if "_start" in entries else {})

    def test_attached(self):
        command = [self.python, "-I", "-S", "-c", SERVER]
        target = self.start(command)
        target.out.expect("^ready\n")
        procfs.wait_for_sleep(target.pid)
        tracer = self.attach(self.probes(self.python), target.pid)
        for expression in EXPRESSIONS:
            target.send(expression)
            target.out.line()
        entries, returns = self.check(self.detach(tracer))
        self.assertEqual((entries["_PySys_GetSizeOf"], returns["_PySys_GetSizeOf"]), (37, 37))
        self.assertEqual(procfs.leftovers(target.pid), [])
        target.close_input()
        self.assertEqual(target.wait(), 0)
        self.assertEqual(target.stdout, self.call(command, input="\n".join(EXPRESSIONS)).stdout)


class Libc(WholeFile):
    def check(self, command):
        trace = self.trace(self.probes("libc"), command)
        self.assertEqual(trace.stdout, self.call(command).stdout)
        self.assertTrue(trace.stdout)
        return self.counts(trace, libc())

    @only(*MONITORED)
    @each(PROGRAMS)
    def test_running(self, command):
        files = self.dir / "files"
        files.mkdir()
        (files / "table").write_text("".join(f"row {n * 7919 % 101}\n" for n in range(40)))
        (files / "link").symlink_to("table")
        self.check(command)

    @only(*MONITORED)
    def test_running_threads(self):
        entries, returns = self.check([harness.build("calls/crowd.c", flags=["-pthread"]), 4, 25])
        self.assertEqual((entries["rand_r"], returns["rand_r"]), (4 * 25, 4 * 25))

    @only("jump")
    def test_running_python(self):
        self.check([harness.need(PYTHON), "-I", "-S", "-c",
                    f"import json, re, sys; print({EXPRESSIONS[0]}, {EXPRESSIONS[2]})"])
