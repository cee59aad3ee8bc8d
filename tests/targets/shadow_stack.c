/*
 * Stands in for a program under a shadow stack. It asks for one as libc does, with a system call of
 * its own once the loader has finished, and then says whether a call of its is still in place.
 */
#include "target.h"

long starts_with_a_call(void), ends_with_a_call(void);

#ifdef __x86_64__
ASM_FUNCTION(leaf, "mov $7, %eax; ret");
ASM_FUNCTION(starts_with_a_call, "call leaf; ret");
ASM_FUNCTION(ends_with_a_call, "push %rax; call leaf; pop %rcx; ret");
#define CALL_IN_FIRST 0
#define CALL_IN_SECOND 1
#define ASK_FOR_SHADOW_STACK()                                                            \
	__asm__ volatile("mov $0x5001, %%edi; mov $1, %%esi; mov $158, %%eax; syscall" :: \
				 : "rax", "rdi", "rsi", "rcx", "r11", "memory")
#else
ASM_FUNCTION(leaf, "mov x0, #7; ret");
ASM_FUNCTION(starts_with_a_call, "mov x9, x30; bl leaf; mov x30, x9; ret");
ASM_FUNCTION(ends_with_a_call, "mov x9, x30; bl leaf; mov x30, x9; ret");
#define CALL_IN_FIRST 4
#define CALL_IN_SECOND 4
#define ASK_FOR_SHADOW_STACK()                                                          \
	__asm__ volatile("mov x0, #75; mov x1, #1; mov x2, #0; mov x3, #0; mov x4, #0;" \
			 "mov x8, #167; svc #0" ::                                      \
				 : "x0", "x1", "x2", "x3", "x4", "x8", "memory")
#endif

static uint32_t word_at(long (*function)(void), size_t offset)
{
	const char *volatile place = (const char *)function + offset;
	uint32_t word;

	memcpy(&word, place, sizeof(word));
	return word;
}

static void call_both(void)
{
	say("%ld %x %x", starts_with_a_call() + ends_with_a_call(),
	    word_at(starts_with_a_call, CALL_IN_FIRST), word_at(ends_with_a_call, CALL_IN_SECOND));
}

int main(void)
{
	call_both();
	ASK_FOR_SHADOW_STACK();
	call_both();
	_exit(0); /* where the request is granted, main() has nowhere to return to */
}
