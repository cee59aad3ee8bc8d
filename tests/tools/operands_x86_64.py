"""The operand forms of x86-64, and the instructions that test_operands.py puts around them."""

from operands import JUNK, bits


def load(register, value=JUNK):
    return f"movabs ${value}, %{register}"


TO_XMM1 = "movq %rax, %xmm1"
AT_TABLE = "lea table(%rip), %rax"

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

# Fetch arguments have no index register, no thread pointer and no vector register.
BEYOND_THE_KERNEL = r",%|%fs|%xmm"

SAVED = ["rbx", "rbp", "r12", "r15", "rax"]
ENTER = [f"push %{register}" for register in SAVED]
LEAVE = [*(f"pop %{register}" for register in reversed(SAVED)), "xor %eax, %eax", "ret"]

ROOM = ".nops 4"
CONSTANT = "$"

# The register that load() fills, by its name and as an operand of each size.
SCRATCH = "rax"
SIZED = {1: "%al", 2: "%ax", 4: "%eax"}

LOAD_SEMAPHORE = "movzwl semaphore(%rip), %eax"
LOAD_5 = "mov $5, %eax"
STORE_5 = "movq $5, (%rsp)"
STACK_POINTER = "%rsp"
