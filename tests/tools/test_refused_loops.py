"""An entry is refused along with a branch back to it, which would otherwise count as a call."""

import os

import disassembly
import harness
from behaviour import EVERY, KERNEL, OWN_FAILURE, Behaviour, each, only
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

    @each(list(CAUSES))
    def test_a_probe_with_no_other_site_fails(self, name):
        run = self.call(self.sdt_trace(f"uprobe:{self.program}:{name}", "--", self.program, 2),
                        status=OWN_FAILURE)
        self.assertIn(f"no site of uprobe:{name} can be armed", run.stderr)
