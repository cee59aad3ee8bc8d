"""The programs of examples/, as the build made them."""

import re
import signal

import harness


def example(name):
    path = harness.BUILD / "examples" / name
    return harness.readable(path) if harness.USER else path


def stacks(output):
    """(bytes, calls, the two innermost callers) of each stack that allocs printed."""
    found = re.findall(r"^(\d+) bytes in (\d+) calls\n\t(\S+) .*\n\t(\S+)", output, re.MULTILINE)
    return [(int(size), int(calls), *callers) for size, calls, *callers in found]


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


class Examples(harness.Case):
    def test_count(self):
        tick = harness.build(harness.SOURCE / "examples/tick.c", flags=[f"-I{harness.SOURCE}"])
        self.assertEqual(self.call([example("count"), "tick:guarded", tick, 700]).stdout,
                         "700 rounds, 700 described\n700 hits, 0 lost\n")
        self.assertIn("tick:plain", self.call([example("count"), "tick:plan", tick], 1).stderr)

    def test_allocs_in_a_command(self):
        done = self.call([example("allocs"), harness.build("allocator.c", flags=["-O0"])])
        self.assertEqual(stacks(done.stdout),
                         [(18000, 3, "large", "main"), (2400, 100, "small", "main")])
        self.assertIn("103 calls in all, 0 lost\n", done.stdout)

    def test_allocs_stops_at_a_signal_and_the_target_runs_on(self):
        target = self.start([harness.build("spender.c")])
        target.out.expect("ready\n")
        for number in (signal.SIGINT, signal.SIGTERM):
            profiler = self.start([example("allocs"), "-p", target.pid])
            profiler.err.expect("tracing")
            target.send(5000)  # more than one batch
            tally = tuple(map(int, target.out.line().split()))
            profiler.kill(number)
            self.assertEqual(profiler.wait(), 0, profiler.stderr)
            self.assertEqual(stacks(profiler.stdout), [(*tally, "spend", "main")])
        target.close_input()
        self.assertEqual(target.wait(), 0)

    def test_allocs_names_what_went_wrong(self):
        self.assertIn("no-such-command", self.call([example("allocs"), "no-such-command"], 1).stderr)

    def test_self(self):
        steps = [collatz_steps(n) for n in range(1, 1001)]
        *calls, last = self.call([example("self")]).stdout.splitlines()
        self.assertEqual([int(re.fullmatch(r"(\d+) steps took \d+ ns", line)[1]) for line in calls],
                         [count for count in steps if count > 170])
        self.assertEqual(last, f"{sum(steps)} steps in all, 0 hits lost")
