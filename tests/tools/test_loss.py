"""Delivered + lost = fired. The reader is stopped with SIGSTOP, so a tiny ring must overflow."""

import contextlib
import os
import signal

import harness
import procfs
import puppet as puppets
from behaviour import EVERY, MONITORED, each
from machine import pick
from puppet import GUARDED, PuppetBehaviour

TINY = ["--buffer", "4096"]
BURST = 3000
SYS_READ = pick(x86_64=0, aarch64=63)


@contextlib.contextmanager
def stopped(process):
    process.kill(signal.SIGSTOP)
    procfs.wait_for_state(process.pid, "T")
    yield
    process.kill(signal.SIGCONT)


class Loss(PuppetBehaviour):
    backends = EVERY

    def start(self, argv, **options):
        """The kernel's rings belong to CPUs, so a loss has an exact place only on one of them."""
        if self.in_kernel and puppets.program() in argv:
            argv = ["taskset", "-c", min(os.sched_getaffinity(0)), *argv]
        return super().start(argv, **options)

    def assert_accounted(self, trace, fired):
        """Each gap in the numbers is announced, at its place and with its size."""
        expected = fired[0]
        for record in trace.records:
            if record["type"] == "lost":
                expected += record["count"]
            elif record["type"] == "hit":
                self.assertEqual(record["args"]["arg0"], expected)
                expected += 1
        self.assertEqual(expected, fired[-1] + 1)
        self.assertGreater(trace.lost, 0)
        self.assertGreater(len(trace.hits), 0)

    def test_bursts(self):
        puppet = self.puppet()
        tracer = self.attach([*TINY, GUARDED], puppet.pid)
        fired = []
        for _ in range(3):
            with stopped(tracer):
                fired += puppet.fire(BURST)
            # The loss must be told although the target has fallen silent.
            self.next_record(tracer, "lost")
            fired += puppet.fire(5)
        self.assert_accounted(self.detach(tracer, may_lose=True), fired)

    def test_a_running_reader(self):
        puppet = self.launch_puppet([*TINY, GUARDED])
        with stopped(puppet.process):
            fired = puppet.fire(BURST)
        fired += puppet.fire(20000)
        self.assert_accounted(self.finish(puppet.process, may_lose=True), fired)

    @each({"exit": ("exit 0", 0), "crash": ("crash", 128 + signal.SIGSEGV),
           "kill": (f"raise {signal.SIGKILL:d}", 128 + signal.SIGKILL)})
    def test_just_before_the_end_by(self, ending):
        command, status = ending
        puppet = self.launch_puppet([*TINY, GUARDED])
        with stopped(puppet.process):
            fired = puppet.fire(BURST)
            puppet.tell(command)
            harness.wait_until(lambda: procfs.is_gone(puppet.pid), "the target to end")
        self.assert_accounted(self.finish(puppet.process, status, may_lose=True), fired)

    def test_just_before_exec(self):
        puppet = self.launch_puppet([*TINY, GUARDED])
        with stopped(puppet.process):
            fired = puppet.fire(BURST)
            puppet.become("exec")
        self.assert_accounted(self.finish(puppet.process, may_lose=True), fired)

    def test_just_before_detach(self):
        puppet = self.puppet()
        tracer = self.attach([*TINY, GUARDED], puppet.pid)
        with stopped(tracer):
            fired = puppet.fire(BURST)
            tracer.kill(signal.SIGINT)
        self.assert_accounted(self.finish(tracer, may_lose=True), fired)

    def test_threads_and_children_that_end_unread(self):
        puppet = self.launch_puppet([*TINY, GUARDED])
        fired = 0
        with stopped(puppet.process):
            for kind in ["thread", "fork", "thread", "spawn"]:
                puppet.become(kind)
                fired += len(puppet.fire(BURST))
                puppet.ask("return", "joined|exited 0")
        trace = self.finish(puppet.process, may_lose=True)
        self.assertEqual(len(trace.hits) + trace.lost, fired)
        if not self.in_kernel:  # whose rings belong to CPUs
            self.assertEqual(len({hit["tid"] for hit in trace.hits}), 4)

    def test_probes_that_share_a_site_each_count(self):
        puppet = self.launch_puppet([*TINY, GUARDED, f"{GUARDED}()"])
        with stopped(puppet.process):
            puppet.fire(BURST)
        trace = self.finish(puppet.process, may_lose=True)
        self.assertEqual(len(trace.hits) + trace.lost, 2 * BURST)

    def test_the_last_hit_before_a_silence_is_delivered(self):
        puppet = self.puppet()
        tracer = self.attach([GUARDED], puppet.pid)
        for _ in range(3):
            [number] = puppet.fire(1)
            self.assertEqual(self.next_record(tracer, "hit")["args"], {"arg0": number})
        self.detach(tracer)


class Lossless(PuppetBehaviour):
    backends = MONITORED

    def test_the_target_waits_for_the_reader(self):
        puppet = self.launch_puppet([*TINY, "--lossless", GUARDED])
        with stopped(puppet.process):
            puppet.tell(f"fire {BURST}")
            self.wait_until_held(puppet)
        puppet.expect(str(BURST))
        self.assert_same(self.finish(puppet.process).values(), range(BURST))

    @each({"detach": signal.SIGINT, "death": signal.SIGKILL})
    def test_a_waiting_target_is_released_by(self, how):
        puppet = self.puppet()
        tracer = self.attach([*TINY, "--lossless", GUARDED], puppet.pid)
        with stopped(tracer):
            puppet.tell(f"fire {BURST}")
            self.wait_until_held(puppet)
            tracer.kill(how)
        puppet.expect(str(BURST))
        harness.wait_until(lambda: not procfs.tracer(puppet.pid), "the monitor to detach")
        self.assert_clean(puppet)
        if how == signal.SIGINT:
            numbers = self.finish(tracer, may_lose=True).values()
            self.assert_same(numbers, range(len(numbers)))

    def wait_until_held(self, puppet):
        """Waits until the puppet has stood still while the monitor had nothing to do for it."""
        monitor = procfs.tracer(puppet.pid)

        def standstill():
            before = procfs.blocked_in(puppet.pid)
            return (procfs.state(monitor) == "S" and before == procfs.blocked_in(puppet.pid)
                    and before)

        call, _ = harness.wait_until(standstill, "the puppet to wait for room")
        self.assertNotEqual(call, SYS_READ, "it finished with no reader")
        self.assertEqual(puppet.process.stdout.count("\n"), 1, "it finished with no reader")
