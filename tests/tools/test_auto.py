"""What the default backend takes, for each target by itself."""

import ctypes
import os
import re
import signal
import time

import harness
import machine
import procfs
import puppet as puppets
from behaviour import OWN_FAILURE, Trace, need_backend
from puppet import GUARDED
from test_kernel import definitions, group_of, monitors

PTRACE_SEIZE = 0x4206
SANDBOX = harness.TARGETS / "no_new_code.c"
MOVES = harness.TARGETS / "moves_at_start.c"


def warnings(trace):
    return "\n".join(record["message"] for record in trace.of("warning"))


def backends(trace):
    """What -v says of single targets: {pid: (backend, reason)}."""
    return {int(pid): (backend, reason) for pid, backend, reason
            in re.findall(r"process (\d+) has the (\w+) backend(?:: (.*))?", trace.stderr)}


class Auto(harness.Case):
    privileged = True

    def setUp(self):
        if self.privileged:
            need_backend("tracefs")
        super().setUp()

    def puppet(self, *flags, **options):
        return puppets.Puppet(self.start([puppets.program(*flags)], **options))

    def debug(self, pid):
        """This process becomes its debugger, and one that never stops it."""
        self.assertEqual(ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, None, None), 0)

    def debugged_puppet(self, *flags, **options):
        puppet = self.puppet(*flags, **options)
        self.debug(puppet.pid)
        return puppet

    def command(self, words, *pids):
        return [harness.tool("sdt-trace"), "--json", "-v", *words,
                *(word for pid in pids for word in ("-p", pid))]

    def attach(self, words, *pids, wrapper=()):
        tracer = self.start([*wrapper, *self.command(words, *pids)], privileged=self.privileged)
        tracer.err.expect("^sdt-trace: tracing")
        return tracer

    def detach(self, tracer):
        tracer.kill(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0, tracer.stderr)
        return Trace(tracer.stdout, tracer)

    def launch(self, words, *command):
        output = self.dir / "trace.json"
        process = self.call([*self.command(["-o", output, *words]), "--", *command],
                            privileged=self.privileged)
        return Trace(output.read_text(), process)

    def trace_three(self, puppet, *words, probe=GUARDED):
        tracer = self.attach([*words, probe], puppet.pid)
        fired = puppet.fire(3)
        trace = self.detach(tracer)
        self.assertEqual(trace.values(), fired)
        self.assertEqual(puppet.semaphore(), 0)
        return trace

    def assert_exact(self, trace, backend):
        self.assertEqual((trace.summary["backend"], trace.summary["lost_exact"], warnings(trace)),
                         (backend, True, ""), trace.stderr)


class Root(Auto):
    def test_a_command_has_jumps(self):
        trace = self.launch([GUARDED], puppets.program(), "fire 3")
        self.assert_exact(trace, "jump")
        self.assertEqual((trace.values(), trace.sites["jump"], backends(trace)), ([0, 1, 2], 1, {}))

    def test_a_process_has_jumps(self):
        trace = self.trace_three(self.puppet())
        self.assert_exact(trace, "jump")
        self.assertEqual((trace.sites["jump"], backends(trace)), (1, {}))

    def test_a_command_that_moves_its_code(self):
        trace = self.launch([GUARDED], puppets.program(MOVES), "fire 3")
        self.assert_exact(trace, "jump")
        self.assertEqual(trace.values(), [0, 1, 2])

    def test_a_process_that_has_moved_its_code(self):
        self.assert_exact(self.trace_three(self.puppet(MOVES)), "jump")

    def test_a_sandboxed_command_has_breakpoints(self):
        # Its filter is in place at the exec, and only the monitor can follow its loader.
        trace = self.launch([GUARDED], harness.build("no_memfd.c"), puppets.program(), "fire 3")
        self.assert_exact(trace, "ptrace")
        self.assertEqual(trace.values(), [0, 1, 2])
        self.assertRegex(backends(trace)[trace.hits[0]["pid"]][1], "seccomp")


class User(Root):
    privileged = False

    def test_a_sandboxed_process_has_breakpoints(self):
        puppet = self.puppet(SANDBOX)
        trace = self.trace_three(puppet)
        self.assertEqual((trace.summary["backend"], trace.sites["breakpoint"]), ("ptrace", 1))
        self.assertRegex(backends(trace)[puppet.pid][1], "seccomp")

    def test_a_debugged_process_is_refused_with_the_debugger_named(self):
        result = self.call(self.command([GUARDED], self.debugged_puppet().pid), OWN_FAILURE)
        self.assertRegex(result.stderr, rf"\Asdt-trace: .*trace[dr].*\b{os.getpid()}\b.*\n\Z")


class Debugged(Auto):
    def test_alone(self):
        puppet = self.debugged_puppet()
        trace = self.trace_three(puppet)
        self.assert_exact(trace, "tracefs")
        self.assertRegex(backends(trace)[puppet.pid][1], rf"trace[dr].*\b{os.getpid()}\b")

    def test_it_does_not_move_the_others(self):
        first, debugged, last = self.puppet(), self.debugged_puppet(), self.puppet()
        tracer = self.attach([GUARDED], first.pid, debugged.pid, last.pid)
        fired = {puppet.pid: puppet.fire(3) for puppet in (first, debugged, last)}
        self.assertEqual({procfs.tracer(first.pid), procfs.tracer(last.pid)}, set(monitors()))
        trace = self.detach(tracer)
        self.assert_exact(trace, "jump")
        self.assertEqual({pid: trace.values(pid=pid) for pid in fired}, fired)
        self.assertEqual({pid: found[0] for pid, found in backends(trace).items()},
                         {debugged.pid: "tracefs"})
        self.assertEqual(re.findall(r"test:guarded at .*: (\w+)$", trace.stderr, re.M),
                         ["jump", "uprobe"])
        self.assertEqual([procfs.patches(pid) for pid in fired], [[]] * 3)

    def test_the_summary_names_the_backend_of_most(self):
        free, debugged = self.puppet(), [self.debugged_puppet() for _ in range(2)]
        trace = self.detach(self.attach([GUARDED], free.pid, *(each.pid for each in debugged)))
        self.assert_exact(trace, "tracefs")
        self.assertEqual(backends(trace)[free.pid], ("jump", ""))

    def test_both_backends_keep_one_time(self):
        pair = self.puppet(), self.debugged_puppet()
        tracer = self.attach([GUARDED], *(puppet.pid for puppet in pair))
        spans = {}
        for turn in range(40):
            if turn == 20:  # the rest is read long after it happened
                tracer.kill(signal.SIGSTOP)
                tracer.wait_for_stop()
            before = time.monotonic_ns()
            [number] = pair[turn % 2].fire(1)
            spans[pair[turn % 2].pid, number] = before, time.monotonic_ns()
        tracer.kill(signal.SIGCONT)
        hits = self.detach(tracer).hits
        self.assertCountEqual([(hit["pid"], hit["args"]["arg0"]) for hit in hits], spans)
        for hit in hits:
            before, after = spans[hit["pid"], hit["args"]["arg0"]]
            self.assertTrue(before <= hit["time"] <= after, (before, hit, after))

    def test_stacks_from_both_backends(self):
        pair = self.puppet(), self.debugged_puppet()
        tracer = self.attach(["--stack", GUARDED], *(puppet.pid for puppet in pair))
        for puppet in pair:
            puppet.fire(1)
        hits = self.detach(tracer).hits
        self.assertEqual([bool(re.search("'fire_once'.*'main'", str(hit["stack"])))
                          for hit in hits], [True, True], hits)

    def test_a_child_of_a_free_process(self):
        puppet = self.puppet()
        parent, child = puppet.pid, puppet.become("fork")
        self.debug(child)
        tracer = self.attach([GUARDED], parent)
        fired = puppet.fire(3)
        self.assertEqual([procfs.tracer(parent)], monitors())
        trace = self.detach(tracer)
        self.assert_exact(trace, "jump")
        self.assertEqual((trace.values(), backends(trace)[child][0]), (fired, "tracefs"))

    def test_its_old_child_has_jumps(self):
        puppet = self.debugged_puppet()
        parent, child = puppet.pid, puppet.become("fork")
        tracer = self.attach([GUARDED], parent)
        fired = puppet.fire(3)
        self.assertEqual([procfs.tracer(child)], monitors())
        trace = self.detach(tracer)
        self.assertEqual((trace.values(), list(backends(trace))), (fired, [parent]))

    def test_the_trace_ends_with_the_last_target_of_either_backend(self):
        for order in (1, -1):
            pair = self.puppet(), self.puppet(SANDBOX)
            tracer = self.attach([GUARDED], *(puppet.pid for puppet in pair))
            for puppet in pair[::order]:
                puppet.fire(2)
                puppet.tell("exit 0")
                tracer.out.expect(rf'"type": ?"exit".*\b{puppet.pid}\b')
            self.assertEqual(tracer.wait(), 0, tracer.stderr)
            self.assertEqual(Trace(tracer.stdout, tracer).values(), [0, 1, 0, 1])

    def test_the_monitor_tidies_up_after_a_dead_host(self):
        free, debugged = self.puppet(), self.debugged_puppet()
        tracer = self.attach([GUARDED], free.pid, debugged.pid)
        group = group_of(tracer.pid)
        self.assertEqual(len(definitions(group)), 1)
        tracer.kill()
        harness.wait_until(lambda: all(map(procfs.is_gone, monitors())), "the monitor to end")
        self.assertEqual((definitions(group), free.semaphore(), debugged.semaphore()), ([], 0, 0))

    def test_lossless_is_warned_of(self):
        trace = self.trace_three(self.debugged_puppet(), "--lossless")
        self.assertRegex(warnings(trace), "ptrace is not possible.* tracefs .* wait")

    def test_a_semaphore_that_takes_ptrace_is_warned_of(self):
        trace = self.detach(self.attach([GUARDED], self.debugged_puppet("-fuse-ld=lld").pid))
        self.assertRegex(warnings(trace), "guarded hits may be missing")
        self.assertFalse(trace.summary["lost_exact"])

    def test_an_ifunc_is_warned_of(self):
        trace = self.detach(self.attach(["uprobe:libc:strlen()"], self.debugged_puppet().pid))
        self.assertRegex(warnings(trace), "strlen.* IFUNC")

    def test_moved_code_is_refused(self):
        result = self.call(self.command([GUARDED], self.debugged_puppet(MOVES).pid), OWN_FAILURE,
                           privileged=True)
        self.assertRegex(result.stderr, "test:guarded .*refused: .*anonymous memory")

    def test_code_that_may_yet_move_is_warned_of(self):
        trace = self.trace_three(self.debugged_puppet(MOVES, env={"STAY": "1"}))
        self.assertRegex(warnings(trace), "move its code")

    def test_perf_where_tracefs_is_closed(self):
        need_backend("perf")
        with harness.on_one_cpu():
            puppet = puppets.Puppet(self.start([harness.readable(puppets.program())]))
        self.debug(puppet.pid)
        wrapper = ["setpriv", f"--reuid={harness.USER.pw_uid}", f"--regid={harness.USER.pw_gid}",
                   "--clear-groups", "--inh-caps=+sys_admin", "--ambient-caps=+sys_admin"]
        tracer = self.attach([GUARDED], puppet.pid, wrapper=wrapper)
        fired = puppet.fire(3)
        trace = self.detach(tracer)
        self.assertEqual((trace.summary["backend"], trace.values()), ("perf", fired))

    def test_through_the_api(self):
        self.call([harness.readable(harness.BUILD / "tests" / "api" / "mixed")], privileged=True,
                  env={"BACKEND": "auto", "PUPPET": puppets.program()})


class Sandboxed(Auto):
    def assert_has_bare_breakpoints(self, trace):
        self.assertEqual((trace.summary["backend"], trace.summary["lost_exact"]), ("ptrace", True))
        self.assertEqual(warnings(trace), "the process's seccomp filter forbids mmap; its "
                         "breakpoints would kill it if the monitor were killed")

    def test_the_kernel_takes_it(self):
        puppet = self.puppet(SANDBOX)
        trace = self.trace_three(puppet)
        self.assert_exact(trace, "tracefs")
        self.assertRegex(backends(trace)[puppet.pid][1], "seccomp")
        self.assertEqual(re.findall(r"test:guarded at .*: (.*)", trace.stderr), ["uprobe"])
        self.assertEqual(procfs.leftovers(puppet.pid), [])

    def test_a_family_is_counted_once(self):
        puppet = self.puppet(SANDBOX)
        parent, child = puppet.pid, puppet.become("fork")
        tracer = self.attach([GUARDED], parent)
        fired = puppet.fire(2)
        puppet.become("fork")
        fired += puppet.fire(2)
        self.assertEqual((procfs.tracer(parent), procfs.tracer(child)), (0, 0))
        trace = self.detach(tracer)
        self.assertEqual((trace.values(), set(backends(trace))), (fired, {parent, child}))

    def test_breakpoints_where_the_kernel_would_do_less(self):
        for flags, words, probe in (([], ["--lossless"], GUARDED),
                                    ([], [], f"{GUARDED}(arg0, {machine.vector(0)})"),
                                    (["-fuse-ld=lld"], [], GUARDED)):
            with self.subTest(flags=flags, words=words, probe=probe):
                trace = self.trace_three(self.puppet(SANDBOX, *flags), *words, probe=probe)
                self.assert_has_bare_breakpoints(trace)

    def test_breakpoints_for_code_that_may_move(self):
        for env in ({"STAY": "1"}, {}):
            self.assert_has_bare_breakpoints(self.trace_three(self.puppet(MOVES, SANDBOX, env=env)))

    def test_a_backend_that_was_named_stays(self):
        trace = self.trace_three(self.puppet(SANDBOX), "-b", "jump")
        self.assertEqual((trace.summary["backend"], trace.sites["breakpoint"]), ("jump", 1))
