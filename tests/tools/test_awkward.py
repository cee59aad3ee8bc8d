"""Targets that do unusual things to themselves, and check that they fare as they would untraced."""

import os
import re
import signal
from pathlib import Path

import disassembly
import harness
import machine
import procfs
from behaviour import Behaviour, each, only

SKIPPED = 77
monitored = only("ptrace", "jump")


def awkward(scenario):
    return [harness.build("awkward.c", flags=["-pthread"]), scenario]


def sleeps(pid):
    """How often the first thread has gone to sleep, if it is asleep now."""
    status = dict(line.split(":\t") for line in Path(f"/proc/{pid}/status").read_text().splitlines()
                  if ":\t" in line)
    return int(status["voluntary_ctxt_switches"]) if status["State"][0] == "S" else -1


def is_transferring(pid):
    """In a call whose third argument is a size, not in the futex or the write of its greeting."""
    words = Path(f"/proc/{pid}/syscall").read_text().split()
    return len(words) > 3 and int(words[3], 16) >= 900 and sleeps(pid) >= 0


class Transfers(Behaviour):
    CASES = ["to-pipe", "to-socket", "from-socket", "to-closing-pipe"]

    def blocked(self, process):
        pid = int(process.out.expect(r"pid (\d+)")[1])
        harness.wait_until(lambda: is_transferring(pid), "the transfer to block")
        # A thread that is still starting would take a signal that has woken the first one.
        for tid in procfs.threads(pid):
            procfs.wait_for_sleep(tid)
        return pid

    def disturb(self, pid):
        before = sleeps(pid)
        os.kill(pid, signal.SIGWINCH)
        harness.wait_until(lambda: sleeps(pid) > before, "it to block again")

    @monitored
    @each(CASES)
    def test_attaches_and_detaches_do_not_cut_short(self, scenario):
        target = self.start(awkward(scenario))
        self.blocked(target)
        for _ in range(2):
            self.detach(self.attach(["uprobe:work"], target.pid))
        target.send("go")
        self.assertEqual(target.wait(), 0, target.stderr)

    @monitored
    @each(CASES)
    def test_ignored_signals_do_not_cut_short(self, scenario):
        tracer = self.launch(["uprobe:work"], awkward(scenario))
        pid = self.blocked(tracer)
        self.disturb(pid)
        self.disturb(pid)
        tracer.send("go")
        self.assertEqual(len(self.finish(tracer).hits), 1)

    @monitored
    def test_a_handler_still_does(self):
        tracer = self.launch(["uprobe:work"], awkward("to-pipe-until-handler"))
        pid = self.blocked(tracer)
        self.disturb(pid)
        os.kill(pid, signal.SIGUSR1)
        self.assertEqual(len(self.finish(tracer).hits), 1)


class Awkward(Behaviour):
    def attached(self, scenario, **options):
        """Attaches to a target that then fires three times."""
        target = self.start(awkward(scenario))
        if target.out.line().strip() == "skipped":
            self.skipTest(f"the kernel does not allow {scenario}")
        tracer = self.attach(["-v", "test:step"], target.pid, **options)
        target.send("go")
        self.assertEqual(target.wait(), 0, target.stderr)
        trace = self.finish(tracer)
        self.assertEqual(trace.values(), [0, 1, 2])
        return trace

    @monitored
    def test_code_that_is_moved_to_other_memory(self):
        tracer = self.launch(["-n", 2, "uprobe:work"], awkward("moved-code"))
        tracer.out.expect("moved")
        harness.wait_until(lambda: '"summary"' in tracer.read_trace(), "the detach")
        tracer.send("go")
        self.assertEqual(len(self.finish(tracer).hits), 2)

    @monitored
    def test_an_entry_that_faults_and_is_retried_fires_once(self):
        self.assertEqual(len(self.trace(["uprobe:store"], awkward("retried-fault")).hits), 10)

    @monitored
    def test_a_field_in_a_page_that_a_probed_thread_supplies(self):
        harness.need_root("use userfaultfd")
        tracer = self.launch(["uprobe:first_of(text=str(arg0))", "uprobe:work"],
                             awkward("supplied-page"), privileged=True)
        if tracer.wait() == SKIPPED:
            self.skipTest("the kernel has no userfaultfd")
        trace = self.finish(tracer)
        self.assertEqual(trace.values("text", index=0), [{"jump": "hello"}.get(self.backend)])
        self.assertEqual(len(trace.select(index=1)), 1)

    @monitored
    def test_sigtraps_of_its_own_hide_no_hit(self):
        self.assertEqual(len(self.trace(["uprobe:work"], awkward("own-traps")).hits), 5000)

    @monitored
    def test_a_later_filter_hides_no_library(self):
        # Small rings leave the library within an aarch64 jump of the arena that is there already.
        trace = self.trace(["--buffer", 65536, "uprobe:libm:cbrt()"], awkward("late-filter"))
        self.assertEqual(len(trace.hits), 1)

    @monitored
    def test_a_filter_that_cannot_be_read_means_breakpoints(self):
        trace = self.attached("filter-on-memfd")
        self.assertEqual(trace.sites["breakpoint"], 2)

    @only("jump")
    @each({"forbids": ("filter-on-memfd", "breakpoint"), "allows": ("filter-on-reboot", "jump")})
    def test_a_filter_is_read_that(self, case):
        harness.need_root("read a seccomp filter")
        if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
            self.skipTest("a tracer that has a seccomp filter cannot read one")
        self.assertEqual(self.attached(case[0], privileged=True).sites[case[1]], 2)

    @only("jump")
    def test_a_filter_of_any_thread_counts(self):
        self.assertEqual(self.attached("filter-on-second-thread").sites["jump"], 0)

    @monitored
    def test_system_calls_that_are_dispatched_mean_breakpoints(self):
        if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] < [6, 4]:
            self.skipTest("the kernel does not show a tracer that calls are dispatched")
        self.assertEqual(self.attached("dispatched-calls").sites["jump"], 0)

    @monitored
    def test_the_child_of_an_undumpable_process_is_traced_and_stays_undumpable(self):
        self.assertEqual(self.trace(["test:step"], awkward("undumpable-parent")).values(), [0])

    @monitored
    def test_a_kernel_worker_is_not_borrowed(self):
        self.assert_native(self.attached("kernel-worker"))

    @monitored
    def test_a_monitor_that_is_told_to_end_says_so(self):
        target = self.start(awkward("filter-on-reboot"))
        target.out.expect("ready")
        tracer = self.attach(["test:step"], target.pid)
        os.kill(procfs.tracer(target.pid), signal.SIGTERM)
        self.assertIn("ended early", self.finish(tracer).of("warning")[-1]["message"])
        target.send("go")
        self.assertEqual(target.wait(), 0)

    @monitored
    def test_a_32_bit_descendant_can_fork(self):
        program = machine.build_32_bit("fork32.S")
        try:
            self.call([program], 7)
        except OSError:
            self.skipTest("the kernel runs no 32-bit programs")
        trace = self.trace(["uprobe:libc:malloc()"], ["sh", "-c", f"exec {program}"], 7)
        self.assertEqual(len(trace.of("fork")), 1)

    @monitored
    def test_a_restartable_sequence_stays_where_it_is(self):
        program = harness.build(machine.own("sequence.S"))
        trace = self.trace(["-v", "uprobe:bump+*"], [program])
        first, *inside, last = disassembly.function(program, "bump")
        self.assertEqual([hit["probe"] for hit in trace.hits],
                         [f"uprobe:bump+{one.offset}" for one in (first, last)])
        self.assertEqual(sorted(trace.refusals), [one.address for one in inside])
        if harness.MACHINE == "x86_64":  # where a jump would cover some of it
            self.assertEqual(trace.sites["jump"], 0)
        self.assertIn("restartable sequence", trace.stderr)

    @each({"pie": [], "fixed": ["-fno-pie", "-no-pie"], "stripped": ["-rdynamic", "-s"]})
    def test_a_return_in_a_cold_case_of_a_switch(self, flags):
        trace = self.trace(["uretprobe:pick"], [harness.build("cold_case.c", flags=flags)])
        self.assertEqual(trace.values("retval"), list(map(int, trace.stdout.split())))
