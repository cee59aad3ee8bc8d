"""What a name or a pointer stands for: pointees, other calling conventions, and unknown names."""

import ast

import harness
import procfs
from behaviour import MONITORED, OWN_FAILURE, Behaviour, each, only, x86_64_only
from machine import pick
from test_variables import BUILDS, build, line_of, once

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
        aarch64=[("clang", "swiftcall")])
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


class UnknownNames(Behaviour):
    def refused(self, probe, *command):
        """The error, which must come before any code of the command has run."""
        done = self.call(self.sdt_trace(probe, "--", *command), OWN_FAILURE)
        self.assertEqual(done.stdout, "")
        self.assertNotIn("tracing", done.stderr)
        return done.stderr

    def library(self):
        return harness.build("typed/weights.c", name="libweights.so",
                             flags=["-g", "-fPIC", "-shared", "-DLIBRARY"])

    def program(self, *flags):
        return harness.build("typed/weights.c", flags=[*flags, self.library()])

    def test_in_the_program(self):
        program = self.program("-g")
        for where in (f"{program}:", "weights:", ""):
            self.assertRegex(self.refused(f"uprobe:{where}main(argx)", program),
                             "no variable 'argx' here; the nearest are argc and argv")

    def test_in_a_library(self):
        self.assertRegex(self.refused("uprobe:weigh(gram)", self.program("-g")),
                         "uprobe:weigh: there is no variable 'gram' here; the nearest is grams")
        trace = self.trace(["uprobe:weigh(grams)"], [self.program("-g")])
        self.assertEqual(trace.rows(), [(250,)])

    @once
    def test_wherever_a_probe_can_name_one(self):
        program = self.program("-g")
        for probe, error in [
            ("uprobe:weigh() if gram > 1", "'gram'.*grams"),
            ("uprobe:weigh(buf(label, gram))", "'gram'.*grams"),
            ("uprobe:weigh(buf(lable, grams))", "'lable'.*label"),
            ("uprobe:weigh+0(gram)", "'gram'.*grams"),
            ("uprobe:weigh(totl_grams)", "'totl_grams'.*total_grams"),
            (line_of("sum", "weights.c") + "(gram)", "'gram'.*grams"),
        ]:
            self.assertRegex(self.refused(probe, program), error)

    @once
    def test_without_dwarf(self):
        self.assertIn("with -g", self.refused("uprobe:main(argc)", self.program()))

    def test_one_site_with_the_name_is_enough(self):
        """The program has one that lacks it, and the library one that has it."""
        trace = self.trace(["uprobe:weigh*(grams)"], [self.program("-g")])
        self.assertEqual(trace.rows(), [(None,), (250,)])

    def test_a_running_process_is_left_untouched(self):
        target = self.start([self.program("-g")])
        target.out.expect("started\n")
        done = self.call(self.sdt_trace("uprobe:weigh(gram)", "-p", target.pid), OWN_FAILURE)
        self.assertIn("the nearest is grams", done.stderr)
        self.assertEqual([m for m in procfs.mappings(target.pid) if "-arena" in m.path], [])

    @only(*MONITORED)
    def test_behind_a_wrapper_the_answer_comes_at_the_end(self):
        """bash has a main() too, of which nothing is known."""
        command = [harness.need("bash"), "-c", f"{self.program('-g')}; true"]
        self.assertIn(1, self.trace(["uprobe:main(argc)"], command).values("argc"))
        trace = self.trace(["uprobe:main(argx)"], command, OWN_FAILURE)
        self.assertIn("the nearest are argc and argv", trace.stderr)
