"""A guarded marker fires exactly, however its program was compiled and linked."""

import itertools

import harness
import machine
from behaviour import Behaviour, each

ROUNDS = 100
COMPILERS = ["gcc", "clang"]
LINKERS = ["bfd", "gold", "lld", "mold"]
IN_BSS = '-DSEMAPHORE_SECTION=".bss.semaphores"'

SHAPES = {
    "pie": ["-fPIE", "-pie"],
    "fixed": ["-fno-pie", "-no-pie"],
    "static": ["-static"],
    "stripped": ["-s"],
    "lto": ["-flto"],
    "collected": ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"],
}


def programs():
    """Every shape with every compiler and linker. The level of optimisation alternates."""
    matrix = {}
    for cc, linker, shape in itertools.product(COMPILERS, LINKERS, SHAPES):
        if (cc, linker, shape) == ("gcc", "lld", "lto"):
            continue  # lld cannot load gcc's plug-in
        level = ["-O0", "-O2"][(COMPILERS.index(cc) + LINKERS.index(linker)) % 2]
        matrix[f"{cc}{level}_{linker}_{shape}"] = (cc, linker, [level, *SHAPES[shape]])
    matrix["gcc_static_pie"] = ("gcc", "bfd", ["-static-pie"])
    matrix["gcc_protected"] = ("gcc", "bfd", [machine.PROTECTED])
    matrix["gcc_no_unwind_tables"] = ("gcc", "bfd", ["-s", "-fno-asynchronous-unwind-tables"])
    matrix["gcc_one_code_segment"] = ("gcc", "bfd", ["-Wl,-z,noseparate-code"])
    matrix["gcc_huge_alignment"] = ("gcc", "bfd", ["-Wl,-z,max-page-size=0x200000"])
    for linker in LINKERS:
        matrix[f"gcc_{linker}_bss"] = ("gcc", linker, [IN_BSS])
    return matrix


def libraries():
    matrix = {f"{cc}_{linker}": (cc, linker, []) for cc in COMPILERS for linker in LINKERS}
    matrix |= {f"gcc_{linker}_bss": ("gcc", linker, [IN_BSS]) for linker in LINKERS}
    return matrix


def build(sources, cc, linker, flags, name=None):
    harness.need(f"ld.{linker}")
    return harness.build(*sources, cc=cc, flags=[f"-fuse-ld={linker}", *flags], name=name)


class Guarded(Behaviour):
    def check(self, program):
        trace = self.trace(["test:guarded(arg0, arg1, arg2, str(arg3))"], [program, ROUNDS])
        # The kernel counts a site in each mapping of its page, and lld and mold can make two.
        self.assertRegex(trace.stdout,
                         rf"^fired {ROUNDS} semaphore {'[12]' if self.in_kernel else 1}\n\Z")
        self.assert_same(trace.rows(), [(i, -1000000007 * i, -i, "text") for i in range(ROUNDS)])
        self.assertEqual(trace.sites["refused"], 0)

    @each(programs())
    def test_program(self, toolchain):
        self.check(build(["guarded_main.c", "guarded.c"], *toolchain))

    @each(libraries())
    def test_library(self, toolchain):
        cc, linker, flags = toolchain
        library = build(["guarded.c"], cc, linker, ["-shared", "-fPIC", *flags], "libguarded.so")
        self.check(harness.build("guarded_main.c", flags=[library]))


class Untraced(harness.Case):
    def test_the_guard_is_real(self):
        program = harness.build("guarded_main.c", "guarded.c")
        self.assertEqual(self.call([program, ROUNDS]).stdout, "fired 0 semaphore 0\n")
