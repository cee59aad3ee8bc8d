/* The machine code of stacks/unusual.h. */
#pragma once

/* Calls its second argument with its first, and keeps a frame pointer as compiled scripts do. */
__asm__(".pushsection .rodata\n"
	"relay_start: push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rsi; leave; ret\n"
	"relay_end:\n"
	".popsection");

/* With a frame pointer into that stack too. */
static inline void fire_on_stack(long id, uintptr_t *top)
{
	__asm__ volatile("xchg %%rbx, %%rsp; push %%rbp; lea 64(%%rsp), %%rbp; call *%%rax;"
			 "pop %%rbp; xchg %%rbx, %%rsp"
			 :
			 : "b"(top + 1), "a"(fire), "D"(id)
			 : "memory");
}

static APART void backwards(void)
{
	report(0);
	__asm__ volatile("std");
	FIRE(here, 1);
	__asm__ volatile("cld");
}
