"""Slow work is done while targets run: it keeps no target stopped, and loses none of its hits."""

import collections
import contextlib
import os
import re
import signal
import unittest
from pathlib import Path

import harness
import procfs
from behaviour import MONITORED, OWN_FAILURE, Behaviour, only

MANY = harness.SOURCE / "tests" / "bench" / "many.S"
FUNCTIONS = 1500
CALLS_IN_A_ROW = 16


def program(functions=FUNCTIONS):
    return harness.build("bustle.c", MANY, flags=[f"-DFUNCTIONS={functions}"])


def library():
    return harness.build(MANY, flags=[f"-DFUNCTIONS={FUNCTIONS}", "-shared"], name="libmany.so")


class Bustling(Behaviour):
    backends = MONITORED

    def target(self, *words, functions=FUNCTIONS):
        target = self.start([program(functions), *words])
        self.assert_runs(target)
        return target

    def assert_runs(self, target):
        target.send("go")
        target.out.expect("running\n")

    def logged(self):
        """Options for attach(), which have the monitor write what log() returns."""
        return {"env": {"SDTRACE_DEBUG_LOG": str(self.dir / "log")}}

    def log(self):
        return (self.dir / "log").read_text()

    def assert_unbroken(self, trace, probe):
        """Each thread's values rise by one, so from its first hit on it has missed none."""
        threads = collections.defaultdict(list)
        for hit in trace.hits:
            if re.fullmatch(probe, hit["probe"]):
                threads[hit["tid"]].append(hit["args"]["arg0"])
        for values in threads.values():
            self.assert_same(values, range(values[0], values[0] + len(values)))
        return threads


class Drafts(Bustling):
    def test_all_sites_come_into_force_at_one_moment(self):
        target = self.target("forks")
        tracer = self.attach(["--lossless", "uprobe:one_*(arg0)"], target.pid, **self.logged())
        self.assert_runs(target)
        trace = self.detach(tracer)
        self.assert_native(trace, FUNCTIONS)
        self.assertGreaterEqual(len(self.assert_unbroken(trace, ".*")), 2)
        self.assertRegex(self.log(), rf"(?s)space {target.pid} begins a draft.*"
                                     rf"space {target.pid}: stopped -> running.*"
                                     rf"space {target.pid} adopts its draft")
        self.assert_runs(target)
        self.assertEqual(procfs.patches(target.pid), [])

    def test_the_old_plan_serves_while_a_large_library_is_planned(self):
        target = self.target("forks")
        tracer = self.attach(["--lossless", "--wait", f"uprobe:{program()}:one_*(arg0)",
                              f"uretprobe:{library()}:one_*(retval)"], target.pid)
        arenas = []
        for _ in range(8):
            target.send(f"load {library()}")
            target.out.expect(f"loaded {FUNCTIONS}\n")
            arenas.append(sum(each.end - each.start for each in procfs.mappings(target.pid)
                              if "sdtrace-arena" in each.path))
        self.assert_runs(target)
        trace = self.detach(tracer)
        self.assert_unbroken(trace, "uprobe:.*")
        self.assert_same(trace.values("retval", tid=target.pid), 8 * [*range(1, FUNCTIONS + 1)])
        self.assertEqual(arenas[-1], arenas[-3], f"the arena keeps growing: {arenas}")


class Bystanders(Bustling):
    def test_one_target_is_served_while_the_file_of_another_is_read(self):
        other, large = self.target(functions=1), self.target(functions=20_000)
        other.send("signals")
        self.assert_runs(other)
        tracer = self.attach(["--count", "uretprobe:one_*()"], other.pid, large.pid,
                             **self.logged())
        self.detach(tracer, may_lose=True)
        name = re.escape(str(program(20_000)))
        meanwhile = re.search(rf"(?s)a worker takes {name}(.*)a worker is done with {name}",
                              self.log())[1]
        self.assertIn("reports signal", meanwhile)

    def test_other_threads_run_while_one_sleeps_in_the_kernel(self):
        target = self.target()
        tracer = self.attach(["--lossless", "uprobe:one_*(arg0)"], target.pid, **self.logged())
        target.send("stick")
        target.out.expect("stuck\n")
        tracer.kill(signal.SIGINT)
        harness.wait_until(lambda: f"space {target.pid}: stopping -> running" in self.log(),
                           "the other threads to be let go")
        self.assert_runs(target)
        target.send("unstick")
        target.out.expect("unstuck\n")
        trace = self.finish(tracer)
        self.assertNotIn("stuck", trace.stderr)
        self.assert_unbroken(trace, ".*")
        self.assertEqual(procfs.patches(target.pid), [])


class Frozen(Bustling):
    @contextlib.contextmanager
    def frozen(self, target):
        """Freezes the target in a control group of its own."""
        harness.need_root("a control group")
        mounts = [Path(path) for path in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified")
                  if os.access(f"{path}/cgroup.controllers", os.F_OK) and os.access(path, os.W_OK)]
        if not mounts:
            raise unittest.SkipTest("needs cgroup v2")
        own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
        group = mounts[0] / own / f"sdtrace-test-{target.pid}"
        group.mkdir()
        try:
            (group / "cgroup.procs").write_text(str(target.pid))
            (group / "cgroup.freeze").write_text("1")
            harness.wait_until(lambda: "frozen 1" in (group / "cgroup.events").read_text(), "frost")
            yield
        finally:
            (group.parent / "cgroup.procs").write_text(str(target.pid))
            group.rmdir()

    def test_it_is_armed_once_it_thaws_and_stalls_no_other(self):
        other, target = self.target(), self.target()
        other.send("signals")
        with self.frozen(target):
            tracer = self.start(self.sdt_trace("--lossless", "uprobe:one_*(arg0)", "-p", other.pid,
                                               "-p", target.pid), **self.logged())
            tracer.read_trace = lambda: tracer.stdout
            harness.wait_until(lambda: (self.dir / "log").exists() and re.search(
                rf"(?s)space {target.pid} is frozen.*reports signal", self.log()), "a signal")
        tracer.err.expect("^sdt-trace: tracing")
        self.assert_runs(target)
        trace = self.detach(tracer)
        self.assert_native(trace, FUNCTIONS)
        self.assertTrue(trace.select(pid=target.pid))
        self.assert_unbroken(trace, ".*")

    def test_a_detach_restores_its_code(self):
        target = self.target()
        tracer = self.attach(["--count", "uprobe:one_*()"], target.pid)
        with self.frozen(target):
            self.detach(tracer, may_lose=True)
            self.assertEqual(procfs.patches(target.pid), [])
        self.assert_runs(target)

    @only("jump")
    def test_an_attach_gives_up_and_says_why(self):
        target = self.target()
        with self.frozen(target):
            done = self.call(self.sdt_trace("uprobe:one_0", "-p", target.pid), status=OWN_FAILURE)
        self.assertIn("is frozen", done.stderr)
        self.assert_runs(target)
