"""Targets under seccomp filters that the tracer cannot read from the kernel."""

import os
import resource
import signal
import time

import harness
import procfs
import puppet
from behaviour import MONITORED, OWN_FAILURE, Behaviour, each, only

WORK = "uprobe:work(arg0)"
ROUND = [0, 1, 2]
BY_PRCTL, BY_SECCOMP = 1, 2


def confined(scenario, own_filter=None):
    flags = ["-pthread", *[f"-DSELF_CONFINING={own_filter}"] * bool(own_filter)]
    return [harness.build("confined.c", flags=flags), scenario]


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)


class Sandboxed(Behaviour):
    backends = MONITORED

    def under(self, name):
        return [harness.build("confine.c"), name]

    def in_container(self, *capabilities):
        """Needs `privileged`, and ends as the unprivileged user."""
        harness.need_root("install a filter as Docker does")
        kept = ",".join(["-all", *capabilities])
        return [*self.under("docker"), harness.need("setpriv"), f"--reuid={harness.USER.pw_uid}",
                f"--regid={harness.USER.pw_gid}", "--clear-groups", f"--inh-caps={kept}",
                f"--ambient-caps={kept}"]

    def serve(self, argv, **options):
        service = self.start(argv, preexec_fn=allow_cores, **options)
        service.worker = int(service.out.expect(r"ready (\d+)\n")[1])
        return service

    def trace_a_round(self, service, mechanism, *words, wrapper=(), **options):
        tracer = self.start([*wrapper, *self.sdt_trace("-v", *words, WORK, "-p", service.worker)],
                            **options)
        tracer.read_trace = lambda: tracer.stdout
        tracer.err.expect(r"^sdt-trace: tracing")
        service.send("go")
        service.out.expect("done\n")
        trace = self.detach(tracer)
        self.assertEqual(trace.values(), ROUND)
        self.assertEqual(trace.sites[mechanism if self.backend == "jump" else "breakpoint"], 1,
                         trace.stderr)
        return trace

    def assert_unharmed(self, service):
        self.assertEqual(harness.children(service.worker), [])
        self.assertEqual(procfs.leftovers(service.worker), [])
        service.send("go")
        service.out.expect("done\n")
        service.close_input()
        self.assertEqual(service.wait(), 0, service.stderr)
        self.assertEqual(os.listdir(self.dir), [], "no core was dumped")


class FromBeforeTheExec(Sandboxed):
    SERVICES = {"threaded": ("threaded", "jump"), "forked": ("forked", "jump"),
                "alone": ("alone", "breakpoint")}

    @each(SERVICES)
    def test_in_a_container_with_a_tracer_beside_it(self, case):
        service = self.serve([*self.in_container(), *confined(case[0])], privileged=True)
        self.trace_a_round(service, case[1], wrapper=self.in_container("+sys_ptrace"),
                           privileged=True)
        self.assert_unharmed(service)

    @each(SERVICES)
    def test_under_a_service_manager(self, case):
        service = self.serve([*self.under("systemd"), *confined(case[0])])
        self.trace_a_round(service, case[1])
        self.assert_unharmed(service)

    def test_under_a_shell_that_has_the_filter_too(self):
        service = self.serve([*self.under("systemd"), "sh", "-c", '"$@"; exit', "sh",
                              *confined("alone")])
        self.trace_a_round(service, "jump")
        self.assert_unharmed(service)

    @each(["kill:memfd_create", "trap:memfd_create", "fail:memfd_create", "kill:tgkill",
           "fail:gettid"])
    def test_a_call_is_tried_in_a_child_if_the_filter_may(self, name):
        service = self.serve([*self.under(name), *confined("threaded")])
        trace = self.trace_a_round(service, "breakpoint")
        if self.backend == "jump":
            self.assertIn("filter forbids", trace.stderr)
        self.assert_unharmed(service)

    @each(["alone", "threaded"])
    def test_as_many_filters_as_the_tracer_s_are_not_the_same(self, scenario):
        service = self.serve([*self.under("kill:memfd_create"), *confined(scenario)])
        self.trace_a_round(service, "breakpoint", wrapper=self.under("kill:reboot"))
        self.assert_unharmed(service)

    def test_no_child_is_made_without_a_precedent(self):
        service = self.serve([*self.under("kill:clone"), *confined("alone")])
        self.trace_a_round(service, "breakpoint")
        self.assert_unharmed(service)

    def test_an_arena_without_a_name_is_found_again(self):
        service = self.serve([*self.under("systemd"), *confined("alone")])
        self.trace_a_round(service, "breakpoint")
        code = [m for m in procfs.mappings(service.pid) if "x" in m.permissions]
        self.assertIn("", [m.path for m in code])
        self.trace_a_round(service, "breakpoint")
        self.assertEqual([m for m in procfs.mappings(service.pid) if "x" in m.permissions], code)

    @only("jump")
    @each(["alone", "threaded"])
    def test_breakpoints_outlive_the_monitor_in_a_process_that_is(self, scenario):
        service = self.serve([*self.under("kill:memfd_create"), *confined(scenario)])
        handled = procfs.status(service.pid)["SigCgt"]
        tracer = self.attach([WORK], service.pid)
        os.kill(procfs.tracer(service.pid), signal.SIGKILL)
        tracer.kill()
        harness.wait_until(lambda: not procfs.tracer(service.pid), "the monitor's death")
        self.assertTrue(procfs.patches(service.pid))
        service.send("go")
        service.out.expect("done\n")
        self.assertEqual((procfs.patches(service.pid), procfs.status(service.pid)["SigCgt"]),
                         ([], handled))
        self.assert_unharmed(service)

    @only("jump")
    def test_breakpoints_that_would_not_are_warned_of(self):
        filters = [*self.under("kill:memfd_create"), *self.under("kill:rt_sigreturn")]
        trace = self.trace([WORK], [*filters, *confined("once")])
        self.assertEqual(trace.values(), ROUND)
        self.assertIn("would kill it if the monitor were killed", trace.stderr)

    @only("jump")
    def test_the_user_can_vouch(self):
        service = self.serve([*self.under("systemd"), *confined("alone")])
        self.assertIn("--trust-seccomp", self.trace_a_round(service, "breakpoint").stderr)
        self.trace_a_round(service, "jump", "--trust-seccomp")
        self.assert_unharmed(service)

    def test_a_command_of_a_tracer_in_a_container(self):
        trace = self.trace([WORK], confined("mild-child", BY_PRCTL), wrapper=self.in_container(),
                           privileged=True)
        self.assertEqual(trace.values(), ROUND * 2)
        self.assert_native(trace)


class TheProgramsOwn(Sandboxed):
    @each({"prctl": BY_PRCTL, "seccomp": BY_SECCOMP})
    def test_one_from_before_the_attach_is_refused_if_it_came_by(self, way):
        service = self.serve(confined("no-more-tasks", way))
        command = self.sdt_trace(WORK, "-p", service.pid)
        self.assertRegex(self.call(command, OWN_FAILURE).stderr, "CAP_SYS_ADMIN.*--trust-seccomp")
        advice = self.call([*self.under("kill:reboot"), *command], OWN_FAILURE).stderr
        self.assertIn("--trust-seccomp", advice)
        self.assertNotIn("CAP_SYS_ADMIN", advice)
        self.trace_a_round(service, "jump", "--trust-seccomp")
        self.assert_unharmed(service)

    @each({"prctl": BY_PRCTL, "seccomp": BY_SECCOMP})
    def test_a_child_s_is_read_as_it_is_installed_by(self, way):
        trace = self.trace([WORK], confined("mild-child", way))
        self.assertEqual(trace.values(), ROUND * 2)
        self.assertTrue(trace.summary["lost_exact"])
        self.assert_native(trace)

    def test_a_child_that_may_have_no_memfd_gets_breakpoints(self):
        self.assertEqual(self.trace([WORK], confined("harsh-child", BY_PRCTL)).values(), ROUND * 2)

    def test_one_that_forbids_a_trampoline_s_call_in_all_threads(self):
        trace = self.trace([WORK], confined("late-for-all-threads", BY_SECCOMP))
        self.assertEqual(trace.values(), ROUND * 2)

    def test_one_that_comes_through_musl_s_syscall(self):
        program = puppet.with_musl("confined.c", f"-DSELF_CONFINING={BY_SECCOMP}")
        self.assertEqual(self.trace([WORK], [program, "late-for-all-threads"]).values(), ROUND * 2)

    def test_a_launcher_s_is_inherited_by_its_command(self):
        trace = self.trace([WORK], [*self.under("systemd"), *confined("once")])
        self.assertEqual(trace.values(), ROUND)
        self.assert_native(trace)


class Sleeps(Sandboxed):
    """The kernel goes on with an interrupted sleep by restart_syscall, for which this one kills."""

    backends = ("jump",)
    CALLS = ["sleep", "nanosleep", "poll", "futex", "futex-until"]

    def fall_asleep(self, service, call):
        service.send(call)
        service.out.expect("sleeping\n")
        procfs.wait_for_sleep(service.worker)
        time.sleep(0.5)  # what a sleep that began anew would add

    def assert_wakes_in_time(self, service, may_begin_anew=False):
        slept = int(service.out.expect(r"slept (\d+)\n")[1])
        self.assertGreaterEqual(slept, 990)
        if not harness.EMULATED and not may_begin_anew:
            self.assertLess(slept, 1450)

    @each(CALLS)
    def test_an_attach_and_a_detach_during(self, call):
        service = self.serve(confined("no-restarts", BY_PRCTL))
        self.fall_asleep(service, call)
        tracer = self.attach(["test:woken"], service.pid)
        self.assert_wakes_in_time(service)
        self.fall_asleep(service, call)
        self.detach(tracer)
        self.assert_wakes_in_time(service)

    @each(CALLS)
    def test_an_ignored_signal_during(self, call):
        tracer = self.launch(["test:woken"], confined("no-restarts", BY_PRCTL))
        tracer.worker = int(tracer.out.expect(r"ready (\d+)\n")[1])
        self.fall_asleep(tracer, call)
        os.kill(tracer.worker, signal.SIGWINCH)
        self.assert_wakes_in_time(tracer, may_begin_anew=call in ("nanosleep", "poll", "futex"))
        self.assertEqual(len(self.finish(tracer).hits), 1)
