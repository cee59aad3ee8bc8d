"""Whole programs, with default options and a probe on every entry and return in every file.

Each prints the state of its signals last, and must print and return what it does untraced.
"""

import re
import signal
import unittest

import harness

PROGRAMS = harness.TARGETS / "whole"
STATUS = 3

# Node and the JVM have hundreds of thousands of sites, and Go's runtime traps at each of its own.
harness.DEADLINE *= 5


def without_rescue(output):
    """With breakpoints /proc shows the rescue handler. test_rescue has what the program is told."""
    ours = 1 << signal.SIGTRAP - 1 | 1 << signal.SIGSTKFLT - 1
    return re.sub(r"(Sig(?:Blk|Ign|Cgt):\s)(\w+)",
                  lambda found: f"{found[1]}{int(found[2], 16) & ~ours:016x}", output)


class Unharmed(harness.Case):
    privileged = False

    def check(self, command, least_sites):
        untraced = self.call(command, STATUS, privileged=self.privileged)
        self.assertRegex(untraced.stdout, r"SigBlk:\s\w+\s+SigIgn:\s\w+\s+SigCgt:\s\w+")
        output = self.dir / "trace.json"
        traced = self.call([harness.tool("sdt-trace"), "--json", "-o", output, "--count",
                            "uprobe:*", "uretprobe:*", "--", *command], STATUS,
                           privileged=self.privileged)
        summary = harness.json_lines(output.read_text(encoding="utf-8"))[-1]
        view = without_rescue if summary["sites"]["breakpoint"] else str
        self.assertEqual(view(traced.stdout), view(untraced.stdout))
        self.assertEqual(summary["backend"], "jump")
        self.assertGreater(summary["sites"]["jump"], least_sites)
        self.assertGreater(summary["hits"], 10000)


class Small(Unharmed):
    def test_bash(self):
        self.check([harness.need("bash"), harness.readable(PROGRAMS / "shell.sh")], 5000)

    def test_a_build_with_address_sanitizer(self):
        program = harness.build(PROGRAMS / "sanitized.c", flags=["-g", "-fsanitize=address"])
        self.check([program], 5000)


@unittest.skipUnless(harness.IS_ROOT, "needs root to run as root")
class SmallAsRoot(Small):
    privileged = True


class Large(Unharmed):
    def test_a_go_server(self):
        self.check([harness.build_go("whole/server.go")], 5000)

    def test_a_jvm(self):
        self.call([harness.need("javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-d",
                   self.dir, harness.readable(PROGRAMS / "Machine.java")])
        self.check([harness.need("java"), "-XX:-UsePerfData", "-cp", self.dir, "Machine"], 20000)

    def test_node(self):
        self.check([harness.need("node"), harness.readable(PROGRAMS / "script.js")], 20000)
