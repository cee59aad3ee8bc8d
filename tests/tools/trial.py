"""One start under tests/faults/saboteur.c, which fails one of its calls, and all that must hold."""

import collections
import ctypes
import errno
import functools
import os
import re
import shutil
import signal
import time
import unittest
from pathlib import Path

import harness
import procfs
import puppet as puppets
from behaviour import MONITORED

ROUNDS = 3

# After this many seconds a start returns, though a command's loader is not done.
LOADER_PATIENCE = 1

# These libraries can leak, exit or crash when an allocation fails. The target must not suffer.
FRAIL = ("libdw_allocation", "capstone_allocation")

Fault = collections.namedtuple("Fault", "side call number")
NO_FAULT = Fault("nobody", "nothing", 0)


@functools.cache
def stage():
    """The programs of tests/faults, with their monitor where the library looks for its own."""
    folder = harness.scratch()
    shutil.copytree(harness.prefix() / "lib", folder / "lib", symlinks=True,
                    ignore=lambda _, names: [name for name in names if ".so" not in name])
    (folder / "libexec/sdtrace").mkdir(parents=True)
    for name, copy in (("saboteur", "saboteur"), ("host", "host"),
                       ("monitor", "libexec/sdtrace/sdtrace-monitor")):
        shutil.copy(harness.BUILD / "tests/faults" / name, folder / copy)
    return folder


def target():
    return puppets.program("-g")


def scenario(backend, how):
    """The probes, and the reports of their hits. A kernel backend takes long to close each event.

    With a marker that is only raised, it keeps the monitor for the whole trace.
    """
    whole = backend in MONITORED
    probes = [f"usdt:{target()}:test:guarded(next=arg0+1) if arg0 != 1", "uprobe:puppet:fire_once"]
    hits = []
    if whole:
        probes += ["uretprobe:puppet:fire_once()", "test:plugin()"]
    if how == "attach" and backend != "perf":
        probes += ["+test:twin"]
    for n in range(ROUNDS):
        hits += [["hit", "uprobe:fire_once"], ["field", "value", str(n)]]
        hits += [["hit", "test:guarded"], ["field", "next", str(n + 1)]] * (n != 1)
        hits += [["hit", "uretprobe:fire_once"]] * whole
    return probes, hits + [["hit", "test:plugin"]] * 2 * whole


@functools.cache
def tracefs():
    """A descriptor of a mount that is attached nowhere."""
    fsopen, fsconfig, fsmount, create, close_on_exec = 430, 431, 432, 6, 1
    call = ctypes.CDLL(None).syscall
    context = call(fsopen, b"tracefs", close_on_exec)
    call(fsconfig, context, create, None, None, 0)
    return call(fsmount, context, close_on_exec, 0)


def groups_of(pid):
    """A tracer's group in tracefs is named after the byte that it has locked."""
    facts = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return [f"sdtrace_{int(byte):015x}" for byte in re.findall(r"^lock:.* (\d+)$", facts, re.M)]


class Trial(puppets.PuppetBehaviour):
    """It is a test case of its own, for the harness's checks of processes and sanitizers."""

    def __init__(self, backend, how, fault):
        super().__init__()
        self.backend, self.how, self.fault = backend, how, fault
        self.probes, self.hits = scenario(backend, how)
        self.calls, self.groups, self.descriptors = [], [], {}
        self.outcome = "broken"

    def environment(self):
        env = super().environment() | {"LD_LIBRARY_PATH": stage() / "lib"}
        if self.fault.call in FRAIL:
            env["ASAN_OPTIONS"] += ":detect_leaks=0:handle_segv=0:handle_abort=0"
        return env

    def runTest(self):
        puppet = self.family() if self.how == "attach" else None
        began = time.monotonic()
        process = self.start(
            [stage() / "saboteur", self.dir / "calls", *self.fault, stage() / "host", self.backend,
             puppet.process.pid if puppet else target(), *self.probes],
            privileged=self.backend not in MONITORED)
        try:
            host, step, code, error = process.err.expect(r"^@started\t(.*)\n")[1].split("\t")
        except AssertionError:
            if self.fault.call not in FRAIL or self.fault.side != "host":
                raise
            return self.assert_survives_the_host(process, puppet)
        self.was_slow = time.monotonic() - began > LOADER_PATIENCE
        self.calls = [line.split() for line in (self.dir / "calls").read_text().splitlines()]
        self.groups = groups_of(host)

        if code == "0":
            puppet = puppet or puppets.Puppet(process)
            self.assertEqual(puppet.fire(ROUNDS), list(range(ROUNDS)))
            puppet.load(puppets.plugin())
        else:
            self.assert_restored(puppet)
        self.finish_host(process, int(host), puppet, "the monitor has died" in error)
        if code == "0":
            self.assert_exact([line[1:].split("\t") for line in process.stderr.splitlines()[1:-1]])
        else:
            self.assert_names_the_cause(step, int(code), error)

    def family(self):
        """The commands go to the second thread of a child."""
        puppet = self.puppet(target())
        puppet.become("fork")
        puppet.become("thread")
        self.descriptors = {pid: procfs.descriptors(pid)
                            for pid in (puppet.process.pid, puppet.pid)}
        return puppet

    def finish_host(self, process, host, puppet, monitor_has_died):
        os.kill(host, signal.SIGUSR1)
        left = dict(zip(("descriptors", "mappings", "blocks", "children"),
                        map(int, process.err.expect(r"^@freed\t(.*)\n")[1].split("\t"))))
        if puppet and self.how == "spawn":
            left["children"] -= 1
        elif monitor_has_died and self.how == "spawn":
            # That has let the command run, if it had come to its exec.
            left["children"] = max(left["children"] - 1, 0)
            process.close_input()
        if self.fault.call in FRAIL:
            del left["blocks"]
        self.assertFalse(any(left.values()), f"left in the host: {left}")
        self.assert_restored(puppet)
        if puppet:
            self.assert_ends_well(puppet)
        self.assertEqual(process.wait(), 0, process.stderr)
        if self.fault.call not in FRAIL:
            self.assertRegex(process.stderr, r"\A(@.*\n)*\Z", "the library prints nothing")

    def assert_restored(self, puppet):
        for group in self.groups:
            self.assertNotIn(group, Path(f"/proc/self/fd/{tracefs()}/uprobe_events").read_text())
        if puppet:
            self.assert_clean(puppet)
        for pid, descriptors in self.descriptors.items():
            self.assertEqual(procfs.descriptors(pid), descriptors)
        if self.descriptors:
            self.assertEqual(procfs.leftovers(puppet.process.pid), [])

    def assert_exact(self, reports):
        """A warning may come with the hits, such as one about a slower way that was taken."""
        got = [report for report in reports if report[0] != "warning"]
        text = "\n".join(map(" ".join, reports))
        if got != self.hits and self.how == "spawn" and self.was_slow:
            self.assertRegex(text, f"(warning|broken) .*({self.cause()})")
            self.outcome = "error after the start"
            return
        self.assertEqual(got, self.hits, text)
        self.outcome = "exact" if self.injected() else "not reached"

    def injected(self):
        return int(self.calls[-1][2])

    def cause(self):
        words = {errno.ENOMEM: "memory", errno.EMFILE: "out of descriptors|Too many open files"}
        return words.get(self.injected(), os.strerror(self.injected()))

    def assert_names_the_cause(self, step, code, error):
        self.assertTrue(self.injected(), f"{step} failed by itself: {error}")
        self.outcome = "error"
        if step == "new":
            self.assertEqual(code, self.injected())
        elif self.fault.call in FRAIL and "the monitor has died" in error:
            self.outcome = "fatal in a dependency"
        else:
            self.assertRegex(error, self.cause(), f"{step} failed with {code}")

    def assert_survives_the_host(self, process, puppet):
        self.assertNotEqual(process.wait(), 0)
        self.assert_restored(puppet)
        self.outcome = "fatal in a dependency"


def run_trial(backend, how, fault):
    """Returns the trial, and what went wrong in it."""
    trial, result = Trial(backend, how, fault), unittest.TestResult()
    trial.run(result)
    return trial, "".join(text for _, text in result.errors + result.failures)
