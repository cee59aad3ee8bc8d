"""A Go program without symbols or DWARF, against its own run time and its unstripped twin."""

import functools
import os
import re
import struct
import subprocess
import unittest

import harness
from behaviour import Behaviour, each
from test_variables import line_of, once

SOURCE = "stripped.go"
STRIP = "-s -w"

# The build mode, the linker's flags, and whether the section headers go too.
BUILDS = {
    "plain": ("exe", STRIP, False),
    "without_sections": ("exe", STRIP, True),
    "pie_by_lld": ("pie", f"{STRIP} -linkmode=external -extldflags=-fuse-ld=lld", False),
}


@functools.cache
def build(mode="exe", linking=STRIP, without_sections=False):
    if "lld" in linking:
        harness.need("ld.lld")
        if harness.EMULATED:
            raise unittest.SkipTest("Go has no external linker in a guest")
    program = harness.scratch() / "stripped"
    subprocess.run([harness.need("go"), "build", f"-buildmode={mode}", f"-ldflags={linking}", "-o",
                    program, harness.TARGETS / SOURCE], check=True, timeout=5 * harness.DEADLINE,
                   env=os.environ | {"CGO_ENABLED": str(int("external" in linking))})
    if without_sections:
        image = bytearray(program.read_bytes())
        struct.pack_into("<Q", image, 40, 0)
        struct.pack_into("<HH", image, 60, 0, 0)
        program.write_bytes(image)
    return program


def line(mark):
    return line_of(mark, f"../{SOURCE}").replace("../", "")


class Stripped(Behaviour):
    GRAMS = [100, 200, 300, 400, 500]

    def check_calls(self, program):
        trace = self.trace([f"uprobe:{program}:main.weigh(grams=arg0)",
                            f"uretprobe:{program}:main.weigh"], [program])
        self.assertEqual(trace.values("grams", probe="uprobe:main.weigh"), self.GRAMS)
        self.assertEqual(trace.values("retval", probe="uretprobe:main.weigh"),
                         [2 * grams for grams in self.GRAMS])
        self.assertTrue(any("duration" in hit for hit in trace.hits))
        return trace

    def test_calls(self):
        self.assert_native(self.check_calls(build()))

    @once
    @each(BUILDS)
    def test_calls_and_stacks(self, how):
        program = build(*how)
        self.check_calls(program)
        trace = self.trace(["--stack", f"uprobe:{program}:main.weigh"], [program])
        for hit, told in zip(trace.hits, trace.stdout.splitlines(), strict=True):
            # The run time hides the wrapper that starts a goroutine.
            callers = [f"{frame['symbol'].removesuffix('.abi0')}:{frame['line']}"
                       for frame in hit["stack"][1:]
                       if not re.search(r"main\.main\.(func|gowrap)", frame["symbol"])]
            self.assertEqual(callers, told.split()[2:])
            self.assertEqual(hit["stack"][1]["source"], str(harness.TARGETS / SOURCE))
            self.assertTrue(hit["stack"][1]["inlined"])
            self.assertFalse(hit.get("stack_cut"))

    @once
    def test_lines(self):
        lines = [line(mark) for mark in ("inlined", "opening", "add")]
        trace = self.trace(lines, [build()])
        self.assertEqual([hit["probe"] for hit in trace.hits], lines * len(self.GRAMS))
        failure = self.call(self.sdt_trace(f"line:{build()}:{SOURCE}:2", "--", build()), status=125)
        self.assertIn(f"the nearest is {SOURCE}:", failure.stderr)

    @once
    def test_inlined_copies_are_owned_up_to(self):
        program = build()
        self.assertNotIn("inlined", self.trace([f"uprobe:{program}:main.weigh"], [program]).stderr)
        self.assertIn("inlined are not seen",
                      self.trace([f"uprobe:{program}:main.double"], [program]).stderr)
        argv = self.sdt_trace(f"uprobe:{program}:main.wrap", "--", program)
        self.assertIn("only inlined copies", self.call(argv, status=125).stderr)

    @once
    def test_assembly_does_not_pass_for_go(self):
        trace = self.trace([f"uprobe:{build()}:runtime.exit.abi0(arg0)"], [build()])
        self.assertEqual(trace.rows(), [(None,)])


class Listing(harness.Case):
    def list(self, program, status=0):
        return self.call([harness.tool("sdt-list"), "--functions", "--json", program], status)

    def test_the_functions_are_those_of_the_symbol_table(self):
        whole = build(linking="-w")
        stripped = self.dir / "stripped"
        self.call([harness.need("strip"), "-o", stripped, whole])
        listings = [self.list(program) for program in (whole, stripped)]
        wanted, found = ({(row["name"], row["address"], row["size"])
                          for row in harness.json_lines(listing.stdout)
                          # The table spells generic and generated names in its own way.
                          if not re.search(r"\[|·|\.\.|^(go|type):|NonGoWrapper", row["name"])}
                         for listing in listings)
        self.assertGreater(len(wanted), 1000)
        self.assertEqual(found, wanted)
        self.assertEqual(listings[1].stderr, "")

    def test_a_table_that_cannot_be_read_is_named(self):
        image = build().read_bytes()
        start = re.search(rb"[\xf0\xf1\xfa]\xff\xff\xff\0\0[\1\4]\x08", image).start()
        for offset, damage, cause in [(0, b"\xfb", "from before Go 1.16"),
                                      (0, b"\xf7", "an unknown format"),
                                      (12, b"\1", "is damaged")]:
            program = self.dir / f"changed-{damage.hex()}"
            program.write_bytes(image[:start + offset] + damage + image[start + offset + 1:])
            program.chmod(0o755)
            self.assertIn(cause, self.list(program, status=1).stderr)
            argv = [harness.tool("sdt-trace"), f"uprobe:{program}:main.main", "--", program]
            self.assertIn(cause, self.call(argv, status=125).stderr)
