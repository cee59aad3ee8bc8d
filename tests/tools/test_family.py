"""fork, vfork, posix_spawn, clone and exec: each process is followed, or left clean."""

import errno
import os
import shlex
import signal

import harness
import procfs
import puppet as puppets
from behaviour import EVERY, MONITORED, USUAL, each, only
from puppet import GUARDED, PuppetBehaviour

CHILDREN = ["fork", "vfork", "clone-vm", "clone-quiet", "spawn"]


def ends(trace):
    return {end["pid"]: {key: end[key] for key in ("status", "signal") if key in end}
            for end in trace.of("exit")}


def assert_child_ended(case, trace, pid, wanted):
    """A kernel backend does not stop a child, which can be reaped before the reader looks."""
    case.assertIn(ends(trace)[pid], [wanted, {"status": None}] if case.in_kernel else [wanted])


class Children(PuppetBehaviour):
    backends = EVERY

    @each(CHILDREN)
    def test_followed_after(self, kind):
        puppet = self.launch_puppet([GUARDED])
        parent = puppet.pid
        in_parent = puppet.fire(3)
        child = puppet.become(kind)
        self.assertEqual(puppet.semaphore(), 1)
        in_child = puppet.fire(5)
        puppet.ask("exit 7", "exited 7")
        self.assertEqual(puppet.semaphore(), 1)
        in_parent += puppet.fire(2)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.values(pid=parent, tid=parent), in_parent)
        self.assertEqual(trace.values(pid=child, tid=child), in_child)
        self.assertEqual(len(trace.hits), 10)
        self.assertEqual([(fork["pid"], fork["child"]) for fork in trace.of("fork")],
                         [(parent, child)])
        self.assertEqual(ends(trace).keys(), {child, parent})
        self.assertEqual(ends(trace)[parent], {"status": 0})
        assert_child_ended(self, trace, child, {"status": 7})

    @only(*USUAL)
    @each(CHILDREN)
    def test_clean_after_detach_and(self, kind):
        """The child inherited the patches and the raised semaphore, or shares them."""
        puppet = self.puppet()
        parent = puppet.pid
        tracer = self.attach([GUARDED], parent)
        puppet.become(kind)
        fired = puppet.fire(2)
        self.assertEqual(self.detach(tracer).values(), fired)
        self.assert_clean(puppet)
        puppet.ask("exit 0", "exited 0")
        self.assert_clean(puppet, parent)

    @only(*MONITORED)
    @each(["fork", "clone-quiet", "spawn"])
    def test_no_follow_runs_clean_after(self, kind):
        puppet = self.launch_puppet(["--no-follow", GUARDED, "test:tick()"])
        parent = puppet.pid
        puppet.become(kind)
        self.assert_clean(puppet)
        puppet.load(puppets.plugin())
        puppet.ask("exit 7", "exited 7")
        fired = puppet.fire(2)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.values(probe=GUARDED), fired)
        self.assertEqual([hit["pid"] for hit in trace.hits], [parent] * 4)

    @only(*USUAL)
    @each(["vfork", "clone-vm"])
    def test_no_follow_in_shared_memory_after(self, kind):
        """The child runs through the parent's sites unharmed and unreported, until it execs."""
        puppet = self.launch_puppet(["--no-follow", GUARDED])
        puppet.become(kind)
        puppet.fire(5)
        puppet.become("exec")
        self.assert_clean(puppet)
        puppet.ask("exit 0", "exited 0")
        fired = puppet.fire(2)
        self.assertEqual(self.finish(puppet.process).values(), fired)

    def test_no_follow_still_takes_threads_and_exec(self):
        puppet = self.launch_puppet(["--no-follow", GUARDED])
        puppet.become("exec")
        puppet.become("thread")
        fired = puppet.fire(2)
        self.assertEqual(self.finish(puppet.process).values(tid=puppet.tid), fired)

    def test_generations(self):
        puppet = self.launch_puppet([GUARDED])
        fired = {}
        for kind in ["thread", "fork", "thread", "spawn", "vfork", "exec", "fork"]:
            puppet.become(kind)
            fired.setdefault((puppet.pid, puppet.tid), []).extend(puppet.fire(3))
        trace = self.finish(puppet.process)
        self.assertEqual({(pid, tid): trace.values(pid=pid, tid=tid) for pid, tid in fired}, fired)
        self.assertEqual(set(ends(trace)), {pid for pid, _ in fired})

    def test_tracing_outlasts_a_daemons_parent(self):
        puppet = self.launch_puppet([GUARDED])
        parent = puppet.pid
        puppet.become("daemon")
        harness.wait_until(lambda: procfs.is_gone(parent), "the parent to end")
        fired = puppet.fire(3)
        puppet.tell("exit 4")
        trace = self.finish(puppet.process, 0)
        self.assertEqual(trace.values(pid=puppet.pid), fired)
        assert_child_ended(self, trace, puppet.pid, {"status": 4})

    @only(*MONITORED)
    def test_many_at_once(self):
        program = shlex.quote(str(puppets.program()))
        trace = self.trace([GUARDED], ["sh", "-c", f'for i in $(seq 30); do {program} "fire $i" & '
                                                   "done; wait"])
        self.assertEqual(sorted((trace.values(pid=pid) for pid in {h["pid"] for h in trace.hits})),
                         [list(range(count)) for count in range(1, 31)])


class Exec(PuppetBehaviour):
    @only(*MONITORED)
    @each(["leader", "thread"])
    def test_from_the(self, caller):
        other = puppets.program("-O0", "-no-pie")
        puppet = self.launch_puppet([GUARDED])
        pid = puppet.pid
        puppet.hire("pace")
        if caller == "thread":
            puppet.become("thread")
        before, tid = puppet.fire(3), puppet.tid
        self.assertEqual(puppet.become(f"exec {other}"), pid)
        self.assertEqual(puppet.semaphore(), 1)
        after = puppet.fire(4)
        trace = self.finish(puppet.process)
        self.assertEqual(trace.values(file=str(puppets.program()), tid=tid), before)
        self.assertEqual(trace.values(file=str(other), tid=pid), after)
        self.assertEqual([(e["pid"], e["file"]) for e in trace.of("exec")][-1], (pid, str(other)))
        self.assertEqual(ends(trace), {pid: {"status": 0}})

    def test_a_failed_exec_changes_nothing(self):
        puppet = self.launch_puppet([GUARDED])
        puppet.ask(f"exec {self.dir}/missing", f"failed {errno.ENOENT}")
        fired = puppet.fire(3)
        self.assertEqual(self.finish(puppet.process).values(), fired)

    def test_detach_after_exec(self):
        puppet = self.puppet()
        tracer = self.attach([GUARDED], puppet.pid)
        fired = []
        for _ in range(3):
            puppet.become("exec")
            fired += puppet.fire(2)
        trace = self.detach(tracer)
        self.assertEqual((trace.values(), len(trace.of("exec"))), (fired, 3))
        self.assert_clean(puppet)

    @only(*MONITORED)
    @each({"exec": 'exec "$@"', "child": '"$@"; exit', "pipeline": '"$@" | cat',
           "nested": 'env nice bash -c \'(timeout 600 "$@")\' - "$@"'})
    def test_shell_wrapper_with(self, line):
        script = self.dir / "wrapper"
        script.write_text(f"#!/bin/sh\n{line}\n")
        script.chmod(0o755)
        trace = self.trace([GUARDED], [script, puppets.program(), "fire 4"])
        self.assertEqual(trace.values(pid=int(trace.stdout.split()[1])), [0, 1, 2, 3])


class Statuses(PuppetBehaviour):
    backends = EVERY

    @each({"0": 0, "1": 1, "255": 255})
    def test_exit(self, status):
        trace = self.trace([GUARDED], [puppets.program(), "fire 2", f"exit {status}"], status)
        self.assertEqual(list(ends(trace).values()), [{"status": status}])
        kinds = [record["type"] for record in trace.records]
        self.assertEqual(kinds[-4:], ["hit", "hit", "exit", "summary"])

    @only(*USUAL)
    @each({"crash": ("crash", signal.SIGSEGV),
           **{number.name.lower(): (f"raise {number:d}", number)
              for number in (signal.SIGTRAP, signal.SIGKILL, signal.SIGINT, signal.SIGPIPE)}})
    def test_death_by(self, death):
        command, number = death
        trace = self.trace([GUARDED], [puppets.program(), "fire 2", command], 128 + number)
        self.assertEqual(trace.values(), [0, 1])
        self.assertEqual(list(ends(trace).values()), [{"signal": number}])

    def test_a_parent_sees_its_childs_signal(self):
        puppet = self.launch_puppet([GUARDED])
        child = puppet.become("fork")
        os.kill(child, signal.SIGTERM)
        puppet.expect(f"killed {signal.SIGTERM:d}")
        assert_child_ended(self, self.finish(puppet.process), child, {"signal": signal.SIGTERM})
