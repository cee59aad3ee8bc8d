"""The operand forms of aarch64, and the instructions that test_operands.py puts around them."""

from operands import JUNK, bits


def load(register, value=JUNK):
    return f"CONSTANT {register}, {value}"


TO_V1 = "fmov d1, x0"
AT_TABLE = "ADDRESS x0, table"
PAGE_OF_TABLE = "adrp x0, table"

FORMS = {
    "u64": ([load("x0")], "8@x0", JUNK),
    "i64": ([load("x30")], "-8@x30", JUNK - (1 << 64)),
    "u32": ([load("x16")], "4@x16", 0xB5A69788),
    "i32": ([load("x17")], "-4@x17", 0xB5A69788 - (1 << 32)),
    "u16": ([load("x18")], "2@x18", 0x9788),
    "i16": ([load("x29")], "-2@x29", 0x9788 - (1 << 16)),
    "u8": ([load("x1")], "1@x1", 0x88),
    "i8": ([load("x10")], "-1@x10", 0x88 - 256),
    "narrow_register": ([load("x2")], "-4@w2", 0xB5A69788 - (1 << 32)),
    "narrower_than_its_register": ([load("x3")], "2@w3", 0x9788),
    "zero_register": ([], "8@xzr", 0),
    "narrow_zero_register": ([], "-4@wzr", 0),
    "no_size": ([load("x0", 12345)], "x0", 12345),
    "constant": ([], "-4@-1", -1),
    "constant_like_a_register": ([load("x5")], "4@5", 5),
    "marked_constant": ([], "-4@#7", 7),
    "unsigned_constant": ([], "1@-1", 255),
    "hexadecimal_constant": ([], "4@0x10", 16),
    "wide_constant": ([], "8@18446744073709551615", (1 << 64) - 1),
    "least_constant": ([], "-8@-9223372036854775808", -(1 << 63)),
    "top_of_stack": (["mov x0, 77", "str x0, [sp]"], "8@[sp]", 77),
    "stack_slot": (["mov x0, -5", "str x0, [sp, 112]"], "-8@[sp, 112]", -5),
    "marked_offset": ([AT_TABLE], "4@[x0, #8]", 30),
    "negative_offset": (["ADDRESS x29, table + 12"], "-4@[x29, -8]", -20),
    "index": ([AT_TABLE, "mov x1, 4"], "-1@[x0, x1]", -20),
    "scaled_index": (["ADDRESS x16, table", "mov x17, 2"], "4@[x16, x17, lsl 2]", 30),
    "negative_index": (["ADDRESS x2, table + 12", "mov x30, -2"], "-4@[x2, x30, lsl #2]", -20),
    "narrow_memory": ([AT_TABLE], "-1@[x0, 4]", -20),
    "symbol": ([PAGE_OF_TABLE], "4@[x0, :lo12:table]", 10),
    "offset_plus_symbol": ([PAGE_OF_TABLE], "-4@[x0, #:lo12:4+table]", -20),
    "symbol_plus_offset": ([PAGE_OF_TABLE], "4@[x0, #:lo12:table+8]", 30),
    "function_static": (["adrp x1, count.0"], "4@[x1, #:lo12:count.0]", 99),
    "double_in_register": ([load("x0", bits("d", -1.25))], "8f@x0", -1.25),
    "float_in_register": ([load("x0", 7 << 32 | bits("f", 0.5))], "4f@x0", 0.5),
    "float_in_vector": ([load("x0", 7 << 32 | bits("f", 2.5)), TO_V1], "4f@s1", 2.5),
    "double_in_vector": ([load("x0", bits("d", 1e100)), TO_V1], "8f@v1", 1e100),
    "integer_in_vector": ([load("x0"), "fmov d0, x0"], "-8@v0", JUNK - (1 << 64)),
    "last_vector": ([load("x0"), "fmov d31, x0"], "8@d31", JUNK),
    "double_in_memory": ([load("x0", bits("d", 3.5)), "str x0, [sp]"], "8f@[sp]", 3.5),
    "unreadable_memory": (["mov x0, 0"], "8@[x0, 16]", None),
    "section_anchor": ([PAGE_OF_TABLE], "4@[x0, #:lo12:.LANCHOR2]", None),
    "unknown_register": ([], "8@x31", None),
    "ambiguous_static": ([PAGE_OF_TABLE], "4@[x0, #:lo12:twice]", None),
    "too_wide": ([AT_TABLE], "16@[x0]", None),
}

ABSOLUTE_FORMS = {}

# Fetch arguments have no index register and no vector register.
BEYOND_THE_KERNEL = r", x|@[vds]\d"

ENTER = ["stp x29, x30, [sp, -16]!", "sub sp, sp, 128"]
LEAVE = ["add sp, sp, 128", "ldp x29, x30, [sp], 16", "mov x0, 0", "ret"]

ROOM = ""
CONSTANT = ""

# The register that load() fills, by its name and as an operand of each size.
SCRATCH = "x0"
SIZED = {1: "x0", 2: "x0", 4: "w0"}

LOAD_SEMAPHORE = "adrp x0, semaphore; ldrh w0, [x0, :lo12:semaphore]"
LOAD_5 = "mov x0, 5"
STORE_5 = "mov x1, 5; str x1, [sp]"
STACK_POINTER = "sp"
