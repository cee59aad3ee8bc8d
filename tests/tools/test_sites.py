"""Awkward sites: the program computes what it does untraced, and every hit is counted."""

import re

import disassembly
import elf
import harness
import machine
import procfs
from behaviour import MONITORED, OWN_FAILURE, Behaviour, each, only
from machine import pick

SOURCE = harness.TARGETS / machine.own("sites.S")
CASES = re.findall(r"^CASE (\w+)", SOURCE.read_text(), re.MULTILINE)

# A jump at a marker of x86-64 displaces what follows. On aarch64 that takes a probe of its own.
PROBES_THE_NEXT = pick(x86_64=False, aarch64=True)

# The cases in which that probe is refused.
MONITOR_REFUSES = pick(x86_64=set(), aarch64={"own_breakpoint"})
KERNEL_REFUSES = MONITOR_REFUSES | pick(x86_64=set(), aarch64={
    "system_call", "call_link_register", "fault_undefined",
    *(case for case in CASES if case.startswith("literal_"))})

# An illegal instruction that the kernel steps has the kernel's copy as its si_addr.
KERNEL_MISPLACES = {"fault_privileged"}

# A case that no jump fits, and the words that say why.
NO_JUMP, WHY = pick(x86_64=("between_labels", "branch|land|target"),
                    aarch64=("call_link_register", "another address"))

# On x86-64, nothing can land in the bytes after these. The others are armed in any safe way.
MUST_JUMP = pick(
    x86_64={"plain", "rip_load", "rip_address", "rip_immediate", "rip_word_immediate",
            "rip_locked", "rip_vector", "call_relative", "tail_call", "branch_short",
            "branch_near", "after_endbr", "across_pages", "hemmed_in", "next_function",
            "cold_part"},
    aarch64=set(CASES) - {NO_JUMP, "signed_return", *MONITOR_REFUSES})

BUILDS = {"pie": ["-pie"], "stripped": ["-pie", "-s"], "fixed_stripped": ["-no-pie", "-s"],
          "static": ["-static"], "lld": ["-pie", "-s", "-fuse-ld=lld"],
          **pick(x86_64={}, aarch64={"guarded": machine.BTI_GUARDED})}


class Sites(Behaviour):
    def check(self, cases, flags=("-pie",)):
        program = harness.build("assembly/sites.c", SOURCE, flags=flags)
        probed = set(cases) - KERNEL_MISPLACES if self.in_kernel else cases
        following = {note.name: note.address + 4 for note in elf.notes(program)
                     if PROBES_THE_NEXT and note.name in probed}
        refused = following.keys() & (KERNEL_REFUSES if self.in_kernel else MONITOR_REFUSES)
        untraced = self.call([program, *cases]).stdout
        trace = self.trace(["-v", *(f"test:{case}" for case in cases),
                            *(f"uprobe:{program}:{at:#x}(%x0)" for at in following.values())],
                           [program, *cases], status=OWN_FAILURE if refused else 0)
        self.assertEqual(trace.stdout, untraced)
        tallies = dict(re.findall(r"^(\w+) fired (\d+)", untraced, re.MULTILINE))
        for case in cases:
            rounds = trace.values(probe=f"test:{case}")
            self.assertEqual(len(rounds), int(tallies[case]), case)
            self.assertEqual(rounds, sorted(rounds), case)
            if case in following.keys() - refused:
                self.assertEqual(trace.values("%x0", probe=f"uprobe:{following[case]:#x}"), rounds,
                                 case)
        self.assertEqual(set(trace.refusals), {following[case] for case in refused}, trace.stderr)
        self.assertEqual(trace.sites["refused"], len(refused))
        return trace

    @only(*MONITORED)
    @each(CASES)
    def test_alone(self, case):
        trace = self.check([case])
        if case in MUST_JUMP:
            self.assert_native(trace, 1 + PROBES_THE_NEXT)

    @each(BUILDS)
    def test_all_at_once(self, flags):
        self.check(CASES, flags)

    @only("jump")
    def test_verbose_says_why_a_site_is_a_breakpoint(self):
        trace = self.check([NO_JUMP, "plain"])
        self.assertEqual((trace.sites["jump"], trace.sites["breakpoint"]),
                         (1 + 2 * PROBES_THE_NEXT, 1))
        self.assertRegex(trace.stderr, rf"{NO_JUMP}.*breakpoint.*({WHY})")


class MachineState(Behaviour):
    """Registers, flags, vector state and the top of the stack: the target compares them itself."""

    TEXT = "a string that is longer than any one vector register is"

    def cross(self, *words, **options):
        program = harness.build(machine.own("state.c"), machine.own("state.S"))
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
        """On x86-64, half of the hits have the direction flag set."""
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


class Parked(Behaviour):
    """A thread that will resume in the middle of the replaced bytes, or of a trampoline."""

    SCENARIOS = ["system-call", "signal-frame"]

    def setUp(self):
        super().setUp()
        self.program = harness.build("assembly/parked.c", machine.own("parked.S"))

    def check(self, probe, scenario, hits):
        target = self.start([self.program, scenario])

        def park():
            self.assertEqual(target.out.line(), "parked", target.stderr)
            procfs.wait_for_sleep(target.pid)

        park()
        for _ in range(3):
            tracer = self.attach([probe], target.pid)
            for _ in range(3):
                target.send("")
                park()
            self.assertIn(len(self.detach(tracer).hits), hits)
            self.assertEqual(procfs.leftovers(target.pid), [])
        target.send("")
        park()
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)

    @each(SCENARIOS)
    def test_attach_and_detach_in_a(self, scenario):
        self.check("test:parked", scenario, [3])

    @only(*MONITORED)
    @each(SCENARIOS)
    def test_a_probe_on_the_call_itself_in_a(self, scenario):
        """The call that the attach interrupted is restarted, which may count as running it."""
        [call] = [one for one in disassembly.function(self.program, "call_at_marker")
                  if re.match("syscall|svc", one.text)]
        self.check(f"uprobe:call_at_marker+{call.offset}", scenario,
                   [3, 4] if scenario == "system-call" else [3])
