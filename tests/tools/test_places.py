"""Where values are: structs in registers, computed locations, entry values and globals."""

import functools
import json
import re

import harness
from behaviour import BACKENDS, MONITORED, Behaviour, each, only
from rust import build_rust

PLACES = harness.TARGETS / "places"
OPTIMISED = {"gcc": ("gcc", "-O2"), "gcc_dwarf4": ("gcc", "-O2", "-gdwarf-4"),
             "clang": ("clang", "-O2")}

once = only(*[name for name in BACKENDS if name in MONITORED][-1:])


@functools.cache
def build(source, cc, *flags):
    return harness.build(PLACES / source, cc=cc, flags=["-g", "-w", *flags])


def line_of(program, source, mark):
    lines = (PLACES / source).read_text().split("\n")
    [number] = [n for n, text in enumerate(lines, 1) if f"line: {mark} " in text]
    return f"line:{program}:{source}:{number}"


class Computed(Behaviour):
    NAMES = {
        "narrow": "a b sum product quotient remainder shifted logical divided rest inverted "
                  "negated mixed is_less is_above is_same least magnitude byte widened zeroed",
        "wide": "a b quotient shifted spread most rest divided rotated element sum",
        "in_pieces": "a b joined",
    }

    # gcc describes these as operations on whole words, which is right only for some operands.
    # gdb shows whatever comes of that.
    OF_32_BITS = {"quotient": {-8, 246913}, "remainder": {-6, 5}, "shifted": {-11, 308641},
                  "logical": {0x1ffffffe, 0}, "divided": {477218587, 0}, "rest": {3, 4}}

    def seen_by_gdb(self, program, trace):
        """Each variable's value at each hit, or None, from a breakpoint on every instruction."""
        script = self.dir / "show.gdb"
        script.write_text("set print entry-values no\n" + "".join(
            f"break *{place}\ncommands\nsilent\necho hit\\n\ninfo args\ninfo locals\n"
            "continue\nend\n" for place in {hit["probe"].partition(":")[2] for hit in trace.hits})
            + "run\n")
        gdb = self.call([harness.need("gdb"), "-nx", "-batch", "-iex", "set auto-solib-add off",
                         "-x", script, program])
        return [{name: int(value) for name, value in re.findall(r"^(\w+) = (-?\d+)", stop, re.M)}
                for stop in gdb.stdout.split("hit\n")[1:]]

    def run_on(self, program):
        return self.trace([f"uprobe:{program}:{function}+*({', '.join(names.split())})"
                           for function, names in self.NAMES.items()], [program])

    @once
    @each(OPTIMISED)
    def test_as_gdb_at_every_instruction(self, how):
        program = build("computed.c", *how)
        trace = self.run_on(program)
        stops = self.seen_by_gdb(program, trace)
        self.assertEqual(len(stops), len(trace.hits))
        values = [(hit["probe"], name, value, stop.get(name))
                  for hit, stop in zip(trace.hits, stops) for name, value in hit["args"].items()]
        known = {name for _, name, value, _ in values if value is not None}
        if how[0] == "clang":  # its signed operations are refused, and gdb refuses its mixed types
            values = [item for item in values if None not in item]
            self.assertLessEqual({"sum", "product", "logical", "mixed", "inverted"}, known)
        else:
            self.assertLessEqual({"quotient", "remainder", "shifted", "divided", "is_less", "least",
                                  "magnitude", "rotated", "element", "widened"}, known)
            values = [item for item in values
                      if item[2] is not None or item[1] not in self.OF_32_BITS]
        self.assertEqual([item for item in values if item[2] != item[3]], [])

    @only(*MONITORED)
    @each(OPTIMISED)
    def test_as_the_source_says(self, how):
        program = build("computed.c", *how)
        trace = self.trace([f"uprobe:{program}:narrow+*({', '.join(self.OF_32_BITS)})",
                            f"uprobe:{program}:in_pieces+*(pair.low, pair.middle, pair.high)"],
                           [program])
        pieces = {"pair.low": {-5}, "pair.middle": {300, 685}, "pair.high": {-127}}
        if (how[0], harness.MACHINE) == ("clang", "aarch64"):
            del pieces["pair.high"]  # its DWARF names a register one instruction before it is set
        for name, right in (self.OF_32_BITS | pieces).items():
            got = {hit["args"].get(name) for hit in trace.hits} - {None}
            self.assertLessEqual(got, right, name)
            if how[0] == "gcc" or name == "pair.low":
                self.assertTrue(got, name)


class EntryValues(Behaviour):
    @only(*MONITORED)
    @each(OPTIMISED)
    def test_by_caller(self, how):
        program = build("passed.c", *how)
        trace = self.trace([line_of(program, "passed.c", "leaf") + "(first, second, name)",
                            line_of(program, "passed.c", "ping") + "(count)",
                            line_of(program, "passed.c", "popular") + "(number)"], [program])
        rows, is_gcc = trace.rows(), how[0] == "gcc"
        self.assertEqual([row[:2] for row in rows[:5]],
                         [(1, 2), (40, 4), (5, 6), (None, None), (None, None)])
        for row, name in zip(rows, ["constant", "saved", "relayed"]):
            self.assertIn(row[2], [name] if is_gcc else [name, None])
        self.assertIn("its caller does not tell", trace.hits[3]["errors"]["first"])
        # Only gcc makes the call of pong() a jump, which keeps the first return address.
        self.assertEqual(rows[5:], [(None if is_gcc else 11,), (None,), (None,), (None,)])
        if is_gcc:
            self.assertIn("a tail call", trace.hits[5]["errors"]["count"])
        self.assertIn("more than 64 places", trace.hits[8]["errors"]["number"])

    def test_a_line_after_a_call(self):
        program = build("dead.c", "gcc", "-Og")
        trace = self.trace([line_of(program, "dead.c", "after") + "(b, c)"], [program])
        if self.backend in MONITORED:
            self.assertEqual(trace.rows(), [(3, 2)])
        else:
            self.assertIn(trace.rows(), [[(3, 2)], [(None, None)]])

    @only(*MONITORED)
    def test_parameters_that_a_clone_has_lost(self):
        program = build("dead.c", "gcc", "-O2")
        trace = self.trace([f"uprobe:{program}:trimmed"], [program])
        self.assertEqual([(hit["probe"], hit["args"]) for hit in trace.hits],
                         [(trace.hits[0]["probe"], {"unused": 8, "used": 1}),
                          (trace.hits[0]["probe"], {"unused": 9, "used": 2})])
        self.assertRegex(self.call(["nm", program]).stdout, r"trimmed\.(isra|constprop)")


# The members of each struct, and a value of it. Together they take every way through the
# conventions: one register or two, of either class or both, several floats, and memory.
SHAPES = {
    "bytes3": ("signed char a, b, c;", dict(a=-1, b=2, c=-3)),
    "ints": ("int a; short b;", dict(a=-4, b=5)),
    "ints3": ("int a, b, c;", dict(a=6, b=-7, c=8)),
    "words": ("long a, b;", dict(a=-2**40, b=2**50)),
    "one_float": ("float a;", dict(a=0.5)),
    "floats3": ("float a, b, c;", dict(a=1.5, b=-2.5, c=3.5)),
    "doubles": ("double a, b;", dict(a=4.25, b=-5.25)),
    "doubles4": ("double a[4];", dict(a=[1.5, 2.5, 3.5, 4.5])),
    "float_first": ("double a; int b;", dict(a=6.5, b=-9)),
    "float_last": ("signed char a; double b;", dict(a=-10, b=7.5)),
    "one_word": ("float a; int b;", dict(a=8.5, b=11)),
    "bits": ("int a : 3; unsigned b : 20; long c : 40;", dict(a=-2, b=99999, c=-2**35)),
    "nested": ("struct { float x, y; } a; long b;", dict(a=dict(x=9.5, y=0.25), b=12)),
    "large": ("long a[3];", dict(a=[13, -14, 15])),
}


def initialiser(value):
    if isinstance(value, (dict, list)):
        return "{" + ", ".join(map(initialiser, value.values() if isinstance(value, dict)
                                   else value)) + "}"
    return repr(value)


@functools.cache
def build_shapes(cc, *flags):
    """In late_*(), one register of each class is left for the struct, or for what follows it."""
    lines = [f'#include "{harness.TARGETS}/typed/tell.h"',
             "KEEP void use(const void *p, double d) { sink = *(const char *)p + (long)d; }",
             "#ifdef __x86_64__", "#define WORDS(F) F(1), F(2), F(3), F(4), F(5)", "#else",
             "#define WORDS(F) F(1), F(2), F(3), F(4), F(5), F(6), F(7)", "#endif",
             "#define FLOATS(F) F(1), F(2), F(3), F(4), F(5), F(6), F(7)",
             "#define WORD(n) long w##n", "#define FLOATING(n) double f##n", "#define SAME(n) n"]
    for name, (members, _) in SHAPES.items():
        body = "{ use(&v, (double)after + d); return v; }"
        lines += [f"typedef struct {{ {members} }} {name};",
                  f"KEEP {name} early_{name}({name} v, long after, double d) {body}",
                  f"KEEP {name} late_{name}(WORDS(WORD), FLOATS(FLOATING), {name} v, long after, "
                  f"double d) {body}"]
    lines.append("int main(void) {")
    for name, (_, value) in SHAPES.items():
        rest = f"({name}){initialiser(value)}, 77, 0.125"
        lines.append(f"early_{name}({rest}); late_{name}(WORDS(SAME), FLOATS(SAME), {rest});")
    source = harness.scratch() / "shapes.c"
    source.write_text("\n".join([*lines, "return 0; }", ""]))
    return harness.build(source, cc=cc, flags=["-g", "-w", *flags])


def build_go(flags):
    return harness.build_go("places/assigned.go", f"-gcflags={flags}")


class Conventions(Behaviour):
    @only(*MONITORED)
    @each({f"{cc}_{level}": (cc, f"-{level}") for cc in ("gcc", "clang") for level in ("O0", "O2")})
    def test_structs(self, how):
        program = build_shapes(*how)
        trace = self.trace([probe for when in ("early", "late")
                            for probe in (f"uprobe:{program}:{when}_*(v, after, d)",
                                          f"uretprobe:{program}:{when}_*")], [program])
        wanted = []
        for name, (_, value) in SHAPES.items():
            is_lost = name == "large" and harness.MACHINE == "aarch64"
            wanted += 2 * [(value, 77, 0.125), (None if is_lost else value,)]
        self.assert_same(trace.rows(), wanted)
        if harness.MACHINE == "aarch64":
            self.assertIn("entry(%x8)", trace.hits[-1]["errors"]["retval"])

    @once
    @each({"optimised": "", "unoptimised": "-N -l"})
    def test_go(self, flags):
        program = build_go(flags)
        probes = [json.loads(line)[0] for line in self.call([program]).stdout.splitlines()]
        trace = self.trace([probe.replace(":", f":{program}:main.", 1) for probe in probes],
                           [program])
        told = [json.loads(line) for line in trace.stdout.splitlines()]
        self.assertGreater(len(told), 8)
        self.assertEqual([[probe, *hit["args"].values()] for index, probe in enumerate(probes)
                          for hit in trace.select(index=index)], told)

    @once
    @each({"optimised": "2", "unoptimised": "0"})
    def test_rust(self, level):
        program = build_rust("places/pairs.rs", "-g", f"-Copt-level={level}")
        trace = self.trace([f"uprobe:{program}:pairs::take(who, owned, point, small, late.length)",
                            f"uretprobe:{program}:pairs::tail", f"uprobe:{program}:pairs::lend",
                            f"uprobe:{program}:pairs::replace(old)"], [program])
        *rows, replaced = trace.rows()
        self.assertEqual(rows, [("amber", "basil", dict(x=-1, y=2), dict(a=3, b=4, c=5), 6),
                                ("dar",), ("dill", 7, 0.25)])
        self.assertIn(replaced, [(8,), (None,)])


class Globals(Behaviour):
    def program(self, *flags):
        return build("globals.c", "gcc", "-O2", *flags,
                     PLACES / "elsewhere.c")

    @once
    def test_by_dwarf(self):
        program = self.program()
        fields = '(level, count, "elsewhere.c::count", hidden, title, "places/globals.c::count")'
        trace = self.trace([f"usdt:{program}:places:ready" + fields,
                            f"uretprobe:{program}:work" + fields,
                            f"uretprobe:{program}:far(count)"],
                           [program])
        self.assertEqual(trace.rows(), [(-3, 1, 20, 30, "title", 1), (21,),
                                        (-3, 2, 21, 31, "title", 2)])

    @once
    def test_by_symbol(self):
        program = self.program("-g0")
        fields = "(level, hidden, str(title), own, count)"
        trace = self.trace([f"usdt:{program}:places:ready" + fields,
                            f"uprobe:{program}:far" + fields], [program])
        self.assertEqual(trace.rows(), 2 * [(2**16 - 3, 30, "title", 7, None)])
        self.assertIn("several symbols", trace.hits[0]["errors"]["count"])

    def test_a_wide_operand(self):
        program = self.program()
        trace = self.trace([f"usdt:{program}:places:wide"
                            "(u64(arg0), i8(arg0), u64(*(&arg0 + 8)), arg0)"], [program])
        self.assertEqual(trace.rows(), [(255, -1, 9, None)])

    def test_a_symbol_that_the_program_copied(self):
        (self.dir / "library.c").write_text("long shared = 1;\nlong get(void) { return shared; }\n")
        (self.dir / "main.c").write_text(
            "extern long shared, get(void);\nint main(void) { shared = 2; return get() - 2; }\n")
        library = harness.build(self.dir / "library.c", flags=["-g0", "-s", "-fPIC", "-shared"])
        program = harness.build(self.dir / "main.c", flags=["-fno-pie", "-no-pie", library])
        self.assertEqual(self.trace([f"uretprobe:{library}:get(shared)"], [program]).rows(), [(2,)])


class Listing(harness.Case):
    def variables(self, program, function):
        done = self.call([harness.tool("sdt-list"), "--functions", "-v", "--json", "-m", function,
                          program])
        return json.loads(done.stdout)

    def test_members_of_a_struct_and_of_a_result(self):
        function = self.variables(build_shapes("gcc", "-O2"), "early_float_first")
        self.assertEqual([(item["name"], item["type"], item["size"], item["readable"])
                          for item in function["parameters"] + function["results"]],
                         [("v", "float_first", 16, True), ("after", "long int", 8, True),
                          ("d", "double", 8, True), ("retval", "float_first", 16, True)])
        [result] = function["results"]
        self.assertEqual([(item["name"], item["type"]) for item in result["members"]],
                         [("retval.a", "double"), ("retval.b", "int")])

    def test_a_pointer_and_a_lost_parameter(self):
        members = " ".join(f"int m{n};" for n in range(130))
        (self.dir / "wide.c").write_text(
            f"struct wide {{ {members} }};\n"
            "__attribute__((noinline)) int f(struct wide *p, long unused) { return p->m1; }\n"
            "int main(int count, char **all) { return f((void *)all, count); }\n")
        program = harness.build(self.dir / "wide.c", cc="clang", flags=["-g", "-O2"])
        pointer, lost = self.variables(program, "f")["parameters"]
        self.assertEqual([item["name"] for item in pointer["members"]],
                         [f"p->m{n}" for n in range(128)])
        self.assertEqual((pointer["members_omitted"], lost["readable"], lost["error"]),
                         (2, False, "optimised out"))
        text = self.call([harness.tool("sdt-list"), "--functions", "-v", "-m", "f", program]).stdout
        self.assertRegex(text, r"parameter  p +struct wide \*\n +p->m0 +int\n")
        self.assertRegex(text, r"p->m127 +int\n +and 2 more\n"
                               r"  parameter  unused +long  unavailable: optimised out\n"
                               r"  result     retval +int\n")
