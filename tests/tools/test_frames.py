"""Entries and returns of compiled code, whichever way its frames come and go."""

import re
import signal

import disassembly
import harness
import machine
import procfs
from behaviour import EVERY, each, only
from calls import CallBehaviour, both, journal

CLOCK_ERROR = 10_000  # nanoseconds, in the time of one event

BUILDS = {"gcc_O0": ("gcc", "-O0"), "gcc_O2": ("gcc", "-O2"), "clang_O2": ("clang", "-O2"),
          "gcc_protected": ("gcc", machine.PROTECTED)}

JUMP = machine.pick(x86_64=r"jmp", aarch64=r"\bb\t")


def frames(cc="gcc", *flags):
    return harness.build("calls/frames.c", cc=cc, flags=["-pthread", *flags])


def unwinding(cc, flag):
    return harness.build("calls/unwinding.cc", cc=cc, flags=[flag, "-lstdc++"])


class Frames(CallBehaviour):
    def check(self, program, *arguments, **options):
        trace = self.trace(both(f"{program}:traced_*"), [program, *arguments])
        self.assert_calls(trace, journal(trace.stdout), **options)
        self.assertEqual(trace.sites["refused"], 0, trace.stderr)
        return trace

    def assert_has(self, program, function, pattern):
        """The compiler gave the function the shape that the test is about."""
        self.assertRegex("\n".join(one.text for one in disassembly.function(program, function)),
                         pattern)

    @each(BUILDS)
    def test_recursion(self, build):
        self.assertIs(self.check(frames(*build), "recursion").summary["lost_exact"], False)

    @each({"symbols": [], "stripped": ["-s"]})
    def test_a_cold_part(self, flags):
        split = ["gcc", "-rdynamic", "-freorder-blocks-and-partition"]
        self.assert_has(frames(*split), "traced_split.cold", rf"ret|{JUMP}")
        self.check(frames(*split, *flags), "cold")

    def test_the_duration_spans_a_tail_call(self):
        program = frames("gcc", "-O2")
        self.assert_has(program, "traced_first_half", rf"{JUMP}.*<second_half>")
        trace = self.trace([f"uretprobe:{program}:traced_first_half"], [program, "timed"])
        value, inside, outside = map(int, trace.stdout.split())
        self.assertEqual(trace.values("retval"), [value])
        self.assertGreaterEqual(trace.hits[0]["duration"], inside - 2 * CLOCK_ERROR)
        self.assertLessEqual(trace.hits[0]["duration"], outside + 2 * CLOCK_ERROR)

    @each(BUILDS)
    def test_exceptions(self, build):
        self.check(unwinding(*build), "nested", "throw")

    @each(BUILDS)
    def test_longjmp(self, build):
        self.check(unwinding(*build), "nested", "longjmp")

    @each(["throw", "longjmp"])
    def test_the_tail_target_called_directly_after_a(self, how):
        program = unwinding("gcc", "-O2")
        self.assert_has(program, "traced_tail_caller", rf"{JUMP}.*<tail_target>")
        self.check(program, "tail", how)

    def test_coroutines(self):
        self.check(frames("gcc", "-O2"), "coroutines")

    def test_coroutines_that_move_between_threads(self):
        """Order across threads is best effort, so the reader may meet a return first."""
        trace = self.check(frames("gcc", "-O2"), "migrating", unsure=lambda step: True)
        self.assertGreater(len({hit["tid"] for hit in trace.hits}), 2)

    def test_fork_inside_a_call(self):
        """The calls return in the child too. It never entered them, but its parent did."""
        program = frames("gcc", "-O2")
        trace = self.check(program, "fork", unsure=lambda step: step.value == 0)
        self.assertEqual(trace.values("n", pid=trace.of("fork")[0]["child"]), [0, 0, 0])

    @only(*EVERY)
    def test_attach_in_the_middle_of_a_call(self):
        program = frames("gcc", "-O2")
        target = self.start([program, "waiting"])
        target.out.expect(r"uprobe traced_wait 0$")
        tracer = self.attach(both(f"{program}:traced_wait"), target.pid)
        target.send("")
        target.out.expect(r"uprobe traced_wait 2$")
        trace = self.detach(tracer)
        self.assert_calls(trace, journal(target.stdout)[1:])
        self.assertEqual(["duration" in hit for hit in trace.select(index=1)], [False, True])
        self.assertEqual(procfs.leftovers(target.pid), [])
        target.close_input()
        self.assertEqual(target.wait(), 0)

    @only(*EVERY)
    def test_loss_invents_no_duration(self):
        """Call 2's entry is seen. Its return is lost, as is call 4's entry in the same frame."""
        program = frames("gcc", "-O2")
        target = self.start([program, "waiting"])
        target.out.expect(r"uprobe traced_wait 0$")
        tracer = self.attach(["--buffer", "4096", f"uretprobe:{program}:traced_wait"], target.pid)
        target.send("")
        target.out.expect(r"uprobe traced_wait 2$")
        tracer.kill(signal.SIGSTOP)
        procfs.wait_for_state(tracer.pid, "T")
        target.send("burst")
        target.out.expect(r"uprobe traced_wait 4$")
        tracer.kill(signal.SIGCONT)
        self.next_record(tracer, "lost")
        target.send("")
        self.assertEqual(target.wait(), 0)

        returns = {hit["args"]["retval"] - 100: hit
                   for hit in self.finish(tracer, may_lose=True).hits if hit["args"]["retval"]}
        self.assertLessEqual({1, 4, 5}, set(returns))
        self.assertIn("duration", returns[5])
        for n, before in re.findall(r"^call (\d+) after (\d+)", target.stdout, re.MULTILINE):
            if "duration" in (hit := returns.get(int(n), {})):
                self.assertGreaterEqual(hit["time"] - hit["duration"], int(before) - CLOCK_ERROR)
