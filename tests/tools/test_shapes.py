"""Entries and returns of hand-written functions: tail calls, loops, switches and short ones."""

import fnmatch

import harness
from behaviour import EVERY, each, only, x86_64_only
from calls import CallBehaviour, Step, both

BUILDS = {"symbols": ["-rdynamic"], "stripped": ["-rdynamic", "-s"]}

ENDBR64 = int.from_bytes(bytes.fromhex("f30f1efa"), "little")


def alone(function, *arguments):
    return [[(function, n)] for n in arguments]


def mutual(first, second, n):
    return [((first, second)[step % 2], n - step) for step in range(n % 10 + 1)]


# A chain is one call from C: each function that it passes through by tail calls, with its argument.
TAIL_CHAINS = [
    [("tail_direct", 1), ("tail_leaf", 101)],
    [("tail_leaf", 2)],
    [("tail_chained", 3), ("tail_direct", 103), ("tail_leaf", 203)],
    [("tail_direct", 4), ("tail_leaf", 104)],
    [("tail_if_odd", 5), ("tail_leaf", 105)],
    [("tail_if_odd", 6)],
    [("tail_leaf", 7)],
    [("tail_falling", 8), ("tail_fallen", 108)],
    [("tail_fallen", 9)],
    mutual("tail_ping", "tail_pong", 15),
    mutual("tail_pong", "tail_ping", 24),
    mutual("tail_pong", "tail_ping", 30),
]


@x86_64_only
class Shapes(CallBehaviour):
    def check(self, pattern, chains, flags=BUILDS["symbols"], followed=True):
        program = harness.build("x86_64/shapes.c", "x86_64/shapes.S", flags=flags)
        command = [program, *(word for chain in chains for word in chain[0])]
        trace = self.trace(both(f"{program}:{pattern}"), command)
        results = [list(map(int, line.split())) for line in trace.stdout.splitlines()]
        self.assertEqual([str(value) for _, value in results],
                         self.call(command).stdout.split()[1::2])
        steps = []
        for chain, (tid, value) in zip(chains, results):
            probed = [call for call in chain if fnmatch.fnmatch(call[0], pattern)]
            steps += [Step(tid, "uprobe", *call, None) for call in probed]
            steps += [Step(tid, "uretprobe", *call, value if followed else None)
                      for call in reversed(probed)]
        self.assert_calls(trace, steps)
        self.assertEqual(trace.sites["refused"], 0, trace.stderr)
        return trace

    @each(BUILDS)
    def test_tail_calls_all_probed(self, flags):
        self.check("tail_*", TAIL_CHAINS, flags)

    @only(*EVERY)
    def test_a_conditional_tail_call(self):
        self.check("tail_if_odd", TAIL_CHAINS)

    @each(["direct", "chained", "falling", "ping", "leaf"])
    def test_tail_calls_with_one_probed(self, name):
        """The chains that pass by the probed function go through its sites all the same."""
        self.check(f"tail_{name}", TAIL_CHAINS)

    @each({"register": [("away_by_register", 1)], "memory": [("away_by_memory", 2)],
           "plt": [("away_by_plt", 3)],
           "second_tail_call": [("away_by_tail_call", 4), ("away_by_register", 4)]})
    def test_a_tail_call_is_not_followed_through_a(self, chain):
        trace = self.check("away_*", [chain, [("tail_leaf", 9)]], followed=False)
        for hit in trace.select(index=1):
            self.assertIs(hit["tail_call"], True)
            self.assertIn("tail call", hit["errors"]["n"])

    @each(["own_loop", "own_loop_with_endbr"])
    def test_a_jump_to_the_start_is_no_call_of(self, function):
        self.check(function, alone(function, 1, 8, 11, 14))

    @only(*EVERY)
    def test_a_jump_to_the_start_with_no_probe_on_returns(self):
        program = harness.build("x86_64/shapes.c", "x86_64/shapes.S", flags=BUILDS["symbols"])
        trace = self.trace([f"uprobe:{program}:own_loop*(arg0)"],
                           [program, "own_loop", 8, "own_loop", 7, "own_loop_with_endbr", 12])
        self.assertEqual(trace.values(), [8, 7, 12])

    @each(BUILDS)
    def test_a_switch_without_a_frame_is_no_return(self, flags):
        self.check("own_switch", alone("own_switch", 0, 1, 2, 3), flags)

    @only(*EVERY)
    def test_endbr64_stays(self):
        trace = self.check("own_endbr", alone("own_endbr", 1))
        self.assertEqual(trace.values("n", index=1), [ENDBR64])
        self.assert_native(trace)

    @each(["of_four", "of_three", "overlapping", "adjacent", "follower"])
    def test_a_short_function(self, name):
        self.assert_native(self.check(f"short_{name}", alone(f"short_{name}", 6, 7)))

    def test_short_functions_side_by_side(self):
        names = ["of_four", "of_three", "overlapping", "adjacent", "follower"]
        self.assert_native(self.check(
            "short_*", [chain for name in names for chain in alone(f"short_{name}", 6, 7)]))
