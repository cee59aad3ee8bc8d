"""Kernels that restrict perf and ptrace: what still works, and that each refusal names its setting.

These tests change the settings of the whole system, so they run only in a guest of
scripts/test-guest. Yama's scope 3 holds until the next boot; its class sorts, and so runs, last.
"""

import unittest
from pathlib import Path

import harness
import markers
import procfs
import puppet as puppets
from behaviour import EVERY, KERNEL, MONITORED, OWN_FAILURE, Trace, only
from puppet import GUARDED, PuppetBehaviour

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")


def setUpModule():
    # Not harness.EMULATED: a variable is too easily set on a machine that matters.
    if "sdtrace.guest" not in Path("/proc/cmdline").read_text().split():
        raise unittest.SkipTest("changes kernel settings, so it runs only in scripts/test-guest")


def tick():
    return harness.build(harness.SOURCE / "examples" / "tick.c", flags=[markers.INCLUDE])


def with_capabilities(*names):
    """A wrapper that runs a command as the unprivileged user, with only these."""
    listed = ",".join(f"+{name}" for name in names)
    return ["setpriv", f"--reuid={harness.USER.pw_uid}", f"--regid={harness.USER.pw_gid}",
            "--clear-groups", f"--inh-caps={listed}", f"--ambient-caps={listed}"]


class Hardened(PuppetBehaviour):
    def set(self, setting, value):
        self.addCleanup(setting.write_text, setting.read_text())
        setting.write_text(str(value))

    def reserved_puppet(self):
        """One that, like most programs, has named no tracer."""
        puppet = self.puppet()
        puppet.ask("name-no-tracer", "none")
        return puppet

    def assert_traces(self, puppet, **options):
        tracer = self.attach([GUARDED], puppet.pid, **options)
        fired = puppet.fire(3)
        self.assertEqual(self.detach(tracer).values(), fired)
        self.assert_clean(puppet)

    def assert_refused(self, puppet, reason, wrapper=(), **options):
        result = self.call([*wrapper, *self.sdt_trace(GUARDED, "-p", puppet.pid)], OWN_FAILURE,
                           **options)
        self.assertRegex(result.stderr, rf"\Asdt-trace: .*{reason}.*\n\Z")
        self.assert_clean(puppet)

    def assert_launch_refused(self, reason, **options):
        result = self.call(self.sdt_trace("tick:*", "--", tick(), 1), OWN_FAILURE, **options)
        self.assertRegex(result.stderr, rf"\Asdt-trace: .*{reason}.*\n\Z")
        self.assertEqual(result.stdout, "", "the command has not run")

    def assert_check_fails(self, reason, wrapper=(), **options):
        result = self.call([*wrapper, harness.tool("sdt-trace"), "--check", "-b", self.backend], 1,
                           **options)
        self.assertRegex(result.stdout, f"does not work: .*{reason}")

    def choice_of_auto(self, puppet, *words, wrapper=(), **options):
        """The trace of three hits, with no backend named but in `words`."""
        tracer = self.start([*wrapper, harness.tool("sdt-trace"), "--json", *words, GUARDED, "-p",
                             puppet.pid], **options)
        tracer.err.expect("^sdt-trace: tracing")
        fired = puppet.fire(3)
        self.assert_ends_well(puppet)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        trace = Trace(tracer.stdout, tracer)
        self.assertEqual(trace.values(), fired)
        return trace


class Paranoid3(Hardened):
    REASON = r"kernel\.perf_event_paranoid is 3.* set it to 2"

    def setUp(self):
        super().setUp()
        self.set(PARANOID, 3)
        self.may_write_tracefs = with_capabilities("dac_override")

    @only(*EVERY)
    def test_root_or_ptrace_is_not_affected(self):
        self.assert_traces(self.puppet())

    @only("tracefs")
    def test_access_to_tracefs_is_not_enough(self):
        self.assert_refused(self.puppet(), self.REASON, self.may_write_tracefs)
        self.assert_check_fails(self.REASON, self.may_write_tracefs)

    @only("tracefs")
    def test_the_level_that_the_refusal_names_is_enough(self):
        self.set(PARANOID, 2)
        trace = self.choice_of_auto(self.puppet(), "-b", "tracefs", wrapper=self.may_write_tracefs)
        self.assertEqual(trace.summary["backend"], "tracefs")

    @only("perf")
    def test_the_pmu_takes_root_at_any_level(self):
        for level in (3, -1):
            self.set(PARANOID, level)
            self.assert_refused(self.puppet(), "CAP_SYS_ADMIN", privileged=False)

    @only("jump")
    def test_auto_falls_back(self):
        trace = self.choice_of_auto(self.puppet(), wrapper=self.may_write_tracefs, privileged=True)
        self.assertEqual(trace.summary["backend"], "jump")


class Scope1(Hardened):
    """Only an ancestor may trace, or a tracer that the process has named."""

    backends = MONITORED
    REASON = r"kernel\.yama\.ptrace_scope is 1"

    def setUp(self):
        super().setUp()
        self.set(SCOPE, 1)

    def test_a_command_and_its_children(self):
        trace = self.trace(["tick:guarded(arg0)"], ["sh", "-c", '"$0" 2; exec "$0" 3', tick()])
        self.assertEqual(sorted(trace.values()), [0, 0, 1, 1, 2])
        self.assertEqual(trace.stdout, "2 rounds, 2 described\n3 rounds, 3 described\n")

    def test_a_process_traces_itself(self):
        self.call([harness.readable(harness.BUILD / "tests" / "api" / "test_self")], env={
            "BACKEND": self.backend, "PUPPET": puppets.program(), "PLUGIN": puppets.plugin()})

    def test_a_process_that_allows_tracers(self):
        self.assert_traces(self.puppet())

    def test_any_other_process_is_refused(self):
        self.assert_refused(self.reserved_puppet(), f"{self.REASON}; launch the program")

    def test_root_is_not_affected(self):
        self.assert_traces(self.reserved_puppet(), privileged=True)

    @only("jump")
    def test_markers_are_listed_without_their_semaphores(self):
        puppet = self.reserved_puppet()
        result = self.call([harness.tool("sdt-list"), "--json", "-m", GUARDED, "-p", puppet.pid])
        self.assertEqual([row.get("enabled") for row in harness.json_lines(result.stdout)], [None])
        self.assertRegex(result.stderr, f"semaphore values are unknown: .*{self.REASON}")


class Scope2(Hardened):
    """Only CAP_SYS_PTRACE may trace."""

    backends = MONITORED
    REASON = r"kernel\.yama\.ptrace_scope is 2.*CAP_SYS_PTRACE"

    def setUp(self):
        super().setUp()
        self.set(SCOPE, 2)

    def test_a_user_is_refused(self):
        self.assert_refused(self.puppet(), self.REASON)
        self.assert_launch_refused(self.REASON)
        self.assert_check_fails(self.REASON)

    @only(*EVERY)
    def test_root_is_not_affected(self):
        trace = self.trace(["tick:guarded(arg0)"], [tick(), 3], privileged=True)
        self.assertEqual(trace.values(), [0, 1, 2])

    @only("jump")
    def test_the_capability_that_the_refusal_names_is_enough(self):
        trace = self.choice_of_auto(self.reserved_puppet(), privileged=True,
                                    wrapper=with_capabilities("sys_ptrace"))
        self.assertEqual(trace.summary["backend"], "jump")


class Scope3(Hardened):
    """Nobody may trace. The tests cannot read a target's memory either."""

    REASON = r"kernel\.yama\.ptrace_scope is 3"

    def setUp(self):
        super().setUp()
        SCOPE.write_text("3")

    def assert_clean(self, puppet, pid=None):
        self.assertEqual((procfs.tracer(puppet.pid), puppet.semaphore()), (0, 0))

    @only(*MONITORED)
    def test_even_root_is_refused(self):
        self.assert_refused(self.puppet(), self.REASON, privileged=True)
        self.assert_check_fails(self.REASON, privileged=True)

    @only(*EVERY)
    def test_a_command_cannot_be_held(self):
        self.assert_launch_refused(self.REASON, privileged=True)

    @only(*KERNEL)
    def test_a_running_process_needs_no_ptrace(self):
        self.assert_traces(self.puppet())

    @only("tracefs")
    def test_auto_warns_of_what_only_ptrace_could_do(self):
        trace = self.choice_of_auto(self.puppet(), "--lossless")
        self.assertEqual(trace.summary["backend"], "tracefs")
        self.assertRegex(trace.stderr, "warning: ptrace is not possible")

    @only("tracefs")
    def test_a_semaphore_that_takes_ptrace_is_warned_of(self):
        puppet = self.puppet(puppets.program("-fuse-ld=lld"))
        trace = self.detach(self.attach([GUARDED], puppet.pid))
        self.assertRegex(trace.stderr, f"guarded hits may be missing: .*{self.REASON}")
        self.assertFalse(trace.summary["lost_exact"])
