"""Job control: sdt-trace and its command are one job of an interactive shell on a terminal."""

import os
import shlex
import signal
import termios

import harness
import procfs
import puppet
from behaviour import MONITORED, Behaviour, Trace


class Terminal(Behaviour):
    backends = MONITORED

    def start_job(self, suffix=""):
        self.master, slave = os.openpty()
        modes = termios.tcgetattr(slave)
        modes[1] &= ~termios.OPOST
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        # setsid would fork in a group leader; opening the terminal makes it the controlling one.
        name = os.ttyname(slave)
        harness.give(name)
        self.shell = self.start(["sh", "-c", f"exec bash --norc --noediting -i <>{name} >&0 2>&0"],
                                env={"PS1": "prompt> ", "HISTFILE": ""})
        self.addCleanup(os.close, slave)
        self.screen = harness.Stream(os.fdopen(self.master, "rb", buffering=0))
        self.screen.expect("prompt> ")
        self.output = self.dir / "trace.json"
        argv = self.sdt_trace("-o", self.output, puppet.GUARDED, "--", puppet.program())
        self.type(shlex.join(map(str, argv)) + suffix + "\n")
        self.pid = int(self.screen.expect(r"ready (\d+) ")[1])
        self.addCleanup(self.end_job, os.pidfd_open(self.pid))

    @staticmethod
    def end_job(pidfd):
        """The job has a process group of its own, which the harness does not know."""
        try:
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        except ProcessLookupError:
            pass
        os.close(pidfd)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def fire(self, count, total):
        self.type(f"fire {count}\n")
        self.screen.expect(rf"^{total}\n")

    def foreground(self):
        self.type("fg\n")
        self.screen.expect(r"sdt-trace.*puppet\n")
        procfs.wait_for_sleep(self.pid)

    def assert_job_ended(self, status, hits):
        self.screen.expect("prompt> ")
        self.type("echo status $?\n")
        self.assertEqual(int(self.screen.expect(r"status (\d+)\n")[1]), status, self.screen.text)
        trace = Trace(self.output.read_text(), None)
        self.assertEqual((trace.values(), trace.summary["hits"]), (list(range(hits)), hits))

    def test_suspend_and_resume(self):
        self.start_job()
        self.assertEqual(os.tcgetpgrp(self.master), os.getpgid(self.pid))
        for round in range(2):
            self.fire(2, 2 * round + 2)
            self.type("\x1a")
            self.screen.expect(r"Stopped.*\nprompt> ")
            procfs.wait_for_state(self.pid, "Tt")
            self.foreground()
        self.fire(1, 5)
        self.type("exit 3\n")
        self.assert_job_ended(3, hits=5)

    def test_interrupt(self):
        self.start_job()
        self.fire(2, 2)
        self.type("\x03")
        self.assert_job_ended(128 + signal.SIGINT, hits=2)

    def test_reading_in_the_background_stops_the_job(self):
        self.start_job(" & wait; echo waited")
        self.screen.expect(r"waited\n(.*\n)*prompt> ")
        procfs.wait_for_state(self.pid, "Tt")
        self.foreground()
        self.fire(2, 2)
        self.type("\x04")
        self.assert_job_ended(0, hits=2)
