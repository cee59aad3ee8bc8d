"""No system call fails because of tracing, and a real signal still interrupts it."""

import signal

import harness
import procfs
from behaviour import Behaviour, each


class Sleepers(Behaviour):
    """One process for each call, so that the sleeping thread is the one that the tracer borrows."""

    def setUp(self):
        super().setUp()
        self.program = harness.build("sleeper.c")

    def start_sleepers(self):
        calls = self.call([self.program]).stdout.split()
        self.sleepers = {call: self.start([self.program, call]) for call in calls}
        self.pids = [sleeper.pid for sleeper in self.sleepers.values()]
        self.addCleanup(self.end_sleepers)
        for sleeper in self.sleepers.values():
            sleeper.out.expect("ready\n")
        self.settle()

    def end_sleepers(self):
        """Gently, because one of them has a System V semaphore to remove."""
        self.signal_all(signal.SIGTERM)
        for sleeper in self.sleepers.values():
            sleeper.wait()

    def settle(self):
        for pid in self.pids:
            procfs.wait_for_sleep(pid)

    def signal_all(self, number):
        self.settle()
        for sleeper in self.sleepers.values():
            sleeper.kill(number)

    def assert_still_asleep(self):
        """A call that has failed has left a complaint where "woken" should be."""
        self.signal_all(signal.SIGUSR1)
        answers = [sleeper.out.line() for sleeper in self.sleepers.values()]
        self.assertEqual([answer for answer in answers if answer != "woken"], [])
        self.settle()

    def test_attach_and_detach(self):
        self.start_sleepers()
        for _ in range(2):
            self.assertEqual(self.detach(self.attach(["test:woken"], *self.pids)).hits, [])
        self.assert_still_asleep()

    def test_signals_still_interrupt(self):
        self.start_sleepers()
        tracer = self.attach(["test:woken"], *self.pids)
        self.assert_still_asleep()
        self.assert_still_asleep()
        trace = self.detach(tracer)
        self.assertEqual([trace.values(pid=pid) for pid in self.pids], [[0, 1]] * len(self.pids))
        self.assert_still_asleep()

    def test_ignored_signals_do_not(self):
        """The kernel drops these for an untraced process, but wakes a traced one to report them."""
        self.start_sleepers()
        tracer = self.attach(["test:woken"], *self.pids)
        self.signal_all(signal.SIGCHLD)
        self.signal_all(signal.SIGWINCH)
        self.assert_still_asleep()
        self.assertEqual(len(self.detach(tracer).hits), len(self.pids))

    def test_death_of_the_host(self):
        self.start_sleepers()
        tracer = self.attach(["test:woken"], *self.pids)
        self.settle()
        monitor = procfs.tracer(self.pids[0])
        tracer.kill()
        harness.wait_until(lambda: procfs.is_gone(monitor), "the monitor to end")
        self.assert_still_asleep()

    @each({"epoll": "timeout", "tcp_connect": "tcp", "unix_connect": "unix"})
    def test_a_timeout_runs_out_under_a_stream_of_ignored_signals(self, wait):
        sleeper = self.start([self.program, wait])
        sleeper.out.expect("ready\n")
        tracer = self.attach(["test:woken"], sleeper.pid)
        sleeper.send("")
        harness.wait_until(lambda: sleeper.ended() or sleeper.kill(signal.SIGWINCH),
                           "the call to time out; each restart begins its timeout anew")
        self.assertEqual(sleeper.wait(), 0, sleeper.stderr)
        self.assertEqual(len(self.finish(tracer).hits), 1)

    def test_a_connect_that_was_restarted_times_out_as_the_first_would_have(self):
        sleeper = self.start([self.program, "tcp"])
        sleeper.out.expect("ready\n")
        tracer = self.attach(["test:woken"], sleeper.pid)
        sleeper.send("")
        sleeper.out.expect("connecting\n")
        procfs.wait_for_state(sleeper.pid, "SZ")
        sleeper.kill(signal.SIGWINCH)
        self.assertEqual(sleeper.wait(), 0, sleeper.stderr)
        self.assertEqual(len(self.finish(tracer).hits), 1)
