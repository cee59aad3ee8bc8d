"""Nothing is missed in silence, and nothing is warned of that was not missed."""

import os
import re
import signal

import harness
import procfs
from behaviour import MONITORED, Behaviour, each, only
from test_sandbox import BY_PRCTL, ROUND, WORK, confined


def warnings(trace):
    return [record["message"] for record in trace.of("warning")]


def tracing_line(trace):
    return re.search(r"^sdt-trace: tracing .*", trace.stderr, re.MULTILINE)[0]


def small_program():
    return harness.build("self_patched.c")


class LaterProcesses(Behaviour):
    def test_a_child_that_installs_a_filter_is_counted(self):
        trace = self.trace([WORK], confined("mild-child", BY_PRCTL))
        self.assertEqual(trace.values(), ROUND * 2)
        self.assertEqual((warnings(trace), trace.summary["lost_exact"]), ([], True))

    @only(*MONITORED)
    @each({"first": True, "last": False})
    def test_a_site_is_refused_in_one_of_two_processes(self, is_first):
        targets = [self.start([small_program(), *words]) for words in (["patched"], [])]
        for target in targets:
            target.out.expect("ready\n")
        pids = [target.pid for target in targets]
        tracer = self.attach(["uprobe:work()"], *(pids if is_first else reversed(pids)))
        for target, answer in zip(targets, "21"):
            target.send("go")
            self.assertEqual(target.out.line(), answer)
        trace = self.detach(tracer)
        self.assertEqual([hit["pid"] for hit in trace.hits], pids[1:])
        self.assertRegex("\n".join(warnings(trace)), "refused.*differs from the file")
        self.assertFalse(trace.summary["lost_exact"])


class ShortCommands(Behaviour):
    def test_they_give_no_warning(self):
        for _ in range(5):
            trace = self.trace(["uprobe:libc:exit()"], ["true"])
            self.assertEqual((len(trace.hits), warnings(trace), trace.summary["lost_exact"]),
                             (1, [], True))

    def test_the_tracing_line_is_of_the_command_s_first_program(self):
        """With many sites, the answer to the start lags behind what the command goes on to do."""
        probes = ["--count", "uprobe:wor*()" if self.in_kernel else "uprobe:*r*()"]
        alone = self.trace(probes, ["env", "true"])
        for _ in range(3):
            trace = self.trace(probes, ["env", small_program()])
            self.assertEqual(tracing_line(trace), tracing_line(alone))


class EveryFunction(Behaviour):
    @only("jump")
    def test_a_reader_that_lags_knows_an_ifunc_s_implementations(self):
        """The resolvers run while most of the news of libc's sites is still on its way."""
        launcher = harness.build("exec_on_cue.c", flags=["-static", "-s"])
        with harness.on_one_cpu():
            tracer = self.launch(["--count", "uprobe:*()"], [launcher, small_program()])
        tracer.err.expect("^sdt-trace: tracing")
        tracer.kill(signal.SIGSTOP)
        tracer.wait_for_stop()
        tracer.send("go")
        tracer.out.expect("ready\n")
        [command] = harness.children(tracer.pid)
        monitor = procfs.tracer(command)
        os.sched_setscheduler(monitor, os.SCHED_IDLE, os.sched_param(0))
        tracer.kill(signal.SIGCONT)
        self.assertEqual(warnings(self.finish(tracer, may_lose=True)), [])

    def test_a_probe_on_the_loader_s_hook_is_not_taken_for_a_rival_s(self):
        trace = self.trace(["uprobe:_dl_debug_state()"], ["true"])
        self.assertEqual((len(trace.hits), warnings(trace)), (2, []))


class OtherProc(harness.Case):
    def test_one_of_another_pid_namespace_is_named(self):
        unshare = [harness.need("unshare"), "--map-root-user", "--pid", "--fork"]
        if self.call([*unshare, "true"], None).returncode:
            self.skipTest("cannot make a pid namespace")
        tracer, lister = harness.tool("sdt-trace"), harness.tool("sdt-list")
        for words in ([tracer, "uprobe:libc:exit", "--", "true"], [tracer, "a:b", "-p", 1],
                      [tracer, "--check"], [lister, "-p", 1]):
            done = self.call([*unshare, *words], None)
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stdout + done.stderr,
                             "/proc belongs to another pid namespace.*--mount-proc")
        done = self.call([*unshare, "--mount-proc", tracer, "uprobe:libc:exit", "--", "true"])
        self.assertIn("1 hit,", done.stderr)
