"""A transfer that tracing has woken half way goes on to do the rest."""

import os
import signal

import harness
import procfs
from behaviour import MONITORED, Behaviour, each

CASES = ["writev-to-pipe", "writev-to-socket", "sendmsg", "sendfile"]


def program(scenario):
    return [harness.build("transfers.c", flags=["-pthread"]), scenario]


def sleeps(pid):
    return int(procfs.status(pid)["voluntary_ctxt_switches"])


class Transfers(Behaviour):
    backends = MONITORED

    def settle(self, pid):
        """A thread that is still running could take a signal that has woken the writer."""
        for tid in procfs.threads(pid):
            procfs.wait_for_sleep(tid)

    def blocked(self, process):
        pid = int(process.out.expect(r"pid (\d+)")[1])
        self.settle(pid)
        return pid

    def read_half(self, process):
        process.send("go")
        process.out.expect("read\n")

    @each(CASES)
    def test_attaches_and_detaches_do_not_cut_short(self, scenario):
        target = self.start(program(scenario))
        pid = self.blocked(target)
        for _ in range(2):
            self.settle(pid)
            self.detach(self.attach(["uprobe:work"], pid))
            self.read_half(target)
        self.assertEqual(target.wait(), 0, target.stderr)

    @each(CASES)
    def test_ignored_signals_do_not_cut_short(self, scenario):
        tracer = self.launch(["uprobe:work"], program(scenario))
        pid = self.blocked(tracer)
        for _ in range(2):
            for _ in range(2):
                self.settle(pid)
                before = sleeps(pid)
                os.kill(pid, signal.SIGWINCH)
                harness.wait_until(lambda: sleeps(pid) > before, "it to block again")
            self.settle(pid)
            self.read_half(tracer)
        self.assertEqual(len(self.finish(tracer).hits), 1)

    def test_the_way_back_has_no_return_that_a_shadow_stack_would_fault_on(self):
        target = self.start(program("stepped"))
        self.detach(self.attach(["uprobe:work"], self.blocked(target)))
        self.settle(target.pid)
        target.send("go")
        steps, returns = map(int, target.out.expect(r"(\d+) steps, (\d+) returns").groups())
        self.assertEqual((steps > 5, returns), (True, 0))
        self.assertEqual(target.wait(), 0, target.stderr)
