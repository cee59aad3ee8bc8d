"""No hit is stamped or delivered before one that caused it in another thread or process."""

import collections
import signal

import harness
from behaviour import EVERY, MONITORED, Behaviour, each, only
from test_auto import Auto, backends


def handoff():
    """A file of the test's own, so that the perf backend reaches no other process."""
    return harness.readable(harness.build("handoff.c", flags=["-pthread"]))


class Turns:
    def waiting(self, program, *words):
        target = self.start([program, *words])
        target.out.expect("ready\n")
        return target

    def peers(self, turns):
        (self.dir / "turn").write_bytes(bytes(8))
        shared, program = harness.give(self.dir / "turn"), handoff()
        return [self.waiting(program, "peer", turns, shared, first) for first in (0, 1)]

    def run_all(self, *targets):
        for target in targets:
            target.send("")
        for target in targets:
            target.out.expect("done\n")

    def assert_in_order(self, trace, turns):
        numbers, times = trace.values(), [hit["time"] for hit in trace.hits]
        self.assertEqual(len(numbers), turns)
        self.assertEqual([at for at, number in enumerate(numbers) if number != at][:10], [])
        self.assertTrue(times == sorted(times), "time went backwards")
        # Times that were only made to agree with the order would be equal in long runs.
        self.assertGreater(len(set(times)), 0.99 * turns)


class Order(Turns, Behaviour):
    def turns(self):
        return harness.scaled({"jump": 100_000, "ptrace": 4_000}.get(self.backend, 20_000))

    def words(self):
        return [*["--lossless"] * (self.backend in MONITORED), "test:turn"]

    @each(["threads", "processes"])
    def test_turns_of(self, takers):
        trace = self.trace(self.words(), [handoff(), takers, self.turns()])
        self.assert_native(trace)
        self.assert_in_order(trace, self.turns())

    @only(*EVERY)
    def test_turns_of_unrelated_processes(self):
        turns = self.turns() // (10 if self.backend == "perf" else 1)  # they share one processor
        pair = self.peers(turns)
        tracer = self.attach(self.words(), *(peer.pid for peer in pair))
        self.run_all(*pair)
        self.assert_in_order(self.finish(tracer), turns)

    def test_children_that_came_and_went_while_nobody_read(self):
        """There is more news of them than the monitor's socket holds."""
        turns = harness.scaled(600)
        target = self.waiting(handoff(), "short-lived", turns)
        tracer = self.attach(["test:turn"], target.pid)
        tracer.kill(signal.SIGSTOP)
        tracer.wait_for_stop()
        self.run_all(target)
        tracer.kill(signal.SIGCONT)
        trace = self.finish(tracer)
        self.assert_in_order(trace, turns)
        lives = collections.defaultdict(list)
        for record in trace.records[:-1]:
            lives[record.get("child", record["pid"])].append(record["type"])
        del lives[target.pid]
        self.assert_same(list(lives.values()), [["fork", "hit", "exit"]] * (turns // 2))


class TwoBackends(Turns, Auto):
    @staticmethod
    def turns():
        return harness.scaled(80_000)

    def check(self, is_read_meanwhile):
        pair = self.peers(self.turns())
        self.debug(pair[1].pid)
        tracer = self.attach(["test:turn"], *(peer.pid for peer in pair))
        if not is_read_meanwhile:
            tracer.kill(signal.SIGSTOP)
            tracer.wait_for_stop()
        self.run_all(*pair)
        tracer.kill(signal.SIGCONT)
        trace = self.detach(tracer)
        self.assertEqual((trace.sites["jump"] + trace.sites["uprobe"], list(backends(trace))),
                         (1, [pair[1].pid]))
        self.assert_in_order(trace, self.turns())

    def test_while_the_reader_keeps_up(self):
        self.check(is_read_meanwhile=True)

    def test_with_more_than_one_round_takes_from_the_kernel(self):
        self.check(is_read_meanwhile=False)
