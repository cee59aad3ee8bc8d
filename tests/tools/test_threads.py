"""Threads that share a site each get all their own hits, in order."""

import collections
import os
import signal

import harness
import procfs
from behaviour import MONITORED, each, only
from puppet import GUARDED, PuppetBehaviour

PROBE = "test:step(tid=arg0, step=arg1, text=str(arg2))"


class Threads(PuppetBehaviour):
    def check(self, scenario, thread_count, *options):
        trace = self.trace([*options, PROBE],
                           [harness.build("threads.c", flags=["-pthread"]), scenario])
        self.assert_native(trace)
        fired = int(trace.stdout)
        threads = collections.defaultdict(list)
        for hit in trace.hits:
            threads[hit["tid"]].append(tuple(hit["args"].values()))
        self.assertEqual(len(threads), thread_count)
        for tid, rows in threads.items():
            self.assert_same(rows, [(tid, step, "text") for step in range(fired // thread_count)])
        self.assertEqual(len({hit["pid"] for hit in trace.hits}), 1)
        self.assertEqual((trace.of("fork"), len(trace.of("exit"))), ([], 1))

    def test_contending(self):
        self.check("contending", 4)

    @only(*MONITORED)
    def test_contending_for_a_slow_reader(self):
        self.check("contending", 4, "--lossless", "--buffer", "4096")

    def test_a_hundred_at_once(self):
        self.check("numerous", 100)

    def test_short_lived(self):
        self.check("short-lived", 500)

    def test_raw_clone(self):
        self.check("raw-clone", 4)

    @each(["forked", "sharing-memory"])
    def test_processes_side_by_side(self, scenario):
        trace = self.trace([PROBE], [harness.build("threads.c", flags=["-pthread"]), scenario])
        [parent] = {fork["pid"] for fork in trace.of("fork")}
        batches = {fork["child"]: 1 for fork in trace.of("fork")} | {parent: 2}
        self.assertEqual(len(trace.hits), 5 * 2000)
        for pid, count in batches.items():
            self.assert_same(trace.rows(pid=pid, tid=pid),
                             [(pid, step, "text") for step in range(2000)] * count)

    @only("jump")
    def test_a_hit_makes_no_system_call(self):
        self.check("without-system-calls", 1)

    @only("jump")
    def test_a_hit_needs_no_monitor(self):
        puppet = self.launch_puppet([GUARDED])
        monitor = procfs.tracer(puppet.pid)
        os.kill(monitor, signal.SIGSTOP)
        try:
            procfs.wait_for_state(monitor, "T")
            fired = puppet.fire(1000)
        finally:
            os.kill(monitor, signal.SIGCONT)
        self.assert_same(self.finish(puppet.process).values(), fired)

    def test_a_hit_stops_no_other_thread(self):
        puppet = self.launch_puppet([GUARDED])
        puppet.become("thread")
        procfs.wait_for_sleep(puppet.pid)
        switches = procfs.status(puppet.pid)["voluntary_ctxt_switches"]
        fired = puppet.fire(1000)
        # Going to sleep is counted a moment after it shows, so one switch may be still to come.
        self.assertLessEqual(int(procfs.status(puppet.pid)["voluntary_ctxt_switches"]),
                             int(switches) + 1)
        self.assert_same(self.finish(puppet.process).values(tid=puppet.tid), fired)

    @each(["before", "after"])
    def test_the_leader_ends(self, when):
        """`when` is relative to the attach. A leader that has ended is a zombie with no memory."""
        puppet = self.puppet()
        if when == "after":
            tracer = self.attach([GUARDED], puppet.pid)
        puppet.become("end-leader")
        procfs.wait_for_state(puppet.pid, "Z")
        if when == "before":
            tracer = self.attach([GUARDED], puppet.pid)
        fired = puppet.fire(5)
        self.assertEqual(self.detach(tracer).values(pid=puppet.pid, tid=puppet.tid), fired)
        self.assertEqual((procfs.patches(puppet.tid), procfs.tracer(puppet.tid)), ([], 0))
        self.assertEqual(puppet.semaphore(), 0)
        self.assert_ends_well(puppet)
