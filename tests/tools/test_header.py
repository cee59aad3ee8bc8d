"""Markers of <sdt/sdt.h>, however they are compiled and linked."""

import itertools
import re
import subprocess
import sys

import harness
import markers
from behaviour import Behaviour, each, only, x86_64_only

LINKERS = ["bfd", "gold", "lld", "mold"]
COLLECT = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
STANDARDS = {"gcc": ["c99", "c11", "c2x"], "g++": ["c++11", "c++17", "c++20"]}
STANDARDS |= {"clang": STANDARDS["gcc"], "clang++": STANDARDS["g++"]}


def language(cc, standard):
    # The C++ drivers take a .c file for C++, and clang's warns of it.
    return [f"-std={standard}", *(["-Wno-deprecated"] if cc == "clang++" else [])]


def toolchains():
    """Each compiler with each linker. Between them, each linker gets every shape and standard."""
    shapes = {"O0": ["-O0"], "collected": COLLECT, "lto": ["-flto", *COLLECT], "library": COLLECT}
    matrix = {}
    for (i, cc), (j, linker) in itertools.product(enumerate(STANDARDS), enumerate(LINKERS)):
        shape = list(shapes)[(i + j) % 4]  # never gcc's LTO with lld, which cannot load its plug-in
        if cc in ("gcc", "g++") and (shape, linker) == ("lto", "lld"):
            shape = "collected"
        standard = STANDARDS[cc][j % 3]
        flags = [*language(cc, standard), f"-fuse-ld={linker}", *shapes[shape]]
        if shape == "collected" and linker != "bfd":
            flags.append("-Wl,--icf=all")
        matrix[f"{cc}_{standard}_{linker}_{shape}".replace("+", "x")] = (cc, linker, shape, flags)
    matrix["clang_lld_thin_lto"] = ("clang", "lld", "", ["-fuse-ld=lld", "-flto=thin", *COLLECT])
    matrix["gcc_lto_partitions"] = ("gcc", "bfd", "", ["-flto=1", "-flto-partition=max"])
    matrix["gcc_static"] = ("gcc", "bfd", "", ["-static", "-Os"])
    if harness.MACHINE == "x86_64":
        matrix |= {f"{cc}_intel": (cc, "bfd", "", ["-masm=intel"]) for cc in ("gcc", "clang")}
    return matrix


def build(cc, linker, shape, flags):
    harness.need(f"ld.{linker}")
    if shape != "library":
        program = markers.kinds(*flags, cc=cc)
        return program, program
    library = markers.kinds(*flags, "-shared", "-fPIC", cc=cc, sources=markers.KINDS, name="lib.so")
    return markers.kinds(*flags, library, cc=cc, sources=[markers.KINDS_MAIN]), library


class Traced(Behaviour):
    def check_values(self, toolchain):
        program, marked = build(*toolchain)
        trace = self.trace(["kinds:*"], [program])
        self.assertEqual(trace.stdout, "evaluated 3 lazy 1 pair 1\n")
        self.assertEqual([(hit["probe"].removeprefix("kinds:"), tuple(hit["args"].values()))
                          for hit in trace.hits if hit["probe"] != "kinds:text"],
                         markers.KINDS_HITS)
        self.assertEqual(trace.sites["refused"], 0)
        self.assertLessEqual(trace.sites["breakpoint"] if self.backend == "jump" else 0, 1,
                             "only the marker of sys/sdt.h may lack room")
        self.assertIn(".stapsdt.base", markers.readelf("-S", marked), "gdb needs it")

    @only("ptrace", "jump")
    @each(toolchains())
    def test_values(self, toolchain):
        self.check_values(toolchain)

    @only("tracefs", "perf")
    @each({name: toolchains()[name] for name in ("gcc_c99_bfd_O0", "clang_lld_thin_lto")})
    def test_values_in_the_kernel(self, toolchain):
        """Removing its probes takes a second, so it gets only the two ends of the range."""
        self.check_values(toolchain)

    @each(["gcc", "clang"])
    def test_memory_is_current(self, cc):
        trace = self.trace(["kinds:text(s=str(arg0))"], [markers.kinds(cc=cc)])
        self.assertEqual(trace.values("s")[:2], ["first", "second"])
        self.assertEqual(len(trace.hits), 3)

    def test_only_its_own_semaphore_is_raised(self):
        trace = self.trace(["kinds:lazy"], [markers.kinds()])
        self.assertEqual(trace.stdout, "evaluated 3 lazy 1 pair 0\n")

    def test_a_semaphore_is_shared_across_files(self):
        trace = self.trace(["kinds:end"], [markers.kinds()])
        self.assertEqual((trace.stdout, trace.values()), ("evaluated 2 lazy 0 pair 1\n", [2]))

    @only("jump")
    def test_a_jump_needs_no_function_bounds(self):
        program = markers.kinds("-s", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
        trace = self.trace(["kinds:count*"], [program])
        self.assertEqual(len(trace.hits), 6)
        self.assert_native(trace)

    @x86_64_only
    def test_padding_after_a_marker_is_not_taken_for_room(self):
        trace = self.trace(["test:padded"], [harness.build("x86_64/padded.c")])
        self.assertEqual(len(trace.hits), 1)


class Compiled(harness.Case):
    def compile(self, cc, body, *flags):
        """Returns the complaints and the assembly of a function."""
        source = f"#include <sdt/sdt.h>\nvoid f(int n);\nvoid f(int n) {{ {body} }}\n"
        done = subprocess.run(
            [harness.need(cc), markers.INCLUDE, "-O2", *markers.STRICT, *flags, "-S", "-o", "-",
             "-x", "c++" if "+" in cc else "c", "-"],
            input=source, capture_output=True, text=True, timeout=harness.DEADLINE)
        return done.stderr, done.stdout

    def test_untraced_guards_evaluate_nothing(self):
        self.assertEqual(self.call([markers.kinds()]).stdout, "evaluated 2 lazy 0 pair 0\n")

    def test_one_macro_compiles_it_away(self):
        body = ("SDT_PROBE(a, b, n); SDT_GUARDED_PROBE(a, c, n++); SDT_SHARED_PROBE(a, s, d);"
                "if (SDT_AVAILABLE || SDT_ENABLED(a, c)) f(0);")
        for cc in STANDARDS:
            complaints, code = self.compile(cc, body, "-DSDT_DISABLE")
            self.assertEqual(complaints, "")
            self.assertEqual(code, self.compile(cc, "(void)n;", "-DSDT_DISABLE")[1], cc)

    def test_other_machines_get_no_markers(self):
        complaints, code = self.compile("clang", "SDT_GUARDED_PROBE(a, b, n);", "--target=riscv64")
        self.assertEqual(complaints, "")
        self.assertNotIn("stapsdt", code)

    def test_aarch64_assembles(self):
        output = self.dir / "a.o"
        self.call([harness.need("clang"), "--target=aarch64-linux-gnu", "-O2", *markers.STRICT,
                   markers.INCLUDE, "-c", "-o", output, "-x", "c", "-"], privileged=True,
                  input="#include <sdt/sdt.h>\n"
                        "void f(short n, float x) { SDT_GUARDED_PROBE(a, b, n, x, 5U); }")
        self.assertRegex(markers.notes(output)[0][3], r"^-2@x\d+ 4f@x\d+ 4@5$")

    def test_wrong_arguments_do_not_compile(self):
        wrong = {"SDT_PROBE(a, b, n, n, n, n, n, n, n, n, n, n, n, n, n);": "at_most_12",
                 "__extension__ __int128 big = n; SDT_PROBE(a, b, big);": "at.most.8.bytes",
                 "struct s { int i; } v = {n}; SDT_PROBE(a, b, v);": "error"}
        for cc, (body, complaint) in itertools.product(["gcc", "clang++"], wrong.items()):
            self.assertRegex(self.compile(cc, body)[0], complaint, cc)

    def test_types_of_cxx(self):
        body = ("enum class E : short { A = -1 }; const int &r = n;"
                "[&](auto v) { SDT_PROBE(a, b, E::A, nullptr, r, v, f); }('\\1' == n);")
        for cc in ("g++", "clang++"):
            complaints, code = self.compile(cc, body, "-std=c++14", "-Wold-style-cast")
            self.assertEqual(complaints, "")
            (self.dir / "a.s").write_text(code)
            self.call([cc, "-c", "a.s"])
            self.assertEqual(re.findall(r"(\S+)@", markers.notes(self.dir / "a.o")[0][3]),
                             ["-2", "8", "-4", "1", "8"])

    @x86_64_only
    def test_no_site_crosses_a_page(self):
        body = "".join(f'__asm__ volatile(".balign 4096; .fill {4096 - gap}, 1, 0x90");'
                       "SDT_PROBE(a, b, n);" for gap in range(1, 17))
        (self.dir / "a.s").write_text(self.compile("gcc", body)[1])
        self.call(["gcc", "-shared", "a.s"])
        sites = [site for _, site, _, _ in markers.notes(self.dir / "a.out")]
        self.assertEqual([site // 4096 == (site + 10) // 4096 for site in sites], [True] * 16)

    def test_the_benchmark_runs(self):
        done = self.call([sys.executable, harness.SOURCE / "tests/bench/idle.py", "--runs", 1,
                          "--rounds", 1000], env={"SDTRACE_BUILD": harness.BUILD}, privileged=True)
        self.assertEqual(len(re.findall(r" [-+]\d+\.\d\d$", done.stdout, re.MULTILINE)), 3)
