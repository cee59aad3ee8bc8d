"""A program with enough functions that its sites travel in many batches, and are kept compactly."""

import harness
from behaviour import Behaviour

BENCH = harness.SOURCE / "tests" / "bench"
FUNCTIONS = 12_000


class Large(Behaviour):
    backends = ("jump",)

    def test_each_entry_and_return_has_its_own_name_and_value(self):
        program = harness.build(BENCH / "many.c", BENCH / "many.S",
                                flags=[f"-DFUNCTIONS={FUNCTIONS}"])
        trace = self.trace(["--lossless", "uprobe:many:one_*(arg0)", "uretprobe:many:one_*"],
                           [program, "once"])
        self.assertEqual(trace.stdout, f"called {FUNCTIONS}\n")
        self.assert_native(trace, 2 * FUNCTIONS)
        wanted = [(f"{kind}:one_{number}", number + added) for number in range(FUNCTIONS)
                  for kind, added in (("uprobe", 0), ("uretprobe", 1))]
        got = [(hit["probe"], *hit["args"].values()) for hit in trace.hits]
        self.assertEqual(len(got), len(wanted))
        self.assertIsNone(next(((a, b) for a, b in zip(got, wanted) if a != b), None))
