"""What only aarch64 has: exclusive sequences, BTI, signed returns and the reach of a branch."""

import unittest

import disassembly
import harness
import machine
from behaviour import EVERY, MONITORED, Behaviour, each, only
from calls import CallBehaviour, both, journal, lossless, unmoved

aarch64_only = unittest.skipUnless(harness.MACHINE == "aarch64", "only aarch64 has this")


@aarch64_only
class Exclusive(Behaviour):
    backends = EVERY

    def setUp(self):
        super().setUp()
        self.program = harness.build("aarch64/exclusive.c", "aarch64/exclusive.S",
                                     flags=["-pthread"])

    def test_a_contended_loop_ends_and_each_attempt_is_counted(self):
        trace = self.trace(["-v", "--count", *lossless(self.backend),
                            f"uprobe:{self.program}:increment+*()"],
                           [self.program, harness.scaled(4000)], wrapper=unmoved(self.backend))
        calls, attempts = map(int, trace.stdout.split())
        wanted = {0: calls, 4: attempts, 8: attempts, 20: attempts, 24: calls, 28: calls}
        if self.in_kernel:
            del wanted[8]  # the load itself
        self.assertEqual({row["probe"]: row["count"] for row in trace.of("count")},
                         {f"uprobe:increment+{offset}": n for offset, n in wanted.items()})
        start, size = disassembly.symbols(self.program)["increment"]
        self.assertEqual({address - start: "exclusive" in reason
                          for address, reason in trace.refusals.items()},
                         {offset: True for offset in range(0, size, 4) if offset not in wanted})

    def test_a_marker_inside_is_refused_and_one_after_is_not(self):
        trace = self.trace([f"usdt:{self.program}:test:*"], [self.program, 0])
        self.assertEqual([(hit["probe"], hit["args"]["arg0"]) for hit in trace.hits],
                         [("test:outside", 1), ("test:outside", 2)])
        self.assertEqual(trace.sites["refused"], 1)
        self.assertRegex(trace.stderr, r"test:inside .*refused: .*exclusive")


@aarch64_only
class Guarded(Behaviour):
    backends = EVERY

    def test_landing_pads_still_serve(self):
        """The third call misses its pad, and so shows that the patched code is still guarded."""
        machine.need("bti")
        program = harness.build("aarch64/pads.c", flags=machine.BTI_GUARDED)
        self.assertEqual(self.call([program]).stdout.split(), ["21", "42", "faulted"])
        trace = self.trace([f"uprobe:{program}:leaf(arg0)", f"uprobe:{program}:signing(arg0)"],
                           [program])
        self.assertEqual(trace.stdout.split(), ["21", "42", "faulted"])
        self.assertEqual([(hit["probe"], hit["args"]["arg0"]) for hit in trace.hits],
                         [("uprobe:leaf", 20), ("uprobe:signing", 20), ("uprobe:leaf", 20)])
        self.assert_native(trace, 2)


@aarch64_only
class Signed(CallBehaviour):
    def frames(self, key):
        machine.need("paca")
        program = harness.build("calls/frames.c", flags=[
            "-pthread", "-march=armv8.3-a", f"-mbranch-protection=pac-ret{key}"])
        self.assertTrue(any(one.function.startswith("traced_") and one.text.startswith("reta")
                            for one in disassembly.instructions(program).values()))
        return program

    @only(*MONITORED)
    @each({"retaa": "", "retab": "+b-key"})
    def test_a_return_by(self, key):
        program = self.frames(key)
        trace = self.trace(both(f"{program}:traced_*"), [program, "recursion"])
        self.assert_calls(trace, journal(trace.stdout))
        self.assert_native(trace)

    @only("tracefs")
    def test_the_kernel_cannot_and_that_is_said(self):
        program = self.frames("")
        trace = self.trace(["-v", *both(f"{program}:traced_*")], [program, "recursion"])
        self.assertLessEqual({one.address for one in disassembly.instructions(program).values()
                              if one.function.startswith("traced_") and one.text == "retaa"},
                             set(trace.refusals))


@aarch64_only
class Unmovable(Behaviour):
    backends = MONITORED

    def test_each_is_named(self):
        program = harness.build("aarch64/awkward.S")
        trace = self.trace(["-v", f"uprobe:{program}:awkward+*"], [program])
        code = disassembly.instructions(program)
        self.assertEqual([code[address].text.split()[0] for address in sorted(trace.refusals)],
                         ["setp", "setm", "sete"])
        self.assertEqual(len(trace.hits), 7)

    @only("jump")
    def test_with_no_room_in_reach_a_site_is_a_breakpoint(self):
        """The way back from its slot is then a trap too, which a load-exclusive cannot bear."""
        program = harness.build("aarch64/crowded.c", "aarch64/exclusive.S", flags=["-fPIE", "-pie"])
        target = self.start([program])
        target.out.expect("ready")
        tracer = self.attach(["-v", "test:step", "uprobe:increment+*()"], target.pid)
        target.send("\n")
        target.close_input()
        self.assertEqual(target.wait(), 0, target.stderr)
        trace = self.finish(tracer)
        self.assertEqual((trace.values(probe="test:step"), trace.sites["jump"]), ([0, 1], 0))
        self.assertEqual(len(trace.select(probe="uprobe:increment+0")), 2)
        self.assertEqual([one.text.split()[0] for one in disassembly.function(program, "increment")
                          if one.address in trace.refusals], ["ldaxr", "add", "stlxr"])
