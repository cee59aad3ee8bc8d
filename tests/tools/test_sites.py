"""Awkward x86-64 sites: the program computes what it does untraced, and every hit is counted."""

import re

import harness
import procfs
from behaviour import MONITORED, Behaviour, each, only, x86_64_only

CASES = re.findall(r"^CASE (\w+)", (harness.TARGETS / "x86_64/sites.S").read_text(), re.MULTILINE)

# Nothing can land in the bytes after these. The others may be armed in whichever way is safe.
MUST_JUMP = {"plain", "rip_load", "rip_address", "rip_immediate", "rip_word_immediate",
             "rip_locked", "rip_vector", "call_relative", "tail_call", "branch_short",
             "branch_near", "after_endbr", "across_pages"}

BUILDS = {"pie": ["-pie"], "stripped": ["-pie", "-s"], "fixed_stripped": ["-no-pie", "-s"],
          "static": ["-static"], "lld": ["-pie", "-s", "-fuse-ld=lld"]}


@x86_64_only
class Sites(Behaviour):
    def check(self, cases, *options, flags=("-pie",)):
        command = [harness.build("x86_64/sites.c", "x86_64/sites.S", flags=flags), *cases]
        untraced = self.call(command).stdout
        trace = self.trace([*options, *(f"test:{case}" for case in cases)], command)
        self.assertEqual(trace.stdout, untraced)
        tallies = dict(re.findall(r"^(\w+) fired (\d+)", untraced, re.MULTILINE))
        for case in cases:
            rounds = trace.values(probe=f"test:{case}")
            self.assertEqual(len(rounds), int(tallies[case]), case)
            self.assertEqual(rounds, sorted(rounds), case)
        self.assertEqual(trace.sites["refused"], 0)
        return trace

    @only(*MONITORED)
    @each(CASES)
    def test_alone(self, case):
        trace = self.check([case], "-v")
        if case in MUST_JUMP:
            self.assert_native(trace, 1)

    @each(BUILDS)
    def test_all_at_once(self, flags):
        self.check(CASES, flags=flags)

    @only("jump")
    def test_verbose_says_why_a_site_is_a_breakpoint(self):
        trace = self.check(["hemmed_in", "plain"], "-v")
        self.assertEqual((trace.sites["jump"], trace.sites["breakpoint"]), (1, 1))
        self.assertRegex(trace.stderr, r"test:hemmed_in.*breakpoint.*(branch|land|target)")


@x86_64_only
class MachineState(Behaviour):
    """Registers, flags, x87 and vector state and the red zone: the target compares them itself."""

    TEXT = "a string that is longer than any one vector register is"

    def cross(self, *words, **options):
        program = harness.build("x86_64/state.c", "x86_64/state.S")
        if self.call([program], None).returncode == 77:
            self.skipTest("the processor has no XSAVE")
        trace = self.trace(words, [program], **options)
        self.assert_native(trace)
        self.states = [tuple(map(int, line.split())) for line in trace.stdout.splitlines()]
        self.assertEqual(len(trace.hits) + trace.lost, len(self.states))
        return trace

    def test_without_fields(self):
        self.assertEqual(set(self.cross("test:state()").rows()), {()})

    @only(*MONITORED)
    def test_with_registers_and_stack_slots(self):
        self.assert_same([row[1:] for row in self.cross("test:state").rows()], self.states)

    @only(*MONITORED)
    def test_with_strings(self):
        """Half of the hits have the direction flag set."""
        trace = self.cross("test:state(str(arg0), buf(arg0, 40), arg1, arg7)")
        self.assert_same(trace.rows(), [(self.TEXT, self.TEXT[:40].encode().hex(), row[0], row[6])
                                        for row in self.states])

    def test_with_bad_pointers(self):
        trace = self.cross("test:state(str(arg1), *arg2, arg3)")
        self.assert_same(trace.rows(), [(None, None, row[2]) for row in self.states])

    def test_with_a_full_ring(self):
        self.cross("--buffer", "4096", "test:state(str(arg0), arg1)", may_lose=True)

    @only(*MONITORED)
    def test_while_waiting_for_the_reader(self):
        trace = self.cross("--buffer", "4096", "--lossless", "test:state(str(arg0), arg1)")
        self.assert_same(trace.rows(), [(self.TEXT, row[0]) for row in self.states])


@x86_64_only
class Parked(Behaviour):
    """A thread that will resume in the middle of the replaced bytes, or of a trampoline."""

    @each(["system-call", "signal-frame"])
    def test_attach_and_detach_in_a(self, scenario):
        target = self.start([harness.build("x86_64/parked.c", "x86_64/parked.S"), scenario])

        def park():
            self.assertEqual(target.out.line(), "parked", target.stderr)
            procfs.wait_for_sleep(target.pid)

        park()
        for _ in range(3):
            tracer = self.attach(["test:parked"], target.pid)
            for _ in range(3):
                target.send("")
                park()
            self.assertEqual(len(self.detach(tracer).hits), 3)
            self.assertEqual(procfs.leftovers(target.pid), [])
        target.send("")
        park()
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)
