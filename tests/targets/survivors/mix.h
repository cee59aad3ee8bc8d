/* A function that tests/tools/survivors.py makes a breakpoint of, and a check of its results. */
#pragma once

#include "target.h"

uint64_t mix(uint64_t value);

/* A thread that went on inside the first instruction, or ran it twice, would get another result. */
#ifdef __x86_64__
ASM_FUNCTION(mix, "add $0x31, %rdi\n lea (%rdi, %rdi, 4), %rax\n ret");
#else
ASM_FUNCTION(mix, "add x0, x0, #0x31\n add x0, x0, x0, lsl #2\n ret");

/* The loader has to write this into read-only memory, and so no site in the file gets a jump. */
__asm__(".pushsection .rodata\n .balign 8\n .quad main\n .popsection");
#endif

static inline uint64_t compute(void)
{
	uint64_t value = 1;

	for (int i = 0; i < 4; i++) {
		uint64_t next = mix(value);

		CHECK(next == (value + 0x31) * 5);
		value = next;
	}
	return value;
}
