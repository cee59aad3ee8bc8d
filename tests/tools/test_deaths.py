"""SIGKILL for the host, the monitor or the target, at any step of tracing that acts on the target."""

import signal

import harness
import stress
from behaviour import each, only

KINDS = ["any", "writes"]


def assassin():
    return harness.build("../stress/assassin.c", flags=["-shared", "-fPIC"])


class Deaths(stress.Stress):
    def start_host(self, target, seed, kind, step, victim):
        """Starts a cycle in which `victim` dies at that step. Returns the host and the steps' log."""
        folder = harness.scratch()
        log, orders = folder / "log", folder / "orders"
        log.touch()
        harness.give(log)
        preload = {"LD_PRELOAD": assassin(),
                   "ASAN_OPTIONS": f"{self.environment()['ASAN_OPTIONS']}:verify_asan_link_order=0"}
        if self.in_kernel:  # where the host does the work
            pid = {"host": 0, "target": target.pid}[victim]
            host = target.host(seed, env=preload | {"ASSASSIN": f"{kind} {step} {pid} {log}"})
        else:
            monitor = folder / "monitor"
            words = " ".join(f"{name}='{value}'" for name, value in preload.items())
            monitor.write_text(f"#!/bin/sh\nread -r ASSASSIN <{orders}\nexport ASSASSIN\n"
                               f"{words} exec {harness.tool('sdtrace-monitor')}\n")
            monitor.chmod(0o755)
            host = target.host(seed, monitor)
            pid = {"host": host.pid, "target": target.pid, "monitor": 0}[victim]
            orders.write_text(f"{kind} {step} {pid} {log}\n")
        host.send(1)
        host.close_input()
        return host, log

    def deaths(self, victim, kind, mood, check):
        """A cycle's steps vary, so one that ends before the chosen step sets the range for the next."""
        wanted = stress.size(2 if self.in_kernel or harness.EMULATED else 8,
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

    @each(KINDS)
    def test_the_target(self, kind):
        def check(target, host):
            self.assertEqual(target.process.wait(), -signal.SIGKILL)
            host.out.finish()
            self.assertIn(host.returncode, (0, 1), host.stderr)
            self.assertRegex(host.stdout, r'"cycles"|giving up: .*(no target|process)')

        self.deaths("target", kind, "wild", check)
