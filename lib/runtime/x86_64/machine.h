/* What a routine needs of x86-64. frame.h has the conventions. */
#pragma once

#include "runtime/freestanding.h"
#include "runtime/x86_64/frame.h"
#include "shm/layout.h"

/* No bit of a pointer is a tag. */
#define ADDRESS_MASK UINT64_MAX

/* A word that lies in a readable page can be read at any address. */
#define READ_ALIGNMENT 1

/*
 * With this order, the ABI expects the parameters where a trampoline has them, except for `last`,
 * which entry.S moves.
 */
#define ROUTINE_PARAMETERS \
	struct link *link, uint64_t last, uint64_t held, uint64_t argument, uint64_t *record

INLINED _Noreturn void routine_return(uint64_t last, uint64_t held, uint64_t *record, bool failed)
{
	register uint64_t *r8 __asm__("r8") = record;

	__asm__ volatile("jmp runtime_return"
			 :
			 : "a"(last), "d"(held), "r"(r8), "c"(failed)
			 : "memory");
	__builtin_unreachable();
}

INLINED uint64_t frame_address(void)
{
	uint64_t anchor;

	__asm__("mov %%rbp, %0" : "=r"(anchor));
	return anchor + ANCHOR_DEPTH;
}

/* A breakpoint's size, how far past it the pc is when it traps, and its si_code. */
#define TRAP_SIZE 1
#define TRAP_SKIP 1
#define TRAP_CODE SI_KERNEL

/* These are positions of words in a signal's ucontext. */
#define CONTEXT_PC 21
#define CONTEXT_MASK 37

/* Ends the rescue handler, and goes on to `handler` unless that is 0. */
INLINED _Noreturn void trap_leave(uint64_t handler, const void *info, uint64_t *context)
{
	__asm__ volatile("jmp runtime_trap_leave"
			 :
			 : "c"(handler), "S"(info), "d"(context)
			 : "memory");
	__builtin_unreachable();
}

/* The ring in which the trampoline has found room. */
INLINED struct ring *reserved_ring(void)
{
	return *(struct ring **)pointer_to(frame_address() - RING_BELOW_FRAME);
}

/* Returns the result, or a negative errno. */
INLINED int64_t system_call(int64_t number, uint64_t first, uint64_t second, uint64_t third,
			    uint64_t fourth)
{
	register uint64_t r10 __asm__("r10") = fourth;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third), "r"(r10)
			 : "rcx", "r11", "memory");
	return number;
}

/*
 * The direction flag is the program's, and a trampoline does not save it, so the copy runs in
 * whichever direction the flag says.
 */
INLINED void copy_words(void *to, const void *from, uint64_t count)
{
	uint64_t size = count * sizeof(uint64_t), stepped = (uintptr_t)from;

	if (!size)
		return;
	__asm__("scasb" : "+D"(stepped) : : "cc", "memory");
	if (stepped < (uintptr_t)from) {
		to = (uint8_t *)to + size - 1;
		from = (const uint8_t *)from + size - 1;
	}
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
