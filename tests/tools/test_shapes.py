"""Entries and returns of hand-written functions: tail calls, loops, switches and short ones."""

import fnmatch

import harness
import machine
from behaviour import EVERY, each, only
from calls import CallBehaviour, Step, both
from machine import pick

BUILDS = {"symbols": ["-rdynamic"], "stripped": ["-rdynamic", "-s"],
          **pick(x86_64={}, aarch64={"guarded": ["-rdynamic", *machine.BTI_GUARDED]})}

LANDING = pick(x86_64=0xFA1E0FF3, aarch64=0xD503245F)  # endbr64, bti c

SHORT = pick(x86_64=["of_four", "of_three", "overlapping", "adjacent", "follower"],
             aarch64=["of_one", "of_two", "adjacent", "with_pool"])


def shapes(flags):
    return harness.build("assembly/shapes.c", machine.own("shapes.S"), flags=flags)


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


class Shapes(CallBehaviour):
    def check(self, pattern, chains, flags=BUILDS["symbols"], followed=True):
        program = shapes(flags)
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
        self.assert_calls(trace, steps, stopped=pattern == "away_*")
        self.assertEqual(trace.sites["refused"], 0, trace.stderr)
        return trace

    @each(BUILDS)
    def test_tail_calls_all_probed(self, flags):
        self.check("tail_*", TAIL_CHAINS, flags)

    @only(*EVERY)
    def test_a_conditional_tail_call(self):
        self.check("tail_if_odd", TAIL_CHAINS)

    @only("jump")
    def test_a_conditional_tail_call_needs_no_breakpoint(self):
        program = shapes(BUILDS["symbols"])
        trace = self.trace(["-v", f"uretprobe:{program}:tail_if_odd"], [program])
        self.assertIn("auxiliary, jump", trace.stderr)
        self.assertNotIn("breakpoint", trace.stderr)

    @each(["direct", "chained", "falling", "ping", "leaf"])
    def test_tail_calls_with_one_probed(self, name):
        """The chains that pass by the probed function go through its sites all the same."""
        self.check(f"tail_{name}", TAIL_CHAINS)

    @each({"register": [("away_by_register", 1)], "memory": [("away_by_memory", 2)],
           "plt": [("away_by_plt", 3)],
           "second_tail_call": [("away_by_tail_call", 4), ("away_by_register", 4)]})
    def test_a_tail_call_through_a(self, chain):
        trace = self.check("away_*", [chain, [("tail_leaf", 9)]], followed=not self.in_kernel)
        for hit in trace.select(index=1) if self.in_kernel else ():
            self.assertIs(hit["tail_call"], True)
            self.assertIn("tail call", hit["errors"]["n"])

    @each(["own_loop", "own_loop_with_landing"])
    def test_a_jump_to_the_start_is_no_call_of(self, function):
        self.check(function, alone(function, 1, 8, 11, 14))

    @only(*EVERY)
    def test_a_jump_to_the_start_with_no_probe_on_returns(self):
        program = shapes(BUILDS["symbols"])
        trace = self.trace([f"uprobe:{program}:own_loop*(arg0)"],
                           [program, "own_loop", 8, "own_loop", 7, "own_loop_with_landing", 12])
        if (harness.MACHINE, self.backend) == ("aarch64", "perf"):  # which has no flags
            self.assertRegex(trace.stderr, "uprobe:own_loop at .*refused: a branch back to it")
            self.assertEqual(trace.values(), [12])
        else:
            self.assertEqual(trace.values(), [8, 7, 12])

    @each(BUILDS)
    def test_a_switch_without_a_frame_is_no_return(self, flags):
        self.check("own_switch", alone("own_switch", 0, 1, 2, 3), flags)

    @only(*EVERY)
    def test_a_landing_instruction_stays(self):
        trace = self.check("own_landing", alone("own_landing", 1))
        self.assertEqual(trace.values("n", index=1), [LANDING])
        self.assert_native(trace)

    @each(SHORT)
    def test_a_short_function(self, name):
        self.assert_native(self.check(f"short_{name}", alone(f"short_{name}", 6, 7)))

    def test_short_functions_side_by_side(self):
        self.assert_native(self.check(
            "short_*", [chain for name in SHORT for chain in alone(f"short_{name}", 6, 7)]))
