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

    def test_each_of_many_qualified_names_finds_its_function(self):
        """After the first few, the symbols are searched by their pairs of letters."""
        names = [f"{scope}::{verb}{number}" for scope in ("shop", "x") for verb in ("buy", "q_")
                 for number in (1, 10, 11)]
        source = self.dir / "names.cc"
        source.write_text("".join(
            f"namespace {scope} {{ void {name}(int n) {{ asm volatile(\"\" :: \"r\"(n)); }} }}\n"
            for scope, name in (name.split("::") for name in names))
            + "int main() {" + "".join(f"{name}({i});" for i, name in enumerate(names)) + "}\n")
        trace = self.trace([f"uprobe:{name}(arg0)" for name in names],
                           [harness.build(source, flags=["-O0"])])
        self.assertEqual([(hit["probe"], hit["args"]["arg0"]) for hit in trace.hits],
                         [(f"uprobe:{name}", i) for i, name in enumerate(names)])
