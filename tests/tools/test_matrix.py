"""A program's calls are seen exactly, whatever compilers and linkers make of its functions."""

import collections
import re

import harness
import matrix
from behaviour import each, only, x86_64_only
from calls import CallBehaviour, both, journal, lossless
from rust import build_rust

NAP_NS = 1_000_000

EXPORTED = """leaf rare versioned with_cold cold_without_frame cases cases_without_frame interpreter
    spin recursive alike_one alike_two alike_three catcher nap tail_direct tail_if_odd""".split()
STATIC = "namesake promoted constant by_reference specialised".split()
LEAVING = ["tail_by_pointer", "tail_to_library"]  # which a kernel backend cannot follow
TWINS = [f"twin_{word}" for word in "near far static private global public".split()]


def some(*names):
    return {name: matrix.RECIPES[name] for name in names if name in matrix.RECIPES}


IN_PIECES = some("gcc_profile", "clang_split", "clang_blocks_shuffled", "bolt", "gcc_veneers")
WITH_THUNKS = some("gcc_thunks", "gcc_inline_thunks", "clang_retpoline", "clang_outliner")


def notes(trace, word):
    return sorted(set(re.findall(rf"note: .*?: (.*{word}.*)", trace.stderr)))


class Journalled(CallBehaviour):
    backends = ("jump",)

    def run_traced(self, program, words):
        """The trace, and the steps of the program, which must be those of a run without it."""
        trace = self.trace([*lossless(self.backend), *words], [program])
        steps = journal(trace.stdout)
        self.assertEqual([step[1:] for step in steps],
                         [step[1:] for step in journal(self.call([program]).stdout)])
        return trace, steps

    def assert_counts(self, trace, steps):
        surplus = collections.Counter(hit["probe"] for hit in trace.hits)
        surplus.subtract(f"{step.kind}:{step.function}" for step in steps)
        self.assertFalse({probe: count for probe, count in surplus.items() if count})

    def check(self, program, functions):
        trace, steps = self.run_traced(
            program, [probe for name in functions for probe in both(f"{program}:{name}")])
        steps = [step for step in steps if step.function in functions]
        self.assertEqual(trace.sites["refused"], 0, trace.stderr)
        self.assert_counts(trace, steps)
        self.assert_calls(trace, steps)
        for hit in trace.select(probe="uretprobe:tail_direct"):
            self.assertGreater(hit["duration"], NAP_NS / 2)
        return trace

    def check_folded(self, program, names):
        """A name's hits are the calls of all that nm has at its address, and a note names them."""
        places = collections.defaultdict(set)
        for address, name in re.findall(r"^(\w+) [tT] (twin_\w+)(?:\(long\))?$",
                                        matrix.run("nm", "-C", program), re.MULTILINE):
            places[address].add(name)
        trace, steps = self.run_traced(
            program, ["-v", *(probe for name in names for probe in both(f"{program}:{name}"))])
        for group in places.values():
            calls = [step for step in steps if step.function in group and step.value is not None]
            for name in group:
                self.assertEqual(trace.values("n", probe=f"uprobe:{name}"),
                                 [call.argument for call in calls])
                self.assertEqual(trace.values("n", probe=f"uretprobe:{name}"),
                                 [call.value for call in calls])
        folded = sorted(sorted(group) for group in places.values() if len(group) > 1)
        self.assertEqual([re.findall(r"twin_\w+", note) for note in notes(trace, "share one body")],
                         folded)
        return folded


class Matrix(Journalled):
    @each(matrix.RECIPES)
    def test_calls(self, recipe):
        for program in matrix.build(recipe):
            with self.subTest(program.name):
                self.check(program, EXPORTED + STATIC + LEAVING)

    @only("ptrace", "tracefs")
    @each(some("gcc_inline_thunks", "clang_blocks_shuffled", "clang_outliner"))
    def test_calls_without_jumps(self, recipe):
        self.check(matrix.build(recipe)[0], ["cases", "cases_without_frame", "alike_one"])

    @each(IN_PIECES | WITH_THUNKS)
    def test_with_only_exported_names(self, recipe):
        if recipe.bolt:
            recipe = recipe._replace(bolt=f"{recipe.bolt} -use-gnu-stack")  # or objcopy breaks it
        program = harness.readable(matrix.build(recipe)[1])
        matrix.run("objcopy", "--strip-all", program)
        self.check(program, EXPORTED + LEAVING)

    @each(WITH_THUNKS | some("clang_cfi", "clang_kcfi", "clang_blocks"))
    def test_a_wildcard_takes_no_thunk_and_no_piece(self, recipe):
        program = matrix.build(recipe)[1]
        trace, steps = self.run_traced(program, both(f"{program}:*"))
        names = {hit["probe"].partition(":")[2] for hit in trace.hits}
        self.assertFalse([name for name in names if re.search(r"thunk|retpol|OUTLINED|\.", name)])
        trace.hits = [hit for hit in trace.hits if hit["probe"].partition(":")[2] in EXPORTED]
        self.assert_counts(trace, [step for step in steps if step.function in EXPORTED])

    @each(IN_PIECES | WITH_THUNKS)
    def test_jumps_at_every_instruction_count_as_breakpoints_do(self, recipe):
        program = matrix.build(recipe)[1]
        probes = [f"uprobe:{program}:{name}+*" for name in ("cases", "interpreter", "catcher")]
        jumps, _ = self.run_traced(program, probes)
        self.backend = "ptrace"
        breakpoints, _ = self.run_traced(program, probes)
        self.assertGreater(len(jumps.hits), 300)
        self.assert_same([hit["probe"] for hit in jumps.hits],
                         [hit["probe"] for hit in breakpoints.hits])

    @x86_64_only
    @only("jump", "ptrace")
    def test_a_library_whose_last_segment_is_code(self):
        """BOLT adds one, whose pages seem to be in place before the loader has mapped it."""
        recipe = matrix.RECIPES["bolt"]
        flags = f"{recipe.flags} -shared -fPIC -fno-semantic-interposition"
        library = matrix.build(recipe._replace(flags=flags))[1]
        program = library.with_name("user")
        matrix.run("gcc", "-o", program, library)
        trace, steps = self.run_traced(program, both(f"{library}:cases"))
        self.assert_calls(trace, [step for step in steps if step.function == "cases"])

    @x86_64_only
    def test_xray_takes_the_returns_with_a_note(self):
        program = matrix.build(matrix.RECIPES["clang_xray"])[0]
        trace = self.trace(both(f"{program}:cases"), [program],
                           env={"XRAY_OPTIONS": "patch_premain=true"})
        self.assert_counts(trace, [step for step in journal(trace.stdout)
                                   if step[1:3] == ("uprobe", "cases")])
        self.assertRegex(trace.stderr, "note: uretprobe:cases: .*XRay overwrites")

    @x86_64_only
    def test_no_jump_covers_a_label_that_a_thunk_computes(self):
        """Nothing but the sum shows that the instruction after the probed one is a target."""
        program = harness.build("x86_64/computed_thunk.S")
        trace = self.trace([f"uprobe:{program}:through_thunk+32",
                            f"uprobe:{program}:with_thunk+32"], [program])
        self.assertEqual(len(trace.hits), 2)


class Folding(Journalled):
    @each(some("gcc", "gcc_lto", "gcc_gold_icf", "gcc_mold_icf", "clang_cxx_lld_icf", "bolt"))
    def test_a_note_names_those_that_share_the_count(self, recipe):
        for program in matrix.build(recipe):
            self.assertTrue(self.check_folded(program, TWINS))

    def test_a_function_that_is_left_as_a_stub(self):
        program = matrix.build(matrix.RECIPES["clang_merged"])[0]
        trace, steps = self.run_traced(program, [f"uprobe:{program}:twin_global(n=arg0)",
                                                 f"uprobe:{program}:twin_public(n=arg0)"])
        self.assertEqual(trace.values("n", probe="uprobe:twin_global"),
                         [step.argument for step in steps if step.kind == "uprobe"
                          and step.function in ("twin_global", "twin_public")])
        self.assertRegex(trace.stderr, "twin_global: twin_global and twin_public share one body")
        self.assertRegex(trace.stderr, "twin_public: it was folded into twin_global")

    def test_aliases_are_one_function(self):
        probes = [f"uprobe:libc:{name}()" for name in "malloc free puts open write fork".split()]
        trace, _ = self.run_traced(matrix.build(matrix.RECIPES["gcc"])[0], ["-v", *probes])
        self.assertTrue(trace.select(probe="uprobe:malloc"))
        self.assertEqual(notes(trace, "share one body"), [])


class Coroutines(Journalled):
    @each(["gcc", "clang"])
    def test_a_resumption_is_no_call(self, cc):
        program = harness.build("matrix/resumed.cc", cc=matrix.program_for(cc),
                                flags=["-std=c++20", "-g", "-lstdc++"])
        trace = self.trace([f"uprobe:{program}:count_to(n=arg0)",
                            f"uretprobe:{program}:count_to()"], [program])
        self.assertEqual(trace.stdout, "2 calls, 7 resumptions\n")
        self.assertEqual([(hit["probe"], *hit["args"].values()) for hit in trace.hits],
                         [("uprobe:count_to", 2), ("uretprobe:count_to",),
                          ("uprobe:count_to", 3), ("uretprobe:count_to",)])


class Rust(Journalled):
    @each({"units": "-Ccodegen-units=16 -Clto=thin -Csymbol-mangling-version=v0", "whole": ""})
    def test_calls(self, flags):
        program = build_rust("merged.rs", "-g", *flags.split())
        bare = program.with_name("bare")
        matrix.run("objcopy", "--strip-debug", program, bare)
        for copy in program, bare:
            self.check(copy, ["merged::far::private", "merged::generic", "merged::cases"])
            self.assertTrue(self.check_folded(copy, ["twin_one", "twin_two"]))


class Go(Journalled):
    def trace_go(self, probes, *flags):
        program = harness.build_go("matrix/wrapped.go", *flags)
        return self.run_traced(program, [probe.format(program) for probe in probes])

    @each({"dwarf": [], "symbols": ["-ldflags=-w"], "stripped": ["-ldflags=-s -w"]})
    def test_a_call_through_a_wrapper_counts_once(self, flags):
        names = ["main.double", "main.(*box).weigh", "main.scale.weigh", "main.cold", "main.warm"]
        trace, steps = self.trace_go([probe for name in names for probe in (
            f"uprobe:{{}}:{name}()", f"uretprobe:{{}}:{name}(n=i64(retval))")], *flags)
        steps = [step for step in steps if step.function in names]
        self.assertEqual([(hit["probe"], hit["args"].get("n")) for hit in trace.hits],
                         [(f"{step.kind}:{step.function}", step.value) for step in steps])
        self.assertTrue(all("duration" in hit for hit in trace.hits if hit["args"]))

    def test_a_generic_as_the_runtime_spells_it(self):
        trace, steps = self.trace_go(["uprobe:{}:main.double[...]()"])
        self.assertEqual(len(trace.hits), sum(step[1:3] == ("uprobe", "main.double")
                                              for step in steps))

    @each({"dwarf": [], "stripped": ["-ldflags=-s -w"]})
    def test_a_generic_that_is_inlined_into_its_wrapper(self, flags):
        trace, steps = self.trace_go(["uprobe:{}:main.triple()"], *flags)
        self.assertEqual(len(trace.hits), sum(step[1:3] == ("uprobe", "main.triple")
                                              for step in steps))

    def test_assembly_and_what_it_calls(self):
        """The program adds three times, and the runtime starts once."""
        trace, _ = self.trace_go(["uprobe:{}:math/big.addVV()", "uprobe:{}:runtime.schedinit()"])
        self.assertEqual(collections.Counter(hit["probe"] for hit in trace.hits),
                         {"uprobe:math/big.addVV": 3, "uprobe:runtime.schedinit": 1})
