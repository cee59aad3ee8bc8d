/* All that libsdtprovider knows of a processor. */
#include <elf.h>

#include "sdt/internal.h"

#define CFA_IS(reg, offset) 0x0c, (reg), (offset)
#define SAVED_BELOW_CFA(reg, words) 0x80 | (reg), (words)

#if defined(__x86_64__) && defined(__LP64__)

#define ENDBR64 0xf3, 0x0f, 0x1e, 0xfa
#define NOP 0x90
#define NOP10 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0
#define NOP_SIGNATURE 0x0f, 0x1f, 0x40, 0x53
#define RET 0xc3
#define INT3_4 0xcc, 0xcc, 0xcc, 0xcc
#define RSP 7
#define RIP 16
#define INDIRECT_BRANCH_TRACKING 1
#define SHADOW_STACK 2

const struct sdt_machine *sdt_machine(void)
{
	static const struct sdt_machine x86_64 = {
		.elf_machine = EM_X86_64,
		/* The same three nops as in sdt.h. */
		.stub = {ENDBR64, NOP, NOP10, NOP_SIGNATURE, RET, INT3_4, INT3_4, INT3_4},
		.site_offset = 4,
		.places = {"%rdi", "%rsi", "%rdx", "%rcx", "%r8", "%r9", "8(%rsp)", "16(%rsp)",
			   "24(%rsp)", "32(%rsp)", "40(%rsp)", "48(%rsp)"},
		.return_column = RIP,
		.frame_rules = {CFA_IS(RSP, 8), SAVED_BELOW_CFA(RIP, 1)},
		.property = 0xc0000002, /* GNU_PROPERTY_X86_FEATURE_1_AND */
		.protections = INDIRECT_BRANCH_TRACKING | SHADOW_STACK,
	};

	return &x86_64;
}

#elif defined(__AARCH64EL__) && defined(__LP64__)

#define BTI_C 0x5f, 0x24, 0x03, 0xd5
#define NOP 0x1f, 0x20, 0x03, 0xd5
#define RET 0xc0, 0x03, 0x5f, 0xd6
#define LR 30
#define SP 31
#define BRANCH_TARGETS 1
#define GUARDED_CONTROL_STACK 4

const struct sdt_machine *sdt_machine(void)
{
	static const struct sdt_machine aarch64 = {
		.elf_machine = EM_AARCH64,
		.stub = {BTI_C, NOP, RET},
		.site_offset = 4,
		.places = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "[sp]", "[sp, 8]",
			   "[sp, 16]", "[sp, 24]"},
		.return_column = LR,
		.frame_rules = {CFA_IS(SP, 0)},
		.property = 0xc0000000, /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
		.protections = BRANCH_TARGETS | GUARDED_CONTROL_STACK,
	};

	return &aarch64;
}

#else

const struct sdt_machine *sdt_machine(void)
{
	return NULL;
}

#endif
