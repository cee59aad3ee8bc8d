"""What a name or a pointer stands for: pointees, other calling conventions, and unknown names."""

import ast

import harness
from behaviour import Behaviour, each, x86_64_only
from machine import pick
from test_variables import BUILDS, build, once

WORD_OF_13_AND_1 = 13 + (1 << 32)


class Pointees(Behaviour):
    @each({name: BUILDS[name] for name in ("gcc_O0", "clang_O2")})
    def test_a_star_reads_the_type_that_is_pointed_to(self, how):
        program = build("pointees.c", how)
        trace = self.trace(
            [f"uprobe:{program}:take(*p, *byte, *half, *flag, *level, *single, *real, **twice,"
             " *twice, *arg0, *table, str(*names, *flag), **names) if *p == 13 && *names",
             f"uretprobe:{program}:take(*retval)"], [program])
        self.assertEqual(trace.rows(), [
            (13, 200, -3, 1, -2, 1.5, -2.25, 13, trace.stdout.strip(), 13, -5, "f", ord("f")),
            (13,)])

    @once
    def test_other_reads_are_of_words(self):
        program = build("pointees.c", BUILDS["gcc_O0"])
        trace = self.trace([f"uprobe:{program}:take(*any, *pair, *(p + 0), u64(*p), u8(*half),"
                            " str(*cursor), u8(**cursor), *wide)"], [program])
        self.assertEqual(trace.rows(), [(*4 * [WORD_OF_13_AND_1], 253, "first", ord("f"), None)])
        self.assertIn("no field can hold", trace.hits[0]["errors"]["*wide"])


# A compiler that lacks a convention makes its test skip.
CONVENTIONS = {
    f"{cc}_{convention}{level}": (cc, convention, level) for level in ("-O0", "-O2")
    for cc, convention in pick(
        x86_64=[("gcc", "ms_abi"), ("clang", "ms_abi"), ("clang", "regcall"),
                ("clang-19", "preserve_none")],
        aarch64=[("clang", "swiftcall"), ("clang-19", "preserve_none")])
}


class Conventions(Behaviour):
    def check(self, program, prefix=""):
        trace = self.trace([f"uprobe:{program}:{prefix}t_*"], [program])
        told = [ast.literal_eval(line)[1] for line in trace.stdout.splitlines()]
        self.assertEqual(len(told), 7)
        self.assertEqual([hit["args"] for hit in trace.hits], told)
        trace = self.trace([f"uprobe:{program}:{prefix}t_stays(arg0, arg1, arg2)"], [program])
        self.assertEqual(trace.rows(), [(21, 22, 23)])

    @once
    @each(CONVENTIONS)
    def test_parameters_are_where_dwarf_says(self, how):
        cc, convention, level = how
        self.check(build("conventions.c", (cc, level, f"-DCONVENTION={convention}")),
                   "__regcall3__" if convention == "regcall" else "")

    @once
    def test_homes_of_untracked_variables_are_not_taken_for_a_convention(self):
        self.check(build("conventions.c", ("gcc", "-O2", "-fno-var-tracking", "-DCONVENTION=")))


@x86_64_only
class UnmarkedConvention(Behaviour):
    @each({"O0": 0, "O2": 2})
    def test_registers_that_the_usual_one_never_uses(self, level):
        program = harness.build("x86_64/preserve_none.S", flags=[f"-DLEVEL={level}"])
        trace = self.trace([f"uprobe:{program}:sum", f"uprobe:{program}:sum(arg0, arg1)"],
                           [program])
        self.assertEqual(trace.rows(), 2 * [(21, 22)])
