"""An entry is refused along with a branch back to it, which would otherwise count as a call."""

import os

import disassembly
import harness
from behaviour import EVERY, KERNEL, MONITORED, OWN_FAILURE, Behaviour, each, only
from test_kernel import foreign_uprobe

ROUNDS = [3, 1, 5]
FUNCTIONS = ["loop_none", "loop_plain", "loop_sequenced", "loop_inspected"]

# The resolver refuses the first branch, and only arming finds out about the second.
CAUSES = {"loop_sequenced": "restartable sequence", "loop_inspected": "as data"}


class RefusedLoops(Behaviour):
    backends = EVERY

    def setUp(self):
        super().setUp()
        self.program = harness.readable(harness.build("refused_loops.c", flags=["-fPIE", "-pie"]))

    def check(self, causes):
        trace = self.trace(["-v", f"uprobe:{self.program}:loop_*(arg0)"], [self.program, *ROUNDS])
        self.assertEqual(trace.stdout, f"{len(ROUNDS)}\n")
        self.assertEqual({name: trace.values(probe=f"uprobe:{name}") for name in FUNCTIONS},
                         {name: [] if name in causes else ROUNDS for name in FUNCTIONS})
        for name, cause in causes.items():
            self.assertRegex(trace.refusals[self.address_of(name)],
                             f"^a branch back to it .*{cause}")
        self.assertIs(trace.summary["lost_exact"], False)

    def address_of(self, name):
        return disassembly.symbols(self.program)[name][0]

    def test_other_functions_keep_their_hits(self):
        self.check(CAUSES)

    @only(*KERNEL)
    def test_a_branch_that_the_kernel_rejects(self):
        branch = self.address_of("loop_plain_branch")
        with foreign_uprobe(self.program, branch, os.getpid(), semaphore=8):
            self.check({**CAUSES, "loop_plain": "ref_ctr_offset"})

    @only(*MONITORED)
    @each({"first": True, "last": False})
    def test_a_branch_that_one_process_has_rewritten_costs_no_other_its_hits(self, is_first):
        targets = [self.start([self.program, mode]) for mode in ("rewritten", "-")]
        for target in targets:
            target.out.expect("ready\n")
        pids = [target.pid for target in targets]
        tracer = self.attach(["uprobe:loop_plain(arg0)"], *(pids if is_first else reversed(pids)))
        for target in targets:
            for rounds in ROUNDS:
                target.send(str(rounds))
                self.assertEqual(target.out.line(), "done")
        trace = self.detach(tracer)
        self.assertEqual([hit["pid"] for hit in trace.hits], [pids[1]] * len(ROUNDS))
        self.assertEqual(trace.values(), ROUNDS)
        self.assertIs(trace.summary["lost_exact"], False)

    @only(*MONITORED)
    def test_each_new_process_has_the_same_refusals(self):
        trace = self.trace([f"uprobe:{self.program}:loop_*(arg0)"],
                           ["sh", "-c", '"$0" 3 && "$0" 1 5', self.program])
        self.assertEqual([trace.values(probe=f"uprobe:{name}") for name in FUNCTIONS],
                         [ROUNDS, ROUNDS, [], []])
        self.assertEqual(trace.of("warning"), [])

    @each(list(CAUSES))
    def test_a_probe_with_no_other_site_fails(self, name):
        run = self.call(self.sdt_trace(f"uprobe:{self.program}:{name}", "--", self.program, 2),
                        status=OWN_FAILURE)
        self.assertIn(f"no site of uprobe:{name} can be armed", run.stderr)
