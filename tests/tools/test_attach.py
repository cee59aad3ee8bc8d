"""Attaching to a running process, and leaving it as it was."""

import signal

import harness
import procfs
import puppet as puppets
from behaviour import BACKENDS, EVERY, KERNEL, MONITORED, USUAL, Behaviour, each, obstacle, only
from puppet import GUARDED, PuppetBehaviour


def footprint(pid):
    """All mappings but those that the program itself may grow."""
    return [(m.end - m.start, m.permissions, m.path) for m in procfs.mappings(pid)
            if m.path not in ("[heap]", "[stack]")]


class Attach(PuppetBehaviour):
    backends = EVERY

    @each({"sigint": signal.SIGINT, "sigterm": signal.SIGTERM})
    def test_exactly_the_hits_until(self, how):
        puppet = self.puppet()
        descriptors = procfs.descriptors(puppet.pid)
        puppet.fire(10)
        tracer = self.attach([GUARDED, "test:tick"], puppet.pid)
        self.assertEqual(puppet.semaphore(), 1)
        self.assertNotEqual(procfs.patches(puppet.pid), [], "the check for patches is blind")
        fired = puppet.fire(100)
        trace = self.detach(tracer, how)
        self.assertEqual(trace.values(probe=GUARDED, pid=puppet.pid, tid=puppet.tid), fired)
        self.assertEqual(trace.rows(probe="test:tick"), [(number, -number) for number in fired])
        self.assert_native(trace, 2)
        self.assert_clean(puppet)
        self.assertEqual(procfs.descriptors(puppet.pid), descriptors)
        self.assert_ends_well(puppet)

    def test_duration(self):
        puppet = self.puppet()
        puppet.hire("pace")
        tracer = self.attach(["-d", "0.1", "test:work", GUARDED], puppet.pid)
        rounds = self.finish(tracer).values()
        self.assert_same(rounds, sorted(set(rounds)))
        self.assert_clean(puppet)

    def test_max_events(self):
        puppet = self.puppet()
        tracer = self.attach(["-n", "7", GUARDED], puppet.pid)
        fired = puppet.fire(50)
        self.assertEqual(self.finish(tracer).values(), fired[:7])
        self.assert_clean(puppet)

    @each({"max_events": ["-n", "3"], "duration": ["-d", "0.05"]})
    def test_a_command_runs_on_after(self, limit):
        puppet = self.launch_puppet([*limit, GUARDED])
        fired = puppet.fire(10)
        harness.wait_until(lambda: not procfs.leftovers(puppet.pid), "the detach")
        self.assert_clean(puppet)
        puppet.tell("exit 9")
        numbers = self.finish(puppet.process, 9).values()
        self.assertEqual(numbers, fired[:3 if "-n" in limit else len(numbers)])

    def test_sigterm_is_passed_on_to_a_command(self):
        puppet = self.launch_puppet([GUARDED])
        fired = puppet.fire(3)
        puppet.process.kill(signal.SIGTERM)
        puppet.process.wait()
        self.assertEqual(self.finish(puppet.process, 128 + signal.SIGTERM).values(), fired)

    def test_the_target_ends_first(self):
        puppet = self.puppet()
        tracer = self.attach([GUARDED], puppet.pid)
        fired = puppet.fire(3)
        puppet.tell("exit 5")
        self.assertEqual(puppet.process.wait(), 5, "its parent still gets the status")
        trace = self.finish(tracer)
        self.assertEqual(trace.values(), fired)
        self.assertEqual([(end["pid"], end["status"]) for end in trace.of("exit")],
                         [(puppet.pid, 5)])

    @only(*USUAL)
    def test_several_processes(self):
        first, second, third, bystander = (self.puppet() for _ in range(4))
        tracer = self.attach([GUARDED], first.pid, second.pid, third.pid, first.pid)
        fired = {first.pid: first.fire(1), second.pid: second.fire(2)}
        self.assert_ends_well(second)
        fired[third.pid] = third.fire(3)
        self.assertEqual(first.semaphore(), 1)
        self.assert_clean(bystander)
        trace = self.detach(tracer)
        self.assertEqual({pid: trace.values(pid=pid) for pid in fired}, fired)
        self.assertEqual(len(trace.hits), 6)
        self.assert_clean(first)
        self.assert_clean(third)

    @only(*USUAL)
    @each(["fork", "vfork", "clone-vm", "spawn"])
    def test_existing_child_by(self, kind):
        """Two of these share the parent's memory, whose semaphore must go up only once."""
        puppet = self.puppet()
        parent = puppet.pid
        child = puppet.become(kind)
        tracer = self.attach([GUARDED], parent)
        self.assertEqual(puppet.semaphore(), 1)
        fired = puppet.fire(4)
        self.assertEqual(self.detach(tracer).values(pid=child), fired)
        self.assert_clean(puppet)
        puppet.ask("exit 3", "exited 3")
        self.assert_clean(puppet, parent)

    @only(*USUAL)
    def test_existing_child_is_not_followed_if_unwanted(self):
        puppet = self.puppet()
        parent = puppet.pid
        puppet.become("fork")
        tracer = self.attach(["--no-follow", GUARDED], parent)
        self.assert_clean(puppet)
        self.assertEqual(self.detach(tracer).hits, [])

    @only(*MONITORED)
    def test_repeated_attaches_do_not_pile_up(self):
        puppet = self.puppet()
        puppet.load(puppets.plugin())
        puppet.become("thread")
        before = footprint(puppet.pid)
        footprints = []
        for _ in range(12):
            tracer = self.attach([GUARDED, "test:plugin(str(arg0))"], puppet.pid)
            fired = puppet.fire(2)
            self.assertEqual(self.detach(tracer).values(probe=GUARDED), fired)
            footprints.append(footprint(puppet.pid))
        self.assertEqual(footprints[-1], footprints[0])
        self.assertEqual([row for row in footprints[-1] if "sdtrace-arena" not in row[2]], before)
        self.assert_clean(puppet)

    @only(*USUAL)
    def test_a_later_attach_with_other_probes(self):
        puppet = self.puppet()
        for probe, row in [("test:tick(arg1)", lambda n: (-n,)), (GUARDED, lambda n: (n,)),
                           ("test:tick(arg0, *arg0)", lambda n: (n, None))]:
            tracer = self.attach([probe], puppet.pid)
            fired = puppet.fire(3)
            self.assertEqual(self.detach(tracer).rows(), list(map(row, fired)))
        self.assert_clean(puppet)

    @only(*USUAL)
    def test_each_backend_may_follow_each_other(self):
        puppet = self.puppet()
        puppet.hire("spin")
        usable = [name for name in BACKENDS if name not in KERNEL or not obstacle(name)]
        for self.backend in [self.backend, *usable, self.backend]:
            tracer = self.attach([GUARDED, "--count", "test:work()"], puppet.pid)
            puppet.fire(3)
            counts = self.detach(tracer, may_lose=True).of("count")
            self.assertEqual(sum(row["count"] for row in counts if row["probe"] == GUARDED), 3)
            self.assert_clean(puppet)

    @only(*USUAL)
    def test_parent_and_child_under_two_tracers(self):
        """Both have the arena of an earlier attach, and neither tracer may touch the other's."""
        puppet = self.puppet()
        parent = puppet.pid
        self.detach(self.attach([GUARDED], parent))
        puppet.hire("pace")
        child = puppet.become("fork")
        of_parent = self.attach(["--no-follow", "test:work"], parent)
        of_child = self.attach(["test:tick(arg1)"], child)
        fired = puppet.fire(3)
        self.assertEqual(self.detach(of_child).rows(), [(-number,) for number in fired])
        puppet.ask("exit 0", "exited 0")
        last = int(puppet.ask("progress 3"))
        rounds = self.detach(of_parent).values(pid=parent)
        self.assert_same(rounds, range(rounds[0], max(last, rounds[-1] + 1)))
        self.assert_clean(puppet, parent)


class Semaphores(PuppetBehaviour):
    backends = EVERY

    def test_another_tracers_count_is_kept(self):
        puppet = self.puppet()
        puppet.semaphore(+0x1FF)
        tracer = self.attach([GUARDED], puppet.pid)
        self.assertEqual(puppet.semaphore(), 0x200)
        puppet.semaphore(+2)
        self.detach(tracer)
        self.assertEqual(puppet.semaphore(), 0x201)

    @only(*MONITORED)
    def test_never_below_zero(self):
        puppet = self.puppet()
        tracer = self.attach([GUARDED], puppet.pid)
        self.assertEqual(puppet.semaphore(-1), 0)
        self.detach(tracer)
        self.assert_clean(puppet)

    @only(*MONITORED)
    def test_raised_once_however_many_probes_share_it(self):
        puppet = self.puppet()
        tracer = self.attach([GUARDED, GUARDED, "test:twin", "--raise", GUARDED], puppet.pid)
        self.assertEqual(puppet.semaphore(), 1)
        fired = puppet.fire(2)
        trace = self.detach(tracer)
        self.assertEqual([trace.values(index=index) for index in range(3)], [fired] * 3)
        self.assert_clean(puppet)

    def test_raise_alone(self):
        puppet = self.puppet()
        tracer = self.attach(["--raise", GUARDED, "test:tick()"], puppet.pid)
        self.assertEqual(puppet.semaphore(), 1)
        puppet.fire(2)
        self.assertEqual([hit["probe"] for hit in self.detach(tracer).hits], ["test:tick"] * 2)
        self.assert_clean(puppet)


class Stopped(PuppetBehaviour):
    def stop(self, puppet):
        puppet.process.kill(signal.SIGSTOP)
        for tid in procfs.threads(puppet.pid):
            procfs.wait_for_state(tid, "Tt")

    def assert_stays_stopped(self, puppet):
        """A command that was sent during the stop is obeyed only after SIGCONT."""
        answers = puppet.process.stdout
        for tid in procfs.threads(puppet.pid):
            procfs.wait_for_state(tid, "T")
        self.assertEqual(procfs.leftovers(puppet.pid), [])
        self.assertEqual(puppet.process.stdout, answers)
        puppet.process.kill(signal.SIGCONT)

    def test_stopped_throughout(self):
        puppet = self.puppet()
        puppet.hire("spin")
        self.stop(puppet)
        puppet.tell("fire 3")
        self.assertEqual(self.detach(self.attach([GUARDED, "test:work"], puppet.pid)).hits, [])
        self.assert_stays_stopped(puppet)
        puppet.expect("3")
        self.assert_clean(puppet)

    def test_continued_while_traced(self):
        puppet = self.puppet()
        puppet.become("thread")
        self.stop(puppet)
        puppet.tell("fire 3")
        tracer = self.attach([GUARDED], puppet.pid)
        puppet.process.kill(signal.SIGCONT)
        puppet.expect("3")
        self.assertEqual(self.detach(tracer).values(), [0, 1, 2])
        self.assert_clean(puppet)

    def test_stopped_while_traced(self):
        puppet = self.puppet()
        puppet.hire("pace")
        tracer = self.attach(["test:work"], puppet.pid)
        puppet.process.kill(signal.SIGSTOP)
        puppet.process.wait_for_stop()
        self.detach(tracer)
        self.assert_stays_stopped(puppet)
        puppet.ask("progress 5")
        self.assert_clean(puppet)


class Hasty(Behaviour):
    """The target is in the middle of something. It does not always get there in time."""

    def attached(self, scenario):
        target = self.start([harness.build("hasty.c", flags=["-pthread"]), scenario])
        target.out.expect("ready\n")
        return target, self.attach(["test:step"], target.pid)

    def fire(self, target, tracer):
        target.send("go")
        self.assertEqual(target.wait(), 0, target.stderr)
        return self.finish(tracer)

    @only("ptrace", "jump")
    @each(["first", "last"])
    def test_an_exec_while_the_threads_are_seized_by_the(self, which):
        target, tracer = self.attached(f"exec-by-{which}-thread")
        target.out.expect("again\n")
        trace = self.fire(target, tracer)
        self.assertEqual(trace.values(pid=target.pid), [0, 1, 2])
        self.assertEqual([end["status"] for end in trace.of("exit")], [0])

    @only("tracefs")
    def test_a_fork_while_the_events_are_opened(self):
        target, tracer = self.attached("forking")
        child = int(target.out.expect(r"child (\d+)\n")[1])
        self.assertEqual(self.fire(target, tracer).values(pid=child), [0, 1, 2])
