"""Probes given before a launch are armed before the first instruction."""

import functools
import re
import struct

import elf
import harness
import machine
import puppet
from behaviour import EVERY, MONITORED, USUAL, Behaviour, each, only

STAGES = ["resolver", "preinit", "constructor", "main"]
EARLY = "test:early(stage=str(arg0))"


class Early(Behaviour):
    @each({"pie": [], "fixed": ["-fno-pie", "-no-pie"], "static": ["-static"],
           "static_pie": ["-static-pie"], "bound_now": ["-Wl,-z,now"], "lld": ["-fuse-ld=lld"]})
    def test_program(self, flags):
        trace = self.trace([EARLY], [harness.build("early.c", flags=flags)])
        self.assertEqual(trace.stdout.split(), STAGES)
        self.assertEqual(trace.values("stage"), STAGES)
        self.assert_native(trace, 1)

    @only(*MONITORED)
    def test_program_behind_an_exec(self):
        trace = self.trace([EARLY], ["env", harness.build("early.c")])
        self.assertEqual(trace.values("stage"), STAGES)

    def test_program_given_to_the_loader(self):
        """The kernel then maps only the loader, and the loader maps the program."""
        program = harness.build("early.c")
        self.assertEqual(self.trace([EARLY], [interpreter(program), program]).values("stage"),
                         STAGES)

    @each(["bfd", "lld", "mold"])
    def test_linked_library(self, linker):
        library = puppet.plugin(f"-fuse-ld={linker}")
        program = harness.build("early.c", flags=["-Wl,--no-as-needed", library])
        trace = self.trace(["test:plugin(stage=str(arg0))"], [program])
        self.assertEqual(trace.values("stage"), ["resolver", "constructor", "destructor"])

    @only(*MONITORED)
    def test_preloaded_library(self):
        trace = self.trace(["test:plugin(stage=str(arg0))"],
                           ["env", f"LD_PRELOAD={puppet.plugin()}", "true"])
        self.assertEqual(trace.values("stage"), ["resolver", "constructor", "destructor"])


def interpreter(program):
    return re.search(r"interpreter: (.*)\]", elf.binutils("readelf", "-l", program))[1]


def add_markers(path, addresses):
    """Gives a file the marker test:nop_ADDRESS at each address, and leaves its segments alone."""
    notes = b""
    for address in addresses:
        body = struct.pack("3Q", address, 0, 0) + f"test\0nop_{address}\0\0".encode()
        notes += struct.pack("3I8s", 8, len(body), 3, b"stapsdt") + body + bytes(-len(body) % 4)
    section = harness.scratch() / "notes"
    section.write_bytes(notes)
    elf.binutils("objcopy", f"--add-section=.note.stapsdt={section}", path)


class Loader(Behaviour):
    backends = EVERY

    executed_nops = None

    def test_first_instruction_of_a_static_program(self):
        """On aarch64, bfd would take a program's only data for the GOT that RELRO protects."""
        program = harness.build(machine.own("bare.S"),
                                flags=["-nostdlib", "-static", "-Wl,-z,norelro"])
        trace = self.trace(["test:bare"], [program, "a", "b"], status=1)
        self.assertEqual(trace.rows(), [(3,)])
        self.assert_native(trace, 1)

    def test_first_instruction_of_an_interpreter(self):
        loader = harness.build(machine.own("loader.S"),
                               flags=["-nostdlib", "-shared", "-Wl,-e,_start"])
        program = harness.build(machine.own("bare.S"),
                                flags=["-nostdlib", "-pie", f"-Wl,-I,{loader}"])
        trace = self.trace(["test:*"], [program, "a"], status=1)
        self.assertEqual([(hit["probe"], hit["file"], hit["args"]) for hit in trace.hits],
                         [("test:loader", str(loader), {"arg0": 2}),
                          ("test:bare", str(program), {"arg0": 2})])

    @classmethod
    @functools.cache
    def program_with_private_loader(cls):
        loader = harness.readable(interpreter(harness.build("early.c")))
        return loader, harness.build("early.c", flags=[f"-Wl,-I,{loader}"])

    @only(*USUAL)
    def test_inside_the_real_loader(self):
        """Markers on the nops that a copy of ld.so executes anyway, against a single-step count."""
        loader, program = self.program_with_private_loader()
        if Loader.executed_nops is None:
            steps = self.call([harness.build("assembly/count_nops.c"), program])
            Loader.executed_nops = list(map(int, steps.stdout.split()))
            add_markers(loader, set(Loader.executed_nops))
        if not Loader.executed_nops:
            self.skipTest("this loader executes no nop that could be a marker")
        trace = self.trace(["test:nop_*", EARLY], [program])
        self.assertEqual(trace.values("stage", probe="test:early"), STAGES)
        # The single-stepping ends at the entry point. The loader may bind a few calls between that
        # and the program's constructors.
        before_entry = trace.hits[:trace.hits.index(trace.select(probe="test:early")[2])]
        self.assertEqual([hit["probe"] for hit in before_entry
                          if hit["file"] == str(loader)][:len(Loader.executed_nops)],
                         [f"test:nop_{address}" for address in Loader.executed_nops])
