"""What the stress tests share: their size and seed, and the churn target with its host."""

import json
import os
import random
import sys

import harness
import procfs
import puppet
from behaviour import EVERY, Behaviour

# scripts/stress sets both.
LONG = os.environ.get("SDTRACE_STRESS") == "1"
SEED = int(os.environ.get("SDTRACE_STRESS_SEED", 1))


def size(short, long):
    return long if LONG else short


class Stress(Behaviour):
    backends = EVERY

    def setUp(self):
        super().setUp()
        self.random = random.Random(f"{SEED} {self.id()}")

    def seed(self):
        return self.random.getrandbits(31)

    def orphans_are_gone(self):
        """Reaps the monitors that have ended, of which a long run would pile up thousands."""
        started = {process.pid for process in self._processes}
        return all([os.waitpid(pid, os.WNOHANG)[0] for pid in harness.children(os.getpid())
                    if pid not in started])

    def report(self, text):
        """Figures of the long form, which docs/safety.md quotes."""
        if LONG:
            print(f"[{text}] ", end="", file=sys.stderr, flush=True)


def churn_program():
    sources = sorted((harness.TARGETS / "churn").glob("*.c"))
    return harness.build(*sources, flags=["-pthread", "-fexceptions", "-Wl,-z,now"], name="churn")


class Churn:
    """A running targets/churn. `mood` is wild, tame or trapping."""

    def __init__(self, test, threads, mood):
        self.test, self.mood = test, mood
        rest_us = 200000 if harness.EMULATED else 100000 if test.in_kernel else 20000
        self.process = test.start([churn_program(), test.seed(), threads, rest_us, mood,
                                   puppet.plugin()])
        self.pid = self.process.pid
        self.semaphore_address = int(self.answer(r"ready (\w+)")[1], 16)

    def answer(self, pattern):
        try:
            return self.process.out.expect(pattern)
        except AssertionError as error:
            self.process.ended()
            raise AssertionError(f"{error}\nthe target: status {self.process.returncode}\n"
                                 f"{self.process.stderr}") from None

    def ask(self, command):
        if not self.process.ended():
            self.process.send(command)
        self.answer("done")

    def assert_clean(self):
        """Leaves it at rest."""
        self.ask("rest")
        self.test.assertEqual(procfs.leftovers(self.pid), [])
        self.test.assertEqual(procfs.read(self.pid, self.semaphore_address, 2), bytes(2))

    def assert_ends_well(self):
        self.ask("progress")
        self.process.close_input()
        self.test.assertEqual((self.process.wait(), self.process.stderr), (0, ""))

    def host(self, seed, *monitor, env=None):
        """Starts stress/churner, which waits for a number of cycles."""
        program = harness.readable(harness.BUILD / "tests" / "stress" / "churner")
        return self.test.start(
            [program, self.pid, seed, self.mood, *monitor], privileged=self.test.in_kernel,
            env={"BACKEND": self.test.backend, "PROGRAM": churn_program(), "PLUGIN": puppet.plugin(),
                 "LD_LIBRARY_PATH": harness.prefix() / "lib",
                 "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"} | (env or {}))

    def cycle(self, host, count):
        """Returns the host's totals."""
        host.send(count)
        try:
            return json.loads(host.out.expect(r"^\{.*\n")[0])
        except AssertionError as error:
            self.process.ended()
            raise AssertionError(f"{error}\n{host.stderr}\nthe target: status "
                                 f"{self.process.returncode}\n{self.process.stderr}") from None
