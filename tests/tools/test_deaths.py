"""SIGKILL for the host, the monitor or the target, at any step of tracing that acts on the target."""

import functools
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import harness
import procfs
import stress
import survivors
from behaviour import each, only, x86_64_only

KINDS = ["any", "writes"]

# The monitor has told the host of a command's exec in fewer steps than this.
EXEC_STEPS = 40


def assassin():
    return harness.build("../stress/assassin.c", flags=["-shared", "-fPIC"])


def preload(test):
    return {"LD_PRELOAD": assassin(),
            "ASAN_OPTIONS": f"{test.environment()['ASAN_OPTIONS']}:verify_asan_link_order=0"}


def write_monitor(test, path, orders):
    """Makes `path` a monitor with the assassin in it, which reads its orders when it starts."""
    words = " ".join(f"{name}='{value}'" for name, value in preload(test).items())
    path.write_text(f"#!/bin/sh\nread -r ASSASSIN <{orders}\nexport ASSASSIN\n"
                    f"{words} exec {harness.tool('sdtrace-monitor')}\n")
    path.chmod(0o755)


def install_with_assassin(test):
    """Returns a prefix whose sdt-trace has such a monitor, and the paths of its orders and log."""
    prefix, orders, log = (test.dir / name for name in ("prefix", "orders", "log"))
    for folder in ("bin", "lib", "libexec/sdtrace"):
        (prefix / folder).mkdir(parents=True)
    shutil.copy(harness.tool("sdt-trace"), prefix / "bin")
    for library in (harness.prefix() / "lib").glob("libsdtrace.so*"):
        shutil.copy(library, prefix / "lib", follow_symlinks=False)
    write_monitor(test, prefix / "libexec/sdtrace/sdtrace-monitor", orders)
    return prefix, orders, log


class Deaths(stress.Stress):
    def start_host(self, target, seed, kind, step, victim):
        """Starts a cycle in which `victim` dies at that step. Returns the host and the steps' log."""
        folder = harness.scratch()
        log, orders = folder / "log", folder / "orders"
        log.touch()
        harness.give(log)
        if self.in_kernel:  # where the host does the work
            pid = {"host": 0, "target": target.pid}[victim]
            host = target.host(seed, env=preload(self) | {"ASSASSIN": f"{kind} {step} {pid} {log}"})
        else:
            monitor = folder / "monitor"
            write_monitor(self, monitor, orders)
            host = target.host(seed, monitor)
            pid = {"host": host.pid, "target": target.pid, "monitor": 0, "both": -1}[victim]
            orders.write_text(f"{kind} {step} {pid} {log}\n")
        host.send(1)
        host.close_input()
        return host, log

    def deaths(self, victim, kind, mood, check, short=8):
        """A cycle's steps vary, so one that ends before the chosen step sets the range for the next."""
        wanted = stress.size(2 if self.in_kernel or harness.EMULATED else short,
                             25 if self.in_kernel else 250)
        target, steps, deaths = None, None, 0
        while deaths < wanted:
            target = target or stress.Churn(self, 16, mood)
            step = self.random.randint(1, steps) if steps else 0
            host, log = self.start_host(target, self.seed(), kind, step, victim)
            host.wait(drain=False)
            harness.wait_until(self.orphans_are_gone, "the monitor to end")
            if "k" in log.read_text():
                deaths += 1
                target = check(target, host)
            else:
                host.out.finish()
                self.assertEqual(host.returncode, 0, host.stdout + target.process.stderr)
                if mood == "tame":
                    self.assertIn('"breakpoints": 0,', host.stdout)
                steps = max(len(log.read_text()), 1)
        if target:
            target.assert_ends_well()
        self.report(f"{deaths} deaths")

    @each(KINDS)
    def test_the_host(self, kind):
        def check(target, host):
            # The monitor may have said its last word already.
            self.assertIn(host.returncode, (-signal.SIGKILL, 0), host.stdout)
            target.assert_clean()
            target.ask("progress")
            return target

        self.deaths("host", kind, "wild", check)

    @only("jump")
    @each(KINDS)
    def test_the_monitor_with_only_jumps(self, kind):
        def check(target, host):
            host.out.finish()
            self.assertRegex(host.stdout, "giving up: .*monitor" if host.returncode else '"cycles"')
            target.ask("progress")
            if not self.random.randrange(3):  # a later attach meets what is left
                successor = target.host(self.seed())
                target.cycle(successor, 1)
                successor.close_input()
                self.assertEqual(successor.wait(), 0)
            target.assert_ends_well()

        self.deaths("monitor", kind, "tame", check)

    @only("jump")
    @each(KINDS)
    def test_the_host_and_the_monitor_as_probes_change(self, kind):
        def check(target, host):
            self.assertEqual(host.returncode, -signal.SIGKILL)
            if self.random.randrange(2):
                successor = target.host(self.seed())
                target.cycle(successor, 1)
                successor.close_input()
                self.assertEqual(successor.wait(), 0)
            target.assert_ends_well()

        self.deaths("both", kind, "trapping", check, short=4)

    @each(KINDS)
    def test_the_target(self, kind):
        def check(target, host):
            self.assertEqual(target.process.wait(), -signal.SIGKILL)
            host.out.finish()
            self.assertIn(host.returncode, (0, 1), host.stderr)
            self.assertRegex(host.stdout, r'"cycles"|giving up: .*(no target|process)')

        self.deaths("target", kind, "wild", check)


@functools.cache
def survivor_class():
    folder = harness.scratch()
    subprocess.run([harness.need("javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-d",
                    folder, harness.TARGETS / "survivors/Survivor.java"], check=True,
                   timeout=harness.DEADLINE)
    return folder


def catches(pid, number):
    return int(procfs.status(pid)["SigCgt"], 16) >> (number - 1) & 1


def rings_with_handlers(pid):
    """Whether a process is stopped in the arena, and still has a handler for SIGSEGV."""
    try:
        pc = Path(f"/proc/{pid}/syscall").read_text().split()[-1]
        return (procfs.state(pid) == "t" and pc != "running" and catches(pid, signal.SIGSEGV)
                and any(each.start <= int(pc, 16) < each.end and "sdtrace-arena" in each.path
                        for each in procfs.mappings(pid)))
    except (FileNotFoundError, ProcessLookupError):
        return False


def stop_with_one_ringing(monitor, candidates):
    """Stops the monitor at a moment when one of these waits at the doorbell, and returns that."""

    def catch():
        os.kill(monitor, signal.SIGSTOP)
        procfs.wait_for_state(monitor, "T")
        caught = next(filter(rings_with_handlers, candidates()), None)
        if not caught:
            os.kill(monitor, signal.SIGCONT)
        return caught

    return harness.wait_until(catch, "a thread at the doorbell")


class Together(stress.Stress):
    """sdt-trace, with default options, dies with its monitor while breakpoints are being hit.

    The targets are those of targets/survivors, which check their own results.
    """

    backends = ("jump",)
    MODES = ["launched", "attached"]
    CHECKSUM = "checksum 38845\n"
    backend_taken = "jump"

    def setUp(self):
        super().setUp()
        self.prefix, self.orders, self.log = install_with_assassin(self)
        self.debug_log = self.dir / "debug_log"

    def start_both(self, mode, step, victim=-1):
        """Returns sdt-trace, and the process that has the target's input and output."""
        for log in (self.log, self.debug_log):
            log.write_text("")
            harness.give(log)
        self.orders.write_text(f"any {step} {victim} {self.log}\n")
        tool = [self.prefix / "bin/sdt-trace", "--count", "--json", "-o", self.dir / "trace.json",
                *self.probes]
        env = {"LD_LIBRARY_PATH": self.prefix / "lib", "SDTRACE_DEBUG_LOG": self.debug_log}
        if mode == "launched":
            tracer = self.start([*tool, "--", *self.command], env=env)
            return tracer, tracer
        target = self.start(self.command)
        target.out.expect("^ready\n")
        return self.start([*tool, "-p", target.pid], env=env), target

    def ask(self, target):
        try:
            target.send("")
            target.out.expect("^done\n")
        except (AssertionError, BrokenPipeError) as error:
            target.wait()
            raise AssertionError(f"{error}\nstatus {target.returncode} after "
                                 f"{self.orders.read_text()}{target.stderr}") from None

    def assert_ends_well(self, target, mode):
        self.ask(target)
        target.close_input()
        status = target.wait()
        self.assertRegex(target.stdout, f"^ready\n(done\n)+{self.CHECKSUM}$",
                         self.orders.read_text() + target.stderr)
        if mode == "attached":
            self.assertEqual((status, target.stderr), (0, ""))

    def assert_breakpoints_are_hit(self):
        summary = harness.json_lines((self.dir / "trace.json").read_text())[-1]
        self.assertEqual((summary["backend"], summary["sites"]["jump"], summary["lost"]),
                         (self.backend_taken, 0, 0))
        self.assertGreater(summary["sites"]["breakpoint"], 0)
        self.assertGreater(summary["hits"], 0)

    def rehearse(self, mode):
        """Traces to the end. Returns the monitor's steps until all is armed, and a while after."""
        tracer, target = self.start_both(mode, 0)
        tracer.err.expect("^sdt-trace: tracing")
        armed = self.log.stat().st_size
        self.ask(target)
        busy = self.log.stat().st_size
        self.assert_ends_well(target, mode)
        self.assertEqual(tracer.wait(), 0)
        self.assert_breakpoints_are_hit()
        return armed, busy

    def attach_again(self, target):
        """A later attach traces exactly as the first did, and takes all breakpoints out."""
        tracer = self.start([harness.tool("sdt-trace"), "--count", "--json", "-o",
                             self.dir / "trace.json", *self.probes, "-p", target.pid])
        tracer.err.expect("^sdt-trace: tracing")
        self.ask(target)
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        self.assert_breakpoints_are_hit()

    def kill_from_outside(self, mode):
        """This also reaches the moments inside the monitor's system calls."""
        tracer, target = self.start_both(mode, 0)
        tracer.err.expect("^sdt-trace: tracing")
        self.ask(target)
        pid = target.pid if mode == "attached" else harness.children(tracer.pid)[0]
        monitor = procfs.tracer(pid)
        time.sleep(self.random.random() / 100)
        os.kill(monitor, signal.SIGKILL)
        tracer.kill()
        return tracer, target

    def deaths(self, mode, short, long):
        armed, busy = self.rehearse(mode)
        count = stress.size(2 if harness.EMULATED else short, long)
        for turn in range(count):
            if turn % 3 == 2:
                tracer, target = self.kill_from_outside(mode)
            else:
                tracer, target = self.start_both(
                    mode, self.random.randint(*(1, armed) if turn % 3 else (armed, busy)))
            harness.wait_until(tracer.ended, "the death of sdt-trace")
            if mode == "launched" and self.was_never_run(tracer):
                continue
            if mode == "attached" and not turn % 2:
                self.ask(target)
                self.attach_again(target)
            self.assert_ends_well(target, mode)
            harness.wait_until(self.orphans_are_gone, "the monitor to end")
        self.report(f"{count} deaths")

    def was_never_run(self, tracer):
        """Whether sdt-trace died before it told the command's process to go on to its exec."""
        if "request begins: await exec" in self.debug_log.read_text():
            return False
        tracer.close_input()
        tracer.wait()
        self.assertIn(tracer.stdout, ("", f"ready\n{self.CHECKSUM}"))
        return True

    def use_c(self):
        self.command = [survivors.build("survivor")]
        self.probes = [survivors.probe(self.command[0])]

    @each(MODES)
    def test_c(self, mode):
        self.use_c()
        self.deaths(mode, 6, 500)

    @each(MODES)
    def test_c_in_a_sandbox_that_allows_no_jumps(self, mode):
        """No hook is left there to show a survivor what it has set for SIGTRAP."""
        self.use_c()
        self.command = [harness.build("confine.c"), "kill:memfd_create", *self.command, "plain"]
        self.backend_taken = "ptrace"
        self.deaths(mode, 3, 250)

    def use_go(self, *functions):
        # Each of the many monitors would unpack the DWARF again.
        self.command = [harness.build_go("survivors/survivor.go", "-ldflags=-compressdwarf=false")]
        self.probes = [f"uprobe:{self.command[0]}:{function}" for function in functions]

    def begin_attached(self):
        """Returns sdt-trace, the target and the monitor's pid."""
        tracer, target = self.start_both("attached", 0)
        tracer.err.expect("^sdt-trace: tracing")
        return tracer, target, procfs.tracer(target.pid)

    @x86_64_only
    @each(MODES)
    def test_go(self, mode):
        """sighandler runs with all signals blocked."""
        self.use_go(*(f"runtime.{name}{survivors.FIELD}"
                      for name in ("mallocgc", "makechan", "sighandler")))
        self.deaths(mode, 3, 250)

    @x86_64_only
    def test_go_at_a_doorbell_whose_signal_leads_to_a_breakpoint(self):
        self.use_go(f"runtime.sighandler{survivors.FIELD}")
        tracer, target, monitor = self.begin_attached()
        stop_with_one_ringing(monitor, lambda: procfs.threads(target.pid))
        os.kill(monitor, signal.SIGKILL)
        tracer.kill()
        self.assert_ends_well(target, "attached")

    @x86_64_only
    def test_go_while_a_child_rings_before_it_has_reset_its_handlers(self):
        """Go's handler would end the child, unless the wait here had got it marked to yield."""
        self.use_go("main.main")
        tracer, target, monitor = self.begin_attached()
        child = stop_with_one_ringing(monitor, lambda: harness.children(target.pid))
        would_handle = catches(child, signal.SIGURG)
        os.kill(monitor, signal.SIGKILL)
        tracer.kill()
        self.assert_ends_well(target, "attached")
        self.assertFalse(would_handle)

    @x86_64_only
    @each(MODES)
    def test_a_jvm(self, mode):
        self.command = [harness.need("java"), "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1",
                        "-XX:+UseSerialGC", "-cp", survivor_class(), "Survivor"]
        self.probes = [f"uprobe:libjvm:JVM_Yield{survivors.FIELD}"]
        self.deaths(mode, 2, 100)

    def test_the_monitor_alone_as_a_command_starts(self):
        self.use_c()
        armed, _ = self.rehearse("launched")
        for _ in range(stress.size(3, 100)):
            tracer, target = self.start_both("launched", self.random.randint(EXEC_STEPS, armed), 0)
            tracer.err.expect("the monitor has died")
            self.assert_ends_well(target, "launched")
