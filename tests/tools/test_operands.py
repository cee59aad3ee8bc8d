"""Every x86-64 operand form, in hand-written notes, with junk wherever a reader could slip."""

import functools
import re
import struct

import harness
from behaviour import MONITORED, OWN_FAILURE, Behaviour, each, only, x86_64_only

JUNK = 0xF1E2D3C4B5A69788


def bits(code, value):
    return int.from_bytes(struct.pack(code, value), "little")


def load(register, value=JUNK):
    return f"movabs ${value}, %{register}"


TO_XMM1 = "movq %rax, %xmm1"
AT_TABLE = "lea table(%rip), %rax"

# name: (instructions before the marker, operand, value or None where there can be none)
FORMS = {
    "u64": ([load("rax")], "8@%rax", JUNK),
    "i64": ([load("r15")], "-8@%r15", JUNK - (1 << 64)),
    "u32": ([load("rcx")], "4@%ecx", 0xB5A69788),
    "i32": ([load("r8")], "-4@%r8d", 0xB5A69788 - (1 << 32)),
    "u16": ([load("rdx")], "2@%dx", 0x9788),
    "i16": ([load("r9")], "-2@%r9w", 0x9788 - (1 << 16)),
    "u8": ([load("rsi")], "1@%sil", 0x88),
    "i8": ([load("r10")], "-1@%r10b", 0x88 - 256),
    "high_byte": ([load("rax")], "1@%ah", 0x97),
    "signed_high_byte": ([load("rbx")], "-1@%bh", 0x97 - 256),
    "narrower_than_its_register": ([load("rdi")], "-2@%rdi", 0x9788 - (1 << 16)),
    "no_size": ([load("rax", 12345)], "%rax", 12345),
    "constant": ([], "-4@$-1", -1),
    "unsigned_constant": ([], "1@$-1", 255),
    "hexadecimal_constant": ([], "4@$0x10", 16),
    "wide_constant": ([], "8@$18446744073709551615", (1 << 64) - 1),
    "least_constant": ([], "-8@$-9223372036854775808", -(1 << 63)),
    "top_of_stack": (["movq $77, (%rsp)"], "8@(%rsp)", 77),
    "red_zone": (["movl $-5, -128(%rsp)"], "-4@-128(%rsp)", -5),
    "sum_of_offsets": (["mov %rsp, %rbp", "movq $-9, -4(%rbp)"], "-8@-8+4(%rbp)", -9),
    "scaled_index": (["lea table+96(%rip), %rbp", "mov $1, %eax"], "1@-96(%rbp,%rax,8)", 30),
    "negative_index": (["lea table+12(%rip), %rdx", "mov $-2, %rcx"], "-4@(%rdx,%rcx,4)", -20),
    "unscaled_index": ([AT_TABLE, "mov $8, %r12d"], "4@(%rax,%r12)", 30),
    "narrow_memory": ([AT_TABLE], "-1@4(%rax)", -20),
    "symbol": ([], "4@table(%rip)", 10),
    "symbol_plus_offset": ([], "4@table+8(%rip)", 30),
    "offset_plus_symbol": ([], "-4@4+table(%rip)", -20),
    "function_static": ([], "4@count.0(%rip)", 99),
    "thread_local": (["movl $31, %fs:local@tpoff"], "4@%fs:local@tpoff", 31),
    "double_in_register": ([load("rax", bits("d", -1.25))], "8f@%rax", -1.25),
    "float_in_register": ([load("rax", 7 << 32 | bits("f", 0.5))], "4f@%eax", 0.5),
    "float_in_vector": ([load("rax", 7 << 32 | bits("f", 2.5)), TO_XMM1], "4f@%xmm1", 2.5),
    "double_in_vector": ([load("rax", bits("d", 1e100)), TO_XMM1], "8f@%xmm1", 1e100),
    "integer_in_vector": ([load("rax"), "movq %rax, %xmm0"], "8@%xmm0", JUNK),
    "double_in_memory": ([load("rax", bits("d", 3.5)), "mov %rax, (%rsp)"], "8f@(%rsp)", 3.5),
    "unreadable_memory": (["xor %eax, %eax"], "8@16(%rax)", None),
    "unknown_symbol": ([], "4@nowhere(%rip)", None),
    "unknown_register": ([], "8@%bogus", None),
    "ambiguous_static": ([], "4@twice(%rip)", None),
    "too_wide": ([AT_TABLE], "16@(%rax)", None),
}

ABSOLUTE_FORMS = {
    "indexed_table": (["mov $2, %eax"], "4@table(,%rax,4)", 30),
    "bare_symbol": ([], "-4@table+4", -20),
}

DATA = """
	.data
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

SAVED = ["rbx", "rbp", "r12", "r15", "rax"]


@functools.cache
def assemble(body, *flags):
    """A program whose main() is `body`, with two more files that each have a static `twice`."""
    main = "\n".join(["BEGIN main", *(f"push %{register}" for register in SAVED), body,
                      *(f"pop %{register}" for register in reversed(SAVED)),
                      "xor %eax, %eax", "ret", "END main", DATA])
    folder = harness.scratch()
    sources = {"main.S": main, "one.S": STATIC.format(1), "two.S": STATIC.format(2)}
    for name, text in sources.items():
        (folder / name).write_text(f'#include "x86_64/note.inc"\n{text}\n')
    return harness.build(*(folder / name for name in sources), flags=flags)


def markers(forms):
    """Each operand stands between two constants, which a bad one must not take down with it."""
    return "\n".join("\n".join([*setup, f'MARK {name}, "-4@$1 {operand} -4@$2"', ".nops 4"])
                     for name, (setup, operand, _) in forms.items())


@x86_64_only
class Operands(Behaviour):
    def check(self, forms, *flags):
        trace = self.trace(["test:*"], [assemble(markers(forms), *flags)])
        self.assertEqual([hit["probe"] for hit in trace.hits], [f"test:{name}" for name in forms])
        for hit, (_, operand, value) in zip(trace.hits, forms.values()):
            # Fetch arguments have no index register, no thread pointer and no vector register.
            if self.in_kernel and re.search(r",%|%fs|%xmm", operand):
                value = None
            with self.subTest(operand):
                self.assertEqual(hit["args"], {"arg0": 1, "arg1": value, "arg2": 2}, hit)
                self.assertEqual(list(hit.get("errors", {})), ["arg1"] if value is None else [])
        self.assert_native(trace, len(forms))

    def test_position_independent(self):
        self.check(FORMS, "-pie")

    def test_fixed_address(self):
        self.check(FORMS | ABSOLUTE_FORMS, "-no-pie")

    def test_stripped_file_has_only_dynamic_symbols(self):
        self.check({"exported": FORMS["offset_plus_symbol"],
                    "lost": ([], "4@count.0(%rip)", None)}, "-s", "-rdynamic")

    def test_operands_belong_to_the_site(self):
        body = f"""{load("rax")}
            MARK same, "-1@%al"
            .nops 4
            MARK same, "2@%ax 4@$7"
            .nops 4
            MARK same
            .nops 4"""
        trace = self.trace(["test:same"], [assemble(body)])
        self.assertEqual(trace.rows(), [(0x88 - 256,), (0x9788, 7), ()])

    @only(*MONITORED)
    def test_thousands_of_sites(self):
        """More trampolines and slots than any one chunk near the code is likely to hold."""
        body = "\n".join(f'MARK many, "4@${i} 8@%rsp"\n.nops 4' for i in range(5000))
        trace = self.trace(["test:many(arg0, buf(arg1, 0))"], [assemble(body)])
        self.assert_same(trace.values(), range(5000))
        self.assert_native(trace, 5000)

    @each({"up": 0x3000, "down": -0x800})
    def test_base_moves_site_and_semaphore(self, shift):
        body = f"""movzwl semaphore(%rip), %eax
            MARK moved, "4@%eax", semaphore, {shift}
            .nops 4"""
        self.assertEqual(self.trace(["test:moved"], [assemble(body)]).rows(), [(1,)])

    NO_NOP = """1: mov $5, %eax
        NOTE stale, 1b, ""
        MARK sound, "4@%eax"
        .nops 4"""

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
        body = f"""{load("r11")}
            movq $5, (%rsp)
            MARK plain
            .nops 4"""
        trace = self.trace(["test:plain(u64(%r11), i8(%r11), *%rsp)"], [assemble(body)])
        self.assertEqual(trace.rows(), [(JUNK, 0x88 - 256, 5)])
