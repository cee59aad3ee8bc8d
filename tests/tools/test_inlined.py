"""A function that is named in full fires once for each call, wherever the compiler has put it."""

import collections
import json
import re

import harness
import machine
from behaviour import OWN_FAILURE, Behaviour, each, only
from calls import lossless, tree_lines
from listing import output
from rust import build_rust

Tally = collections.namedtuple("Tally", "calls sum")

BUILDS = {
    "gcc": ("gcc",), "gcc_O0": ("gcc", "-O0"), "gcc_Os": ("gcc", "-Os"),
    "gcc_lto": ("gcc", "-flto"), "gcc_split": ("gcc", "-gsplit-dwarf"),
    "gcc_dwarf4": ("gcc", "-gdwarf-4"), "clang": ("clang",), "clang_O0": ("clang", "-O0"),
}

# These have a loop at their start, or are unrolled or vectorised, so they may have a note.
DOUBTFUL = {"spinning", "in_loop", "unrolled", "searching", "recursive", "both",
            *machine.pick(x86_64=[], aarch64=["choosing", "twice"])}

# For aarch64 compilers move code far across the starts of calls, and lose parameters on the way.
MOVES_CODE = harness.MACHINE == "aarch64"

# Each of these calls opaque(), and the order of those calls is fixed by the language.
NESTED = ["only", "threaded", "outer", "inner", "choosing", "last", "twice", "split"]


def tally_program(cc="gcc", *flags):
    in_order = ["-fno-schedule-insns"] if MOVES_CODE and cc == "gcc" else []
    return harness.build("inlined/tally.c", cc=cc, flags=["-g", *in_order, *flags])


def tallies(text):
    return {name: Tally(int(calls), int(total))
            for name, calls, total in re.findall(r"^(\S+) (\d+) (\d+)$", text, re.MULTILINE)}


def both_ends(path, names, fields=""):
    return [f'{kind}:{path.name}:"{name}"{fields}'
            for name in names for kind in ("uprobe", "uretprobe")]


def noted(trace):
    """The functions whose rows have a note, with those notes."""
    return {row["probe"].partition(":")[2]: row["notes"]
            for row in trace.of("count") if "notes" in row}


class Inlined(Behaviour):
    def trace(self, words, command, **options):
        return super().trace([*lossless(self.backend), *words], command, **options)

    def assert_tallies(self, path, values_may_be_lost=False):
        """Each call has its entry, its first parameter and a return with a duration."""
        truth = tallies(self.call([path]).stdout)
        trace = self.trace(both_ends(path, truth), [path])
        self.assertTrue(truth)
        for name, tally in truth.items():
            values = trace.values("x", probe=f"uprobe:{name}")
            returns = trace.select(probe=f"uretprobe:{name}")
            self.assertEqual((len(values), len(returns)), (tally.calls, tally.calls), name)
            if None not in values or not (values_may_be_lost or MOVES_CODE or name in DOUBTFUL):
                self.assertEqual(sum(values), tally.sum, name)
            if (name, self.backend) != ("leaving", "tracefs"):
                self.assertTrue(all("duration" in hit for hit in returns), name)
        return truth

    def sequence(self, path):
        trace = self.trace([*both_ends(path, NESTED, "()"), f"uprobe:{path.name}:opaque()"], [path])
        return [hit["probe"] for hit in trace.hits]


class Counts(Inlined):
    def test_gcc(self):
        self.assert_tallies(tally_program())

    @only("jump")
    @each(BUILDS)
    def test_build(self, build):
        path = tally_program(*build)
        truth = self.assert_tallies(path, values_may_be_lost="-flto" in build)
        trace = self.trace(["--count", *both_ends(path, truth, "()")], [path])
        self.assertLessEqual(set(noted(trace)), DOUBTFUL)

    @only("jump")
    def test_a_loop_that_clang_has_unrolled_gets_a_note(self):
        trace = self.trace(["--count", "uprobe:tally:unrolled()"], [tally_program("clang")])
        self.assertRegex(noted(trace)["unrolled"][0], "count may be off")

    @only("jump")
    def test_dwarf_that_dwz_has_moved_to_another_file(self):
        path, other = (harness.readable(tally_program("gcc", level)) for level in ("-O2", "-Os"))
        shared = path.parent / "shared.debug"
        output(harness.need("dwz"), "-m", shared, path, other)
        for file in path, shared:
            harness.give(file)
        self.assert_tallies(path)

    @only("jump")
    @each(["g++", "clang++"])
    def test_cxx(self, cc):
        path = harness.build("inlined/shop.cc", cc=cc, flags=["-g", "-fno-tree-vectorize"])
        truth = self.assert_tallies(path, values_may_be_lost=cc == "g++")
        trace = self.trace(["uprobe:shop::Cart::add()", "uprobe:shop::twice()"], [path])
        for name in "shop::Cart::add", "shop::twice":
            self.assertEqual(len(trace.select(probe=f"uprobe:{name}")),
                             sum(truth[each].calls for each in truth if each.startswith(name)))

    def test_go(self):
        self.assert_tallies(harness.build_go("inlined/tally.go"))

    @only("jump")
    def test_rust(self):
        self.assert_tallies(build_rust("inlined/tally.rs", "-g"))

    @only("jump")
    def test_a_wildcard_takes_the_out_of_line_function(self):
        self.assertEqual(self.trace(["uprobe:tally:bot?"], [tally_program()]).values("x"), [1])


class Fields(Inlined):
    def test_parameters_by_name_and_by_position_and_a_filter(self):
        trace = self.trace(["uprobe:tally:only(x, arg0, text=str(arg1)) if x >= 98"],
                           [tally_program()])
        self.assertEqual([row[:2] for row in trace.rows()], [(98, 98), (99, 99)])

    @only("jump")
    def test_only_a_call_that_is_out_of_line_has_a_result(self):
        trace = self.trace(["uretprobe:tally:both"], [tally_program()])
        self.assertEqual(trace.values("retval"), [None] * 100 + [1])
        self.assertIn("the call was inlined", json.dumps(trace.hits[0]) + trace.stderr)


class Ends(Inlined):
    @each(["gcc", "clang"])
    def test_calls_begin_and_end_in_the_order_that_they_have_out_of_line(self, cc):
        self.assert_same(self.sequence(tally_program(cc)),
                         self.sequence(tally_program(cc, "-O0", "-DOUT_OF_LINE")))

    def test_latency_pairs_every_call(self):
        path = tally_program()
        truth = tallies(self.call([path]).stdout)
        for name in "twice", "unrolled", "recursive":
            run = self.call([*self.sdt_trace("--json", "--latency", f"uprobe:tally:{name}()"),
                             "--", path])
            counts = re.findall(r'"type":"hist".*?"count":(\d+)', run.stdout)
            self.assertEqual(counts, [str(truth[name].calls)], run.stderr)

    def test_a_tree_is_that_of_the_same_calls_out_of_line(self):
        def shape(path):
            probes = [f"uprobe:tally:{name}()" for name in [*NESTED, "opaque", "host_of_threads"]]
            self.call([harness.tool("sdt-trace"), "-b", self.backend, "--tree", "-o", "out",
                       *lossless(self.backend), *probes, "--", path])
            return [row.partition(" ->")[0] for row in tree_lines((self.dir / "out").read_text())]

        wanted = shape(tally_program("gcc", "-O0", "-DOUT_OF_LINE"))
        self.assertGreater(len(wanted), 1000)
        self.assert_same(shape(tally_program()), wanted)


class Parts(Inlined):
    def test_with_dwarf_each_call_counts_once(self):
        path = harness.build("inlined/parts.c", flags=["-g"])
        self.assertIn("jumps.part.0", output("nm", path))
        trace = self.trace(both_ends(path, ["jumps", "vanished"]), [path])
        truth = tallies(trace.stdout)
        for name in "jumps", "vanished":
            values = trace.values("x", probe=f"uprobe:{name}")
            self.assertEqual((len(values), sum(values)), truth[name])
            self.assertEqual(len(trace.select(probe=f"uretprobe:{name}")), truth[name].calls)

    def test_without_dwarf_a_part_counts_unless_its_function_called_it(self):
        path = harness.build("inlined/parts.c")
        trace = self.trace(["--count", *both_ends(path, ["jumps", "vanished"], "()")], [path])
        truth = tallies(trace.stdout)
        seen = {"jumps": 10 + truth["jumps_inlined_rest"].calls,
                "vanished": truth["vanished_rest"].calls}
        self.assertEqual({row["probe"]: row["count"] for row in trace.of("count")},
                         {f"{kind}:{name}": seen[name]
                          for name in seen for kind in ("uprobe", "uretprobe")})
        self.assertEqual(set(noted(trace)), set(seen))


class Notes(Inlined):
    backends = ["jump"]

    def test_code_without_dwarf_gets_one_line(self):
        trace = self.trace(both_ends(path := harness.build("inlined/tally.c"), ["both", "opaque"]),
                           [path])
        self.assertEqual(trace.stderr.count("without DWARF"), 1)

    def test_no_line_where_it_cannot_matter(self):
        bare = harness.build("inlined/tally.c")
        for probe, path in [("tally:bot?", bare), ("tally:host_of_loops", bare),
                            ("tally:opaque", tally_program())]:
            self.assertNotIn("note", self.trace([f"uprobe:{probe}"], [path]).stderr)

    def test_a_function_that_is_only_inlined_is_listed(self):
        def listed(name):
            return harness.json_lines(self.call([harness.tool("sdt-list"), "--functions", "--json",
                                                 "-m", name, tally_program()]).stdout)

        self.assertEqual([(row["name"], row.get("inlined"), row["signature"])
                          for row in listed("only") + listed("both")],
                         [("only", True, "long int (long int x, const char *text)"),
                          ("both", None, "int (int x)")])

    def test_a_miss_knows_of_inlined_functions(self):
        path = tally_program()
        for name, told in {"branchin": "the nearest is branching",
                           "branching+4": "only inlined copies"}.items():
            run = self.call([*self.sdt_trace(f"uprobe:{path}:{name}"), "--", path],
                            status=OWN_FAILURE)
            self.assertIn(told, run.stderr)
