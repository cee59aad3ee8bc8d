"""Every operand form, in hand-written notes, with junk wherever a reader could slip."""

import functools
import re

import harness
import machine
import operands_aarch64
import operands_x86_64
from behaviour import MONITORED, OWN_FAILURE, Behaviour, each, only
from operands import JUNK

own = machine.pick(x86_64=operands_x86_64, aarch64=operands_aarch64)
MACROS = machine.pick(x86_64="note.inc", aarch64="aarch64/macros.inc")

DATA = """
	.data
	.balign 16
	.globl table
	.type table, @object
table:	.long 10, -20, 30, 40
	.size table, 16
	.type count.0, @object
count.0: .long 99
	.size count.0, 4
semaphore: .short 0
	.section .tbss, "awT", @nobits
	.zero 24
	.type local, @object
local:	.zero 4
	.size local, 4
"""

STATIC = """
	.data
	.type twice, @object
twice:	.long {}
	.size twice, 4
"""


@functools.cache
def assemble(body, *flags):
    """A program whose main() is `body`, with two more files that each have a static `twice`."""
    main = "\n".join(["BEGIN main", *own.ENTER, body, *own.LEAVE, "END main", DATA])
    folder = harness.scratch()
    sources = {"main.S": main, "one.S": STATIC.format(1), "two.S": STATIC.format(2)}
    for name, text in sources.items():
        (folder / name).write_text(f'#include "{MACROS}"\n{text}\n')
    return harness.build(*(folder / name for name in sources), flags=flags)


def mark(name, operands="", *more):
    """A marker with room for a jump. `$` stands for whatever comes before a constant."""
    words = [name, f'"{operands.replace("$", own.CONSTANT)}"', *map(str, more)]
    return f"\nMARK {', '.join(words)}\n{own.ROOM}\n"


def markers(forms):
    """Each operand stands between two constants, which a bad one must not take down with it."""
    return "\n".join("\n".join(setup) + mark(name, f"-4@$1 {operand} -4@$2")
                     for name, (setup, operand, _) in forms.items())


class Operands(Behaviour):
    def check(self, forms, *flags):
        trace = self.trace(["test:*"], [assemble(markers(forms), *flags)])
        self.assertEqual([hit["probe"] for hit in trace.hits], [f"test:{name}" for name in forms])
        for hit, (_, operand, value) in zip(trace.hits, forms.values()):
            if self.in_kernel and re.search(own.BEYOND_THE_KERNEL, operand):
                value = None
            with self.subTest(operand):
                self.assertEqual(hit["args"], {"arg0": 1, "arg1": value, "arg2": 2}, hit)
                self.assertEqual(list(hit.get("errors", {})), ["arg1"] if value is None else [])
        self.assert_native(trace, len(forms))

    def test_position_independent(self):
        self.check(own.FORMS, "-pie")

    def test_fixed_address(self):
        self.check(own.FORMS | own.ABSOLUTE_FORMS, "-no-pie")

    def test_stripped_file_has_only_dynamic_symbols(self):
        self.check({"exported": own.FORMS["offset_plus_symbol"],
                    "lost": (*own.FORMS["function_static"][:2], None)}, "-s", "-rdynamic")

    def test_operands_belong_to_the_site(self):
        body = (own.load(own.SCRATCH) + mark("same", f"-1@{own.SIZED[1]}")
                + mark("same", f"2@{own.SIZED[2]} 4@$7") + mark("same"))
        trace = self.trace(["test:same"], [assemble(body)])
        self.assertEqual(trace.rows(), [(0x88 - 256,), (0x9788, 7), ()])

    @only(*MONITORED)
    def test_thousands_of_sites(self):
        """More trampolines and slots than any one chunk near the code is likely to hold."""
        body = "\n".join(mark("many", f"4@${i} 8@{own.STACK_POINTER}") for i in range(5000))
        trace = self.trace(["test:many(arg0, buf(arg1, 0))"], [assemble(body)])
        self.assert_same(trace.values(), range(5000))
        self.assert_native(trace, 5000)

    @each({"up": 0x3000, "down": -0x800})
    def test_base_moves_site_and_semaphore(self, shift):
        body = own.LOAD_SEMAPHORE + mark("moved", f"4@{own.SIZED[4]}", "semaphore", shift)
        self.assertEqual(self.trace(["test:moved"], [assemble(body)]).rows(), [(1,)])

    NO_NOP = f'1: {own.LOAD_5}\nNOTE stale, 1b, ""' + mark("sound", f"4@{own.SIZED[4]}")

    def test_site_without_a_nop_is_refused_alone(self):
        trace = self.trace(["test:*"], [assemble(self.NO_NOP)])
        self.assertEqual([(hit["probe"], hit["args"]) for hit in trace.hits],
                         [("test:sound", {"arg0": 5})])
        self.assertEqual(trace.sites["refused"], 1)
        self.assertIn("test:stale", trace.stderr + str(trace.of("warning")))

    def test_probe_with_only_refused_sites_fails(self):
        result = self.call(self.sdt_trace("test:stale", "--", assemble(self.NO_NOP)), OWN_FAILURE)
        self.assertRegex(result.stderr, r"test:stale.*nop")

    def test_registers_as_fields(self):
        body = f"{own.load(own.SCRATCH)}\n{own.STORE_5}" + mark("plain")
        trace = self.trace([f"test:plain(u64(%{own.SCRATCH}), i8(%{own.SCRATCH}), *{machine.SP})"],
                           [assemble(body)])
        self.assertEqual(trace.rows(), [(JUNK, 0x88 - 256, 5)])
