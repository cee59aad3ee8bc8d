"""Parameters, results, variables and lines, against what the targets tell and what gdb finds."""

import ast
import functools
import os
import re
import shutil
import subprocess

import harness
from behaviour import BACKENDS, MONITORED, Behaviour, each, only
from machine import pick

TYPED = harness.TARGETS / "typed"

BUILDS = {
    "gcc_O0": ("gcc", "-O0"),
    "gcc_O2": ("gcc", "-O2"),
    "clang_O0": ("clang", "-O0"),
    "clang_O2": ("clang", "-O2"),
}

# What these change is how the sites are found, which is the same for every backend.
FORMATS = {
    "gcc_dwarf4": ("gcc", "-O2", "-gdwarf-4"),
    "clang_dwarf4": ("clang", "-O2", "-gdwarf-4"),
    "gcc_lto": ("gcc", "-O2", "-flto"),
    "clang_lto": ("clang", "-O2", "-flto", "-fuse-ld=lld"),
    "gcc_dwz": ("gcc", "-O2", "dwz"),
    "gcc_no_pie": ("gcc", "-O0", "-no-pie", "-fstack-protector-all", "-gz"),
}

GO_BUILDS = {"optimised": "", "unoptimised": "-N -l"}

once = only(*[name for name in BACKENDS if name in MONITORED][-1:])


@functools.cache
def build(source, how):
    cc, *flags = how
    if source.endswith(".cc"):
        cc, flags = {"gcc": "g++", "clang": "clang++"}[cc], [*flags, "-std=c++17"]
    if "-fuse-ld=lld" in flags:
        harness.need("ld.lld")
    options = ["-g", "-w", *(flag for flag in flags if flag != "dwz")]
    program = harness.build(TYPED / source, cc=cc, flags=options)
    return split_with_dwz(program) if "dwz" in flags else program


def split_with_dwz(original):
    """As distributions do it: a debug file, whose shared entries lie in yet another."""
    program = harness.readable(original)
    twin = shutil.copy(program, f"{program}.twin")
    for argv in ([harness.need("dwz"), "-m", f"{program}.shared", program, twin],
                 ["objcopy", "--only-keep-debug", program, f"{program}.debug"],
                 ["objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program]):
        subprocess.run(argv, check=True, timeout=harness.DEADLINE)
    os.chmod(f"{program}.shared", 0o644)
    return program


@functools.cache
def build_go(flags):
    program = harness.scratch() / "calls"
    subprocess.run([harness.need("go"), "build", f"-gcflags={flags}", "-o", program,
                    TYPED / "calls.go"], check=True, timeout=5 * harness.DEADLINE)
    return program


def line_of(mark, source="lines.c"):
    """The probe on the line whose comment is `line: MARK`."""
    lines = (TYPED / source).read_text().split("\n")
    [number] = [n for n, text in enumerate(lines, 1) if re.search(rf"line: {mark}\b", text)]
    return f"line:{source}:{number}"


def telling_lines():
    return [f"line:{source}:{number}" for source in ("lines.c", "lines.h")
            for number, text in enumerate((TYPED / source).read_text().split("\n"), 1)
            if text.lstrip().startswith("HERE(")]


def told(trace):
    return [tuple(item) for item in map(ast.literal_eval, trace.stdout.splitlines()) if item]


def seen(trace):
    return [(re.sub(r"\.(isra|constprop|lto_priv)\..*", "", hit["probe"]), hit["args"])
            for hit in trace.hits]


def filled_in(value, wanted):
    """A struct or an array with the wanted members in place of those that are optimised out."""
    if isinstance(value, dict):
        return {key: filled_in(member, wanted[key]) for key, member in value.items()}
    if isinstance(value, list):
        return [filled_in(*pair) for pair in zip(value, wanted, strict=True)]
    return wanted if value is None else value


def is_optimised(how):
    return "-O0" not in how


def has_no_place(how):
    """The parameters of calls.c that this compiler gives no location, though they are passed."""
    is_affected = harness.MACHINE == "aarch64" and how[0] == "clang" and is_optimised(how)
    return {("uprobe:t_many", "j"), ("uprobe:t_structs", "f")} if is_affected else set()


class Typed(Behaviour):
    def run_on(self, program, *probes):
        """Traces with the program as each probe's FILE, which spares a search of the libraries."""
        return self.trace([probe.replace(":", f":{program}:", 1) for probe in probes], [program])

    def assert_never_wrong(self, trace):
        """Each field is as told, or optimised out. Returns those that are not."""
        self.assertEqual([name for name, _ in seen(trace)], [name for name, _ in told(trace)])
        known = set()
        for hit, (name, fields), (_, wanted) in zip(trace.hits, seen(trace), told(trace)):
            self.assertEqual(fields.keys(), wanted.keys(), name)
            for key, value in fields.items():
                if value is None and wanted[key] is not None:
                    self.assertEqual(hit["errors"][key], "optimised out", (name, key))
                else:
                    self.assertEqual(filled_in(value, wanted[key]), wanted[key], (name, key))
                    known.add((name.partition(":")[2], key))
        return known


class Calls(Typed):
    def check_c(self, how):
        trace = self.run_on(build("calls.c", how), "uprobe:t_*", "uretprobe:t_*",
                            "uprobe:private_*", "uretprobe:private_*")
        known = self.assert_never_wrong(trace)
        if how[0] == "clang" and "-flto" in how:  # it makes every function private
            self.assertLessEqual({("t_floats", "d"), ("t_floats", "retval")}, known)
            return
        exact = "t_" if is_optimised(how) else ""
        self.assert_same([item for item in seen(trace) if f":{exact}" in item[0]],
                         [(name, {key: None if (name, key) in has_no_place(how) else value
                                  for key, value in fields.items()})
                          for name, fields in told(trace) if f":{exact}" in name])
        self.assertLessEqual({("private_trimmed", "n"), ("private_trimmed", "retval"),
                              ("private_ignored", "n"), ("private_handed_on", "retval"),
                              ("private_callback", "retval")}, known)

    @only(*MONITORED)
    @each(BUILDS)
    def test_c(self, how):
        self.check_c(how)

    @once
    @each(FORMATS)
    def test_c_as(self, how):
        self.check_c(how)

    @once
    @each(BUILDS | {"gcc_types": ("gcc", "-O0", "-gdwarf-4", "-fdebug-types-section"),
                    "gcc_dwz": FORMATS["gcc_dwz"]})
    def test_classes(self, how):
        program = build("classes.cc", how)
        trace = self.run_on(program, "uprobe:t_*", "uretprobe:t_*")
        self.assert_same(seen(trace), told(trace))

        trace = self.run_on(program, "uprobe:_ZN7Account*", "uretprobe:_ZN7Account3addEi",
                            "uprobe:omitted(first, flag, a, b, on_stack, last, arg4)",
                            'uprobe:main("::outer::level", inner::level, level)')
        main, made, added, result, summed, omitted = trace.rows()
        self.assertEqual(omitted, (1, 1, 3, 4, 5, 6, 3))
        self.assertEqual(main, (41, 42, None))
        self.assertIn("several variables", trace.hits[0]["errors"]["level"])
        this = made[0]
        self.assertEqual([made, added, result, summed],
                         [(this, 100, "savings"), (this, -1), (100 + ord("s") - 1,), (this, 2, 3)])

    @only(*MONITORED)
    @each(GO_BUILDS)
    def test_go(self, flags):
        trace = self.run_on(build_go(flags), "uprobe:main.t*", "uretprobe:main.t*")
        self.assert_same(seen(trace), told(trace))

    @once
    def test_go_arguments_count_registers(self):
        trace = self.run_on(build_go(""), "uprobe:main.tBlank(arg0, arg1, str(arg2, arg3), arg6)",
                            "uprobe:main.tMany(arg8, arg9, arg10)")
        self.assertEqual(trace.rows(), [(7, 1, "blank", -1), (9, 10, 11)])

    @each({"with_dwarf": "-g", "with_lines_only": "-g1", "without": "-g0"})
    def test_arguments(self, level):
        first = pick(x86_64=1, aarch64=0)  # aarch64 has a register for the address of a result
        trace = self.run_on(build("calls.c", ("gcc", "-O2", level)),
                            "uprobe:t_floats(i64(arg0))",
                            "uprobe:t_many(arg5, i32(arg6), str(arg7), str(arg7 + 2), u8(arg8))",
                            f"uprobe:t_hidden_pointer(arg{first}, str(arg{first + 1}))",
                            "uprobe:t_variadic(arg1, arg5, arg6, arg7)",
                            "uretprobe:t_changed")
        self.assertEqual(trace.rows()[:5], [(-1,), (6, -7, "eight", "ght", 10), (1, "hidden"),
                                            (1, 50, 60, 70), (6,)])

    @once
    def test_arguments_take_their_types(self):
        trace = self.run_on(build("calls.c", BUILDS["gcc_O0"]),
                            "uprobe:t_many(arg6, arg7, u8(*h), arg9)",
                            "uprobe:t_spilled(arg5, arg6, arg7, arg8)",
                            "uretprobe:t_structs(retval)")
        self.assertEqual(trace.rows()[:3],
                         [(-7, "eight", ord("e"), None), (None,),
                          pick(x86_64=(6, 41, 51, 7), aarch64=(41, 51, 6, 7))])
        self.assertEqual([hit.get("errors") for hit in trace.hits[:2]], [
            {"arg9": "there is no arg9: the function has 9 integer-class arguments"},
            {"retval": "the function returns nothing"}])

    @once
    @each(BUILDS)
    def test_a_parameter_at_every_instruction(self, how):
        trace = self.run_on(build("calls.c", how), "uprobe:t_many+*(b, g, h, j, arg1)")
        for index, (key, value) in enumerate({"b": 2, "g": -7, "h": "eight", "j": 10}.items()):
            found = [row[index] for row in trace.rows()]
            self.assertLessEqual(set(found), {value, None})
            if ("uprobe:t_many", key) not in has_no_place(how):
                self.assertGreater(found.count(value), 2)
        self.assertEqual([(hit["probe"], hit["args"]["arg1"]) for hit in trace.hits
                          if hit["args"]["arg1"]], 2 * [("uprobe:t_many+0", 2)])


class Lines(Typed):
    def check_lines(self, how):
        trace = self.run_on(build("lines.c", how), *telling_lines())
        known = self.assert_never_wrong(trace)
        if not is_optimised(how):
            self.assert_same(seen(trace), told(trace))
        self.assertLessEqual({"i", "sum", "mean", "name", "value", "result", "doubled"},
                             {key for _, key in known})

    @only(*MONITORED)
    @each(BUILDS)
    def test_variables_in_scope(self, how):
        self.check_lines(how)

    @once
    @each(FORMATS)
    def test_variables_as(self, how):
        self.check_lines(how)

    @only(*MONITORED)
    @each(BUILDS)
    def test_named_variables(self, how):
        trace = self.run_on(build("lines.c", how),
                            line_of("opening") + "(count, name)", line_of("loop") + "()",
                            line_of("caller") + "(value)",
                            line_of("memory") + "(slot, str(word), word, label, own, counter)")
        own = pick(x86_64=6, aarch64=None)  # compilers give a thread's own variable no location
        self.assertEqual(trace.rows(), [
            (4, "first"), (), (1, "second"), (), (7,),
            (-1, "brray", "brray", "first", own, 105), (-2, "crray", "crray", "first", own, 105)])

    @once
    @each({name: (BUILDS | FORMATS)[name] for name in ("gcc_O2", "gcc_dwarf4", "gcc_dwz")})
    def test_statements_at_one_address(self, how):
        trace = self.run_on(build("lines.c", how), line_of("before"), line_of("between"))
        self.assertEqual(dict(seen(trace)),
                         {line_of("before"): {"n": 10}, line_of("between"): {"n": 11}})

    @once
    @each({name: BUILDS[name] for name in ("gcc_O0", "gcc_O2", "clang_O0")})
    def test_copies_of_a_statement(self, how):
        trace = self.run_on(build("lines.c", how), line_of("unrolled") + "(i)",
                            line_of("macro") + "()")
        self.assertEqual(trace.rows(), [(0,), (1,), (2,), ()])

    @once
    @each({name: BUILDS[name] for name in ("gcc_O0", "gcc_O2", "clang_O0")})
    def test_a_range_and_a_lambda(self, how):
        trace = self.run_on(build("classes.cc", how),
                            line_of("range", "classes.cc"),
                            line_of("lambda", "classes.cc") + "(x)")
        in_scope = trace.hits[0]["args"]
        self.assertEqual((in_scope["factor"], in_scope.get("value")), (2, None))
        self.assertEqual(trace.rows()[1:], [(1,), (2,), (3,)])

    @once
    @each(BUILDS)
    def test_as_gdb(self, how):
        program = build("lines.c", how)
        wanted = {line_of("opening"): "count", line_of("globals"): "counter",
                  telling_lines()[1]: "value", telling_lines()[-1]: "doubled"}
        commands = [f'dprintf {probe[5:]},"hit {probe} %ld\\n",{name}'
                    for probe, name in wanted.items()]
        gdb = self.call([harness.need("gdb"), "-nx", "-batch", "-iex", "set auto-solib-add off",
                         *(word for command in [*commands, "run >/dev/null"]
                           for word in ("-ex", command)), program])
        stops = re.findall(r"^hit (\S+) (\d+)$", gdb.stdout, re.MULTILINE)
        trace = self.run_on(program, *(f"{probe}(v={name})" for probe, name in wanted.items()))
        self.assertEqual(len(stops), 10, gdb.stdout + gdb.stderr)
        self.assertEqual([(hit["probe"], str(hit["args"]["v"])) for hit in trace.hits], stops)

    @once
    def test_source_names(self):
        number = line_of("caller").rpartition(":")[2]
        names = ["typed/lines.c", "./lines.c", str(TYPED / "lines.c"), "l*s.c"]
        program = build("lines.c", BUILDS["gcc_O0"])
        trace = self.run_on(program, *(f"line:{name}:{number}" for name in names))
        self.assertCountEqual([hit["probe"] for hit in trace.hits],
                              [f"line:{name}:{number}" for name in [*names[:3], "lines.c"]])
        for probe in (f"ines.c:{number}", "lines.c:1"):
            self.call(self.sdt_trace(f"line:{program}:{probe}", "--", program), status=125)

    @each(GO_BUILDS)
    def test_go(self, flags):
        trace = self.run_on(build_go(flags), line_of("step", "calls.go") + "(i, total)")
        self.assertEqual(trace.rows(), [(0, 1000), (1, 1004), (2, 1008)])

    @once
    def test_a_variable_that_the_program_copied(self):
        (self.dir / "library.c").write_text("long shared = 1;\nlong get(void) { return shared; }\n")
        (self.dir / "main.c").write_text(
            "extern long shared, get(void);\nint main(void) { shared = 2; return get() - 2; }\n")
        library = harness.build(self.dir / "library.c", flags=["-g", "-fPIC", "-shared"])
        program = harness.build(self.dir / "main.c", flags=["-fno-pie", "-no-pie", library])
        self.assertEqual(self.trace([f"uprobe:{library}:get(shared)"], [program]).rows(), [(2,)])
