"""The handler that lets breakpoints outlive the monitor is not seen, and is not left behind."""

import os
import re
import signal

import harness
import procfs
import survivors
from behaviour import Behaviour, each, x86_64_only

TRAP_BIT = 1 << (signal.SIGTRAP - 1)
CALLS_PER_CHECK = 4


def signal_state(pid):
    return {key: procfs.status(pid)[key] for key in ("SigBlk", "SigIgn", "SigCgt")}


class Rescue(Behaviour):
    backends = ("jump",)

    def setUp(self):
        super().setUp()
        self.program = survivors.build("traps")
        self.probes = [survivors.probe(self.program)]

    def assert_trapped(self, trace):
        self.assertEqual((trace.sites["jump"], trace.sites["breakpoint"]), (0, 1))
        self.assertTrue(trace.hits)

    @each(["show", "handled", "many_actions", "pending", "ignored_in_a_wait", "inherited",
           "masked_handlers", "odd_masks", "exec_in_a_handler"])
    def test_a_program_sees_its_own_signals(self, scenario):
        trace = self.trace(self.probes, [self.program, scenario])
        self.assertEqual(trace.stdout, self.call([self.program, scenario]).stdout)
        self.assert_trapped(trace)

    @each(["handled", "pending", "inherited", "masked_handlers"])
    def test_so_does_one_in_a_sandbox_that_allows_no_jumps(self, scenario):
        command = [harness.build("confine.c"), "kill:memfd_create", self.program, scenario]
        trace = self.trace(self.probes, command)
        self.assertEqual(trace.stdout, self.call(command).stdout)
        self.assert_trapped(trace)

    @x86_64_only
    def test_a_new_thread_never_sets_its_mask_by_itself(self):
        """It would have SIGTRAP blocked from the call until the monitor saw the call end."""
        command, log = [self.program, "in_a_thread"], self.dir / "log"
        trace = self.trace(self.probes, command, env={"SDTRACE_DEBUG_LOG": log})
        self.assertEqual(trace.stdout, "in a thread: blocked 1\n")
        self.assert_trapped(trace)
        thread = re.findall(r"thread (\d+) is new", log.read_text())[-1]
        self.assertEqual({hit["tid"] for hit in trace.hits}, {int(thread)})
        self.assertNotIn(f"thread {thread} reports syscall", log.read_text())

    @x86_64_only
    def test_a_pending_trap_does_not_hide_a_breakpoint_of_one_byte(self):
        command = [self.program, "pending_at_one_byte"]
        trace = self.trace([f"uprobe:{self.program}:one_byte{survivors.FIELD}"], command)
        self.assertEqual((trace.stdout, len(trace.hits)), (self.call(command).stdout, 4))
        self.assert_trapped(trace)

    @each(["raised", "trapped", "trapped_while_ignored"])
    def test_its_own_trap_still_kills(self, scenario):
        self.call([self.program, scenario], -signal.SIGTRAP)
        self.assert_trapped(self.trace(self.probes, [self.program, scenario], 128 + signal.SIGTRAP))

    def start_on_cue(self, scenario="show_on_cue"):
        """Returns the target, and what it and the kernel say of its signals."""
        target = self.start([self.program, scenario])
        return target, target.out.line(), signal_state(target.pid)

    def cue(self, target):
        target.send("")
        line = target.out.line()
        procfs.wait_for_sleep(target.pid)
        return line

    def kill_with_monitor(self, tracer, pid):
        os.kill(procfs.tracer(pid), signal.SIGKILL)
        tracer.kill()
        harness.wait_until(lambda: not procfs.tracer(pid), "the monitor's death")

    def trace_a_cue(self, target, said):
        tracer = self.attach(self.probes, target.pid)
        self.assertEqual(self.cue(target), said)
        self.assertEqual(len(self.detach(tracer).hits), CALLS_PER_CHECK)

    def test_a_detach_leaves_only_an_area_that_is_used_again(self):
        target, said, state = self.start_on_cue()
        self.trace_a_cue(target, said)
        mappings = procfs.mappings(target.pid)
        self.trace_a_cue(target, said)
        self.assertEqual(procfs.mappings(target.pid), mappings)
        self.assertEqual((signal_state(target.pid), procfs.leftovers(target.pid)), (state, []))

    def test_a_process_with_only_jumps_gets_no_handler(self):
        target = self.start(["cat"])
        state = signal_state(target.pid)
        tracer = self.attach(["uprobe:libc:mkfifo"], target.pid)
        self.assertEqual(signal_state(target.pid), state)
        self.assert_native(self.detach(tracer))

    def test_a_survivor_takes_it_all_out_by_itself(self):
        target, said, state = self.start_on_cue()
        tracer = self.attach(self.probes, target.pid)
        self.assertFalse(int(signal_state(target.pid)["SigBlk"], 16) & TRAP_BIT)
        self.kill_with_monitor(tracer, target.pid)
        self.assertEqual(self.cue(target), said)
        self.assertEqual(signal_state(target.pid), state)
        self.assertNotIn(str(self.program), " ".join(procfs.patches(target.pid)))

    def test_a_later_attach_takes_out_what_the_survivor_has_not_met(self):
        target, said, state = self.start_on_cue()
        self.kill_with_monitor(self.attach(self.probes, target.pid), target.pid)
        self.assertIn(str(self.program), " ".join(procfs.patches(target.pid)))
        self.detach(self.attach(["uprobe:libc:mkfifo"], target.pid))
        self.assertEqual(signal_state(target.pid), state)
        self.assertNotIn(str(self.program), " ".join(procfs.patches(target.pid)))
        self.trace_a_cue(target, said)

    @each({"jumps": False, "breakpoints": True})
    def test_strict_mode_does_no_harm_to_a_survivor_with(self, traps):
        target, _, _ = self.start_on_cue("strict_on_cue")
        probes = self.probes if traps else ["uprobe:libc:mkfifo"]
        self.kill_with_monitor(self.attach(probes, target.pid), target.pid)
        target.send("")
        self.assertEqual((target.wait(), target.stdout), (0, "ready\ndone\n"))

    def test_a_survivor_that_cannot_write_its_code_goes_on_out_of_line(self):
        tracer = self.launch(self.probes, [self.program, "undumpable"])
        said = tracer.out.line()
        self.kill_with_monitor(tracer, harness.children(tracer.pid)[0])
        for _ in range(3):
            tracer.send("")
            self.assertEqual(tracer.out.line(), said)

    @each({"full": signal.SIGUSR1, "nearly_full": signal.SIGCHLD, "small": signal.SIGSEGV})
    def test_the_first_trap_after_the_death_is_in_a_handler_that_blocks_it(self, number):
        target, said, _ = self.start_on_cue("masked_on_cue")
        self.kill_with_monitor(self.attach(self.probes, target.pid), target.pid)
        target.kill(number)
        self.assertEqual(self.cue(target), said)
        self.assertNotIn(str(self.program), " ".join(procfs.patches(target.pid)))

    def test_such_a_handler_is_installed_while_it_is_traced(self):
        tracer = self.launch(self.probes, [self.program, "masked_on_cue"])
        said = tracer.out.line()
        pid = harness.children(tracer.pid)[0]
        procfs.wait_for_sleep(pid)
        self.kill_with_monitor(tracer, pid)
        os.kill(pid, signal.SIGUSR1)
        tracer.send("")
        self.assertEqual(tracer.out.line(), said)

    @each({"detach": False, "later_attach": True})
    def test_the_masks_of_handlers_are_put_back_by_a(self, dies):
        target, said, _ = self.start_on_cue("masked_on_cue")
        tracer = self.attach(self.probes, target.pid)
        self.assertEqual(self.cue(target), said)
        if dies:
            self.kill_with_monitor(tracer, target.pid)
            tracer = self.attach(["uprobe:libc:mkfifo"], target.pid)
        self.detach(tracer)
        self.assertEqual(self.cue(target), said)
