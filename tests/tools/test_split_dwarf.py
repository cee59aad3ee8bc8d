"""Split DWARF gives what the same build gives when it is whole, wherever its files are."""

import functools
import os
import shutil
import subprocess

import harness
from behaviour import Behaviour, each
from rust import build_rust
from test_variables import TYPED, line_of, once, seen, telling_lines, told

# The compiler and its flags, and the tool that can package what it writes.
BUILDS = {
    "gcc_dwarf4": (("gcc", "-O2", "-gdwarf-4"), "dwp"),
    "gcc_dwarf5": (("gcc", "-O2", "-gdwarf-5"), "llvm-dwp"),
    "clang_dwarf4": (("clang", "-O2", "-gdwarf-4", "-fsplit-dwarf-inlining"), "llvm-dwp"),
    "clang_dwarf5": (("clang", "-O2", "-gdwarf-5", "-ffunction-sections"), "llvm-dwp"),
}
TYPE_UNITS = {
    "gcc_dwarf4": (("g++", "-O0", "-gdwarf-4", "-fdebug-types-section"), "dwp"),
    "clang_dwarf5": (("clang++", "-O0", "-gdwarf-5", "-fdebug-types-section"), "llvm-dwp"),
}
PLAIN = ("gcc", "-O2", "-gdwarf-4")


def run(*argv, cwd=None):
    subprocess.run([harness.need(argv[0]), *argv[1:]], cwd=cwd, check=True,
                   timeout=harness.DEADLINE)


def compile_in(folder, source, how, split=True):
    """Links a unit before the real one, so that no table of the real one starts at 0."""
    cc, *flags = how
    first = folder / f"first{os.path.splitext(source)[1]}"
    first.write_text(f'#define main first_main\n#include "{TYPED / source}"\n')
    flags += ["-g", "-w", "-D_GNU_SOURCE", *["-gsplit-dwarf"] * split]
    flags += ["-std=c++17"] * source.endswith(".cc")
    run(cc, *flags, "-c", "-o", folder / "first.o", first)
    run(cc, *flags, "-c", "-o", folder / "real.o", TYPED / source)
    run("objcopy", "--prefix-symbols=first_", folder / "first.o")
    run(cc, "-o", folder / "program", folder / "first.o", folder / "real.o", "-no-pie",
        "-Wl,--unresolved-symbols=ignore-all")
    return folder / "program"


@functools.cache
def build(source, how, split=True):
    return compile_in(harness.scratch(), source, how, split)


def package(program, tool):
    parts = sorted(program.parent.glob("*.dwo"))
    run(tool, "-o", f"{program}.dwp", *parts)
    os.chmod(f"{program}.dwp", 0o644)
    for part in parts:
        part.unlink()


class Split(Behaviour):
    def observe(self, program, probes, *options):
        """Each hit's probe, fields and the program's own frames; and the signatures."""
        trace = self.trace([*options, "--stack", *(probe.replace(":", f":{program}:", 1)
                                                   for probe in probes)], [program])
        listing = self.call([harness.tool("sdt-list"), *options, "--functions", "--json", program])
        stacks = [[(frame["symbol"], frame.get("source"), frame.get("line"))
                   for frame in hit["stack"] if frame.get("file") == str(program)]
                  for hit in trace.hits]
        signatures = {row["name"]: row["signature"] for row in harness.json_lines(listing.stdout)}
        hits = [(name, {key: "a pointer" if str(value).startswith("0x") else value
                        for key, value in fields.items()}) for name, fields in seen(trace)]
        return trace, (hits, stacks, signatures)


class Formats(Split):
    def check(self, source, how, packager, probes):
        """Returns the trace of the package."""
        _, whole = self.observe(build(source, how, split=False), probes)
        self.assertTrue(any(fields for _, fields in whole[0]) and any(whole[2].values()))
        program = compile_in(self.dir, source, how)
        self.assertEqual(self.observe(program, probes)[1], whole, "from .dwo files")
        package(program, packager)
        trace, packaged = self.observe(program, probes)
        self.assertEqual(packaged, whole, "from a .dwp file")
        return trace

    @once
    @each(BUILDS)
    def test_lines_variables_and_inlined_frames(self, case):
        trace = self.check("lines.c", *case, [*telling_lines(), line_of("between"),
                                              "uprobe:twice",
                                              line_of("memory") + "(label, own, counter)"])
        self.assertIn(105, [hit["args"].get("counter") for hit in trace.hits])
        self.assertTrue(any(hit["stack"][0].get("inlined") for hit in trace.hits))

    @once
    @each(TYPE_UNITS)
    def test_parameters_with_type_units(self, case):
        trace = self.check("classes.cc", *case, ["uprobe:t_*", "uretprobe:t_*"])
        self.assert_same(seen(trace), told(trace))

    @once
    @each(["packed", "unpacked"])
    def test_rust(self, kind):
        program = build_rust("greet.rs", "-g", f"-Csplit-debuginfo={kind}")
        self.assertTrue(list(program.parent.glob("*.dwp" if kind == "packed" else "*.dwo")))
        line = line_of("sum", "../greet.rs").replace("line:../", "")
        trace = self.trace([f"line:{program}:{line}(room, times)"], [program])
        self.assertEqual(trace.rows(), [tuple(map(int, line.split()))
                                        for line in trace.stdout.splitlines()])


class Places(Split):
    """`build` is where the program was compiled, and `store` is a folder of debug files."""

    def setUp(self):
        super().setUp()
        self.store = harness.scratch()
        self.program = compile_in(self.dir, "lines.c", PLAIN)
        self.probe = line_of("opening").replace(":", f":{self.program}:", 1) + "(count, name)"

    def assert_found(self, *options):
        trace = self.trace([*options, self.probe], [self.program])
        self.assertEqual(trace.rows(), [(4, "first"), (1, "second")])

    def assert_named(self, cause, *options):
        done = self.call(self.sdt_trace(*options, self.probe, "--", self.program), status=None)
        self.assertIn(cause, done.stdout + done.stderr)
        self.assertNotIn("with -g", done.stdout + done.stderr)

    def test_a_dwo_file_in_a_debug_dir(self):
        shutil.move(self.dir / "real.dwo", self.store)
        self.assert_named("the split DWARF in real.dwo is missing")
        self.assert_found("--debug-dir", harness.scratch(), "--debug-dir", self.store)

    @once
    def test_variables_are_checked_with_the_debug_dir_when_the_file_is_not_a_path(self):
        run("objcopy", "--only-keep-debug", self.program, self.store / "program.debug")
        run("objcopy", "--strip-debug", f"--add-gnu-debuglink={self.store}/program.debug",
            self.program)
        trace = self.trace(["--debug-dir", self.store, "uprobe:program:main(argc)"], [self.program])
        self.assertEqual(trace.rows(), [(1,)])

    @once
    def test_a_function_says_what_it_lacks(self):
        (self.dir / "real.dwo").unlink()
        trace = self.trace([f"uprobe:{self.program}:main"], [self.program])
        self.assertIn("real.dwo is missing, so parameters and inlined calls", trace.stderr)

    @once
    def test_a_package_in_a_relative_debug_dir(self):
        package(self.program, "dwp")
        shutil.move(f"{self.program}.dwp", self.store)
        self.assert_found("--debug-dir", os.path.relpath(self.store, self.dir))

    @once
    def test_a_tree_that_has_moved(self):
        for path in (self.program, self.dir / "real.dwo"):
            shutil.move(path, self.store)
        self.probe = self.probe.replace(str(self.dir), str(self.store))
        self.program = self.store / "program"
        self.assert_found()

    @once
    def test_a_wrong_file_is_named_and_passed_over(self):
        dwo = self.dir / "real.dwo"
        shutil.move(dwo, self.store)
        shutil.copy(build("lines.c", BUILDS["clang_dwarf4"][0]).parent / "real.dwo", dwo)
        self.assert_named("the split DWARF in real.dwo is from another build")
        self.assert_found("--debug-dir", self.store)
        dwo.unlink()
        os.mkfifo(dwo)
        self.assert_named("the split DWARF in real.dwo cannot be read")

    @each(["build_id", "debug_link", "mirror"])
    def test_a_debug_file(self, kind):
        """Its names, lines and skeletons, for probes, stacks and listings."""
        _, wanted = self.observe(self.program, ["uprobe:main(arg0)", line_of("opening")])
        notes = subprocess.check_output(["readelf", "-n", self.program], text=True)
        build_id = notes.partition("Build ID: ")[2].split()[0]
        debug_file = self.store / {
            "build_id": f".build-id/{build_id[:2]}/{build_id[2:]}.debug",
            "debug_link": "program.debug",
            "mirror": f"{str(self.dir)[1:]}/program.debug"}[kind]
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", self.program, debug_file)
        run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * (kind != "build_id"),
            self.program)
        self.call(self.sdt_trace(self.probe, "--", self.program), status=125)
        _, found = self.observe(self.program, ["uprobe:main(arg0)", line_of("opening")],
                                "--debug-dir", self.store)
        self.assertEqual(found, wanted)

    @once
    def test_a_debug_dir_has_to_be_a_folder(self):
        for path, cause in (self.program, "is not a folder"), (self.dir / "none", "No such file"):
            failure = self.call(self.sdt_trace("--debug-dir", path, self.probe, "--", self.program),
                                status=125)
            self.assertIn(cause, failure.stderr)
            failure = self.call([harness.tool("sdt-list"), "--debug-dir", path, self.program], 2)
            self.assertIn(cause, failure.stderr)
