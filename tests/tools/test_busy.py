"""Attach, detach and sudden deaths while the target is in the middle of everything.

The puppet's workers check their own results, and end the process if one is wrong.
"""

import os
import signal

import harness
import procfs
import puppet as puppets
from behaviour import MONITORED, OWN_FAILURE, each, only
from puppet import GUARDED, PuppetBehaviour

COUNTING = ["--buffer", "65536", "--count", "test:work()", GUARDED]


def turns(count):
    """Beside threads that never rest, an emulated round takes many seconds."""
    return range(1 if harness.EMULATED else count)


class Busy(PuppetBehaviour):
    def cycle(self, puppet, *words):
        for _ in turns(8):
            tracer = self.attach([*COUNTING, *words], puppet.pid)
            puppet.ask("progress 5")
            summary = self.detach(tracer, may_lose=True).summary
            self.assertGreaterEqual(summary["hits"] + summary["lost"], 4)
            self.assert_clean(puppet)
        puppet.ask("progress 5")
        self.assert_ends_well(puppet)

    @only(*MONITORED)
    @each({kind: [kind] * 2 for kind in ["spin", "threads", "forks", "spawns", "signals"]} |
          {"everything": ["spin", "threads", "forks", "spawns", "signals"]})
    def test_attach_and_detach_amid(self, workers):
        puppet = self.puppet()
        puppet.hire(*workers)
        self.cycle(puppet)

    @only(*MONITORED)
    @each(["forks", "spawns"])
    def test_attach_and_detach_without_following(self, worker):
        puppet = self.puppet()
        puppet.hire("pace", worker, worker)
        self.cycle(puppet, "--no-follow")

    @only(*MONITORED)
    def test_attach_and_detach_amid_bad_pointers(self):
        """A fault that is on its way when the tracer leaves must not reach the program."""
        puppet = self.puppet()
        puppet.hire("spin", "spin", "signals")
        self.cycle(puppet, "test:work(*u8(arg0), str(u8(arg0)))")

    @only(*MONITORED)
    def test_attach_and_detach_amid_dlopen_and_dlclose(self):
        puppet = self.puppet()
        puppet.hire(f"libraries {puppets.plugin()}")
        for _ in turns(12):
            tracer = self.attach(["--wait", "--count", "test:plugin(str(arg0))"], puppet.pid)
            puppet.ask("progress 4")
            counts = [row["count"] for row in self.detach(tracer).of("count")]
            # Only the lives that the attach and the detach cut into are incomplete.
            self.assertEqual(len(counts), 4)
            self.assertLessEqual(max(counts) - min(counts), 1)
            puppet.load(puppets.plugin())
            self.assertEqual(puppet.call(1), 0)
            self.assert_clean(puppet)
            puppet.ask("dlclose")

    @each(["pace", "threads", "forks", "spawns", "signals"])
    def test_no_hit_is_missed_once_armed_amid(self, worker):
        puppet = self.puppet()
        puppet.hire(worker)
        for _ in turns(3):
            tracer = self.attach(["test:work"], puppet.pid)
            first = int(puppet.ask("progress 1"))
            last = int(puppet.ask("progress 20"))
            rounds = self.detach(tracer).values()
            self.assert_same(sorted(n for n in rounds if first <= n < last), range(first, last))

    def test_attach_and_detach_amid_exec(self):
        """Most attaches find the target in the kernel's exec or in the loader."""
        puppet = self.puppet()
        for round in range(10):
            puppet.tell("\n".join(["exec"] * 40))
            tracer = self.attach(["--wait", self.guarded_after_exec()], puppet.pid)
            if round % 2:
                self.detach(tracer)
            for _ in range(40):
                puppet.greet()
            if not round % 2:
                fired = puppet.fire(2)
                self.assertEqual(self.detach(tracer).values(), fired)
            self.assert_clean(puppet)

    def test_stops_and_continues(self):
        puppet = self.puppet()
        puppet.hire("pace", "threads", "signals")
        tracer = self.attach(COUNTING, puppet.pid)
        for round in range(harness.scaled(40)):
            puppet.process.kill(signal.SIGSTOP)
            if round % 2:
                puppet.process.wait_for_stop()
            puppet.process.kill(signal.SIGCONT)
            puppet.ask("progress 1")
        self.detach(tracer, may_lose=True)
        self.assert_clean(puppet)

    @each({"exit": ("exit 3", 3), "crash": ("crash", 128 + signal.SIGSEGV),
           "sigkill": (f"raise {signal.SIGKILL:d}", 128 + signal.SIGKILL),
           "exec": ("exec /bin/false", 1)})
    def test_threads_are_cut_short_by(self, ending):
        command, status = ending
        for _ in turns(4):
            puppet = self.launch_puppet(COUNTING)
            puppet.hire("spin", "threads", "threads", "forks", "signals")
            puppet.ask("progress 3")
            puppet.tell(command)
            self.assertGreater(self.finish(puppet.process, status, True).summary["hits"], 0)


class Deaths(PuppetBehaviour):
    backends = MONITORED

    def busy_puppet(self, puppet):
        puppet.hire("spin", "threads", "forks", "signals")
        return puppet

    def assert_restored(self, puppet, monitor):
        harness.wait_until(lambda: procfs.is_gone(monitor), "the monitor to end")
        self.assert_clean(puppet)
        puppet.ask("progress 5")

    @each({"sigkill": signal.SIGKILL, "sigquit": signal.SIGQUIT})
    def test_host_dies_of(self, how):
        puppet = self.busy_puppet(self.puppet())
        for _ in turns(3):
            tracer = self.attach(COUNTING, puppet.pid)
            puppet.ask("progress 5")
            monitor = procfs.tracer(puppet.pid)
            tracer.kill(how)
            self.assert_restored(puppet, monitor)
        self.assert_ends_well(puppet)

    def test_host_dies_in_the_middle_of_attaching(self):
        puppet = self.busy_puppet(self.puppet())
        for _ in turns(10):
            tracer = self.start(self.sdt_trace(*COUNTING, "-p", puppet.pid))
            monitor = harness.wait_until(lambda: procfs.tracer(puppet.pid), "the attach to begin")
            tracer.kill()
            self.assert_restored(puppet, monitor)

    def test_target_dies_in_the_middle_of_attaching(self):
        for _ in turns(10):
            puppet = self.busy_puppet(self.puppet())
            tracer = self.start(self.sdt_trace(*COUNTING, "-p", puppet.pid))
            harness.wait_until(lambda: procfs.tracer(puppet.pid), "the attach to begin")
            puppet.process.kill()
            self.assertEqual(puppet.process.wait(), -signal.SIGKILL)
            self.assertIn(tracer.wait(), (0, OWN_FAILURE), tracer.stderr)

    def test_target_dies_in_the_middle_of_detaching(self):
        for _ in turns(10):
            puppet = self.busy_puppet(self.puppet())
            tracer = self.attach(COUNTING, puppet.pid)
            tracer.kill(signal.SIGINT)
            puppet.process.kill()
            self.assertEqual(puppet.process.wait(), -signal.SIGKILL)
            self.finish(tracer, may_lose=True)

    def test_host_and_its_whole_process_group_die(self):
        puppet = self.puppet()
        tracer = self.attach([GUARDED], puppet.pid)
        monitor = procfs.tracer(puppet.pid)
        os.killpg(tracer.pid, signal.SIGKILL)
        self.assert_restored(puppet, monitor)

    def test_host_of_a_launched_command_dies(self):
        puppet = self.busy_puppet(self.launch_puppet(COUNTING))
        monitor = procfs.tracer(puppet.pid)
        puppet.process.kill()
        self.assert_restored(puppet, monitor)

    def test_monitor_is_asked_to_end(self):
        puppet = self.busy_puppet(self.puppet())
        tracer = self.attach(COUNTING, puppet.pid)
        monitor = procfs.tracer(puppet.pid)
        os.kill(monitor, signal.SIGTERM)
        tracer.kill(signal.SIGINT)
        self.assert_restored(puppet, monitor)

    @only("jump")
    @each({"dropping": [], "lossless": ["--lossless"]})
    def test_monitor_is_killed_with_only_jumps(self, options):
        """Sites go inert: bad pointers, a full ring, new threads, fork and dlopen are all safe."""
        puppet = self.puppet()
        tracer = self.attach([*options, "--buffer", "4096", "--wait", "test:tick(str(arg0))",
                              GUARDED, "test:plugin"], puppet.pid)
        puppet.fire(2)
        monitor = procfs.tracer(puppet.pid)
        os.kill(monitor, signal.SIGKILL)
        harness.wait_until(lambda: procfs.is_gone(monitor), "the monitor to die")
        puppet.fire(10000)
        puppet.load(puppets.plugin())
        for newcomer, end in [("thread", "joined"), ("fork", "exited 0")]:
            puppet.become(newcomer)
            puppet.fire(10000)
            puppet.ask("return", end)
        self.assertNotEqual(tracer.wait(), 0, "sdt-trace must not pass this off as a full trace")
        self.assertIn("monitor", tracer.stderr)
        self.assert_ends_well(puppet)

    @only("jump")
    def test_attach_after_a_monitor_was_killed(self):
        """The dead one's jump is still there. It may be taken over or refused, but not broken."""
        puppet = self.puppet()
        self.attach([GUARDED], puppet.pid)
        monitor = procfs.tracer(puppet.pid)
        os.kill(monitor, signal.SIGKILL)
        harness.wait_until(lambda: procfs.is_gone(monitor), "the monitor to die")
        tracer = self.attach(["test:*(arg0)"], puppet.pid)
        fired = puppet.fire(3)
        trace = self.detach(tracer)
        self.assertEqual(trace.values(probe="test:tick"), fired)
        self.assertEqual(trace.values(probe=GUARDED), [] if trace.sites["refused"] else fired)
        puppet.fire(3)
        puppet.load(puppets.plugin())
        self.assert_ends_well(puppet)
