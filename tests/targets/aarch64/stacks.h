/* The machine code of stacks/unusual.h. */
#pragma once

/* Calls its second argument with its first, and keeps a frame pointer as compiled scripts do. */
__asm__(".pushsection .rodata\n"
	".balign 4\n"
	"relay_start: stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, 32; blr x1\n"
	"mov sp, x29; ldp x29, x30, [sp], 16; ret\n"
	"relay_end:\n"
	".popsection");

/* With a frame pointer into that stack too. */
static inline void fire_on_stack(long id, uintptr_t *top)
{
	__asm__ volatile("mov x19, sp; mov x20, x29; mov x0, %2; mov sp, %0; add x29, sp, 64;"
			 "blr %1; mov x29, x20; mov sp, x19"
			 :
			 : "r"(top), "r"(fire), "r"(id)
			 : "x0", "x19", "x20", "x30", "memory");
}
