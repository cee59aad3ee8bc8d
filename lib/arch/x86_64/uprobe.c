#include "arch/uprobe.h"

#include <asm/perf_regs.h>

#include "arch/x86_64/machine.h"

#define RED_ZONE 128
#define SYSCALL_UPROBE 336

#define OPCODE_NOP 0x90
#define OPCODE_ESCAPE 0x0f
#define OPCODE_MOVE_TO_SEGMENT 0x8e
#define OPCODE_SYSCALL 0x05 /* after the escape */
#define OPCODE_PUSH_FLAGS 0x9c
#define SEGMENT_SS 2
#define BYTE_OPERAND_SIZE 0x66

static const struct uprobe_register registers[] = {
	{"ax", 0, PERF_REG_X86_AX, false},
	{"dx", 1, PERF_REG_X86_DX, false},
	{"cx", 2, PERF_REG_X86_CX, false},
	{"bx", 3, PERF_REG_X86_BX, false},
	{"si", 4, PERF_REG_X86_SI, false},
	{"di", 5, PERF_REG_X86_DI, false},
	{"bp", 6, PERF_REG_X86_BP, false},
	{"sp", DWARF_RSP, PERF_REG_X86_SP, false},
	{"r8", 8, PERF_REG_X86_R8, false},
	{"r9", 9, PERF_REG_X86_R9, false},
	{"r10", 10, PERF_REG_X86_R10, false},
	{"r11", 11, PERF_REG_X86_R11, false},
	{"r12", 12, PERF_REG_X86_R12, false},
	{"r13", 13, PERF_REG_X86_R13, false},
	{"r14", 14, PERF_REG_X86_R14, false},
	{"r15", 15, PERF_REG_X86_R15, false},
	{"ip", DWARF_RIP, PERF_REG_X86_IP, false},
	{"flags", DWARF_RFLAGS, PERF_REG_X86_FLAGS, false},
	{"flags", DWARF_CONDITIONS, PERF_REG_X86_FLAGS, false},
};

static const uint8_t short_nop[] = {OPCODE_NOP};
static const uint8_t call_sized_nop[] = {0x0f, 0x1f, 0x44, 0x00, 0x00};
static const uint8_t long_nop[] = {0x66, 0x2e, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00};

static const uint8_t plain_prefixes[] = {0x64, 0x65, BYTE_OPERAND_SIZE, 0x67, 0xf2, 0xf3};
static const uint8_t refused_prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0xf0};

/*
 * The kernel refuses traps, port I/O, what is privileged, and what does not exist in 64-bit mode.
 */
static const uint8_t refused_opcodes[] = {
	0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0x2f, 0x37, 0x3f, 0x60, 0x61,
	0x6c, 0x6d, 0x6e, 0x6f, 0x82, 0x9a, 0xcc, 0xcd, 0xce, 0xcf, 0xd4, 0xd5, 0xd6,
	0xe4, 0xe5, 0xe6, 0xe7, 0xea, 0xec, 0xed, 0xee, 0xef, 0xf1, 0xf4, 0xfa, 0xfb,
};

/* Plain opcodes after which the kernel mends the pc or the stack: returns and indirect branches. */
static const uint8_t mended_opcodes[] = {0x9d, 0xc2, 0xc3, 0xca, 0xcb, 0xff};

static const uint8_t string_opcodes[] = {0xa4, 0xa5, 0xa6, 0xa7, 0xaa,
					 0xab, 0xac, 0xad, 0xae, 0xaf};
static const uint8_t repeat_prefixes[] = {0xf2, 0xf3};

#define IS_AMONG(byte, set) (memchr(set, byte, sizeof(set)) != NULL)
#define STARTS_WITH(code, size, bytes) \
	((size) >= sizeof(bytes) && memcmp(code, bytes, sizeof(bytes)) == 0)

const struct uprobe_register *uprobe_register(uint16_t dwarf_number)
{
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		if (registers[i].dwarf == dwarf_number)
			return &registers[i];
	return NULL;
}

const struct uprobe_register *uprobe_pc(void)
{
	return &registers[DWARF_RIP];
}

const struct uprobe_register *uprobe_sp(void)
{
	return &registers[DWARF_RSP];
}

int64_t uprobe_red_zone(void)
{
	return RED_ZONE;
}

bool uprobe_copies_part_of_word(void)
{
	return true;
}

const uint8_t *uprobe_trial_code(bool is_long, size_t *size)
{
	*size = is_long ? sizeof(long_nop) : sizeof(short_nop);
	return is_long ? long_nop : short_nop;
}

static bool is_direct_branch(uint8_t opcode)
{
	return (opcode & 0xf0) == 0x70 || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb;
}

/* The length of a VEX or EVEX prefix that starts with this byte, or 0. */
static size_t vector_prefix_length(uint8_t byte)
{
	return byte == 0xc5 ? 2 : byte == 0xc4 ? 3 : byte == 0x62 ? 4 : 0;
}

/* The kernel looks an AVX opcode up as if it were a plain one, and so may take it for a branch. */
static const char *vector_refusal(uint8_t opcode)
{
	if (IS_AMONG(opcode, refused_opcodes) || IS_AMONG(opcode, mended_opcodes) ||
	    is_direct_branch(opcode) || opcode == OPCODE_NOP)
		return "the kernel mistakes this vector instruction for another";
	return NULL;
}

static const char *opcode_refusal(const uint8_t *code, size_t size, bool has_operand_size,
				  bool repeats)
{
	size_t vector = vector_prefix_length(code[0]);
	uint8_t second = size > 1 ? code[1] : 0;

	if (vector)
		return vector < size ? vector_refusal(code[vector])
				     : "the instruction is cut short";
	if (IS_AMONG(code[0], refused_opcodes) ||
	    (code[0] == OPCODE_MOVE_TO_SEGMENT && (second >> 3 & 7) == SEGMENT_SS))
		return "the kernel does not probe traps, port I/O or privileged instructions";
	/*
	 * The kernel runs these by a single step, which would show in the flags or end a repeat
	 * early.
	 */
	if (code[0] == OPCODE_PUSH_FLAGS || (code[0] == OPCODE_ESCAPE && second == OPCODE_SYSCALL))
		return "the kernel's single step would change what this instruction does";
	if (repeats && IS_AMONG(code[0], string_opcodes))
		return "the kernel would report each repetition of this instruction";
	if (has_operand_size &&
	    (is_direct_branch(code[0]) || (code[0] == OPCODE_ESCAPE && (second & 0xf0) == 0x80)))
		return "the kernel does not probe a branch with an operand-size prefix";
	return NULL;
}

static bool long_nop_fits_page(uint64_t link_address)
{
	return link_address % page_size() + sizeof(long_nop) <= page_size();
}

/*
 * Whether the kernel has the uprobe system call, which lets it turn a long nop into a call. Outside
 * the kernel's own trampoline that system call only fails, with ENXIO.
 */
static bool kernel_makes_calls_of_nops(void)
{
	return syscall(SYSCALL_UPROBE) < 0 && errno == ENXIO;
}

const char *uprobe_refusal(const uint8_t *code, size_t size, uint64_t link_address,
			   const struct long_nop_test *test)
{
	bool has_operand_size = false, repeats = false;

	if (STARTS_WITH(code, size, long_nop) && long_nop_fits_page(link_address) &&
	    test->passes(test->context))
		return NULL;
	if (STARTS_WITH(code, size, call_sized_nop) && kernel_makes_calls_of_nops() &&
	    !test->passes(test->context))
		return "this kernel would turn the 5-byte nop into a call that overwrites the red "
		       "zone";
	for (size_t at = 0; at < MIN(size, INSTRUCTION_MAX); at++) {
		bool is_rex = (code[at] & 0xf0) == 0x40;

		if (IS_AMONG(code[at], refused_prefixes))
			return "the kernel does not probe an instruction with a lock, notrack or "
			       "segment prefix";
		if (!is_rex && !IS_AMONG(code[at], plain_prefixes))
			return opcode_refusal(code + at, size - at, has_operand_size, repeats);
		has_operand_size |= code[at] == BYTE_OPERAND_SIZE;
		repeats |= IS_AMONG(code[at], repeat_prefixes);
	}
	return "the instruction is cut short";
}

uint8_t uprobe_shift(const uint8_t *code, size_t size, uint64_t link_address,
		     const struct long_nop_test *test)
{
	const size_t shift = sizeof(short_nop);

	return STARTS_WITH(code, size, short_nop) &&
			       STARTS_WITH(code + shift, size - shift, long_nop) &&
			       long_nop_fits_page(link_address + shift) &&
			       test->passes(test->context)
		       ? (uint8_t)shift
		       : 0;
}
