"""A profile leaves out the time for which the tracer has kept a thread waiting."""

import signal
import time

import harness
import procfs
from behaviour import Behaviour, only


class Held(Behaviour):
    @only("jump")
    def test_a_wait_for_the_reader_is_not_the_functions_time(self):
        target = self.start([harness.build("impatient.c")])
        target.out.expect("ready\n")
        tracer = self.attach(["--calls", "--lossless", "--buffer", "64K", "uprobe:step_*"],
                             target.pid)
        tracer.kill(signal.SIGSTOP)
        tracer.wait_for_stop()
        procfs.wait_for_sleep(target.pid)
        reading = harness.wait_until(lambda: procfs.blocked_in(target.pid), "the target to read")
        target.send("go")

        def waits():
            found = procfs.blocked_in(target.pid)
            return found and found[0] != reading[0] and procfs.state(target.pid) == "S" and found

        # A thread that waits for room wakes up now and then, to see if the monitor is alive.
        first = harness.wait_until(waits, "the ring to fill")
        began = time.monotonic_ns()
        harness.wait_until(lambda: (waits() or first)[1] > first[1] + 15, "the target to wait on")
        waited = time.monotonic_ns() - began
        tracer.kill(signal.SIGCONT)
        whole = int(target.out.line())
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        total, = (row["sum"] for row in harness.json_lines(tracer.stdout)
                  if row["type"] == "hist" and row["probe"] == "uprobe:step_all")
        self.assertLess(total, whole - waited // 2)
        self.assertGreaterEqual(total, 50_000_000, "its own sleep counts")
