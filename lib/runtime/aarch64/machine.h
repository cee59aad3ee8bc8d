/* What a routine needs of aarch64. frame.h has the conventions. */
#pragma once

#include "runtime/aarch64/frame.h"
#include "runtime/freestanding.h"
#include "shm/layout.h"

/* The top byte of a pointer is a tag. */
#define ADDRESS_MASK (UINT64_MAX >> 8)

/* A word that is not aligned could reach past the data, into memory that has another tag. */
#define READ_ALIGNMENT 8

/*
 * With this order, the ABI expects the first three parameters where a trampoline has them. entry.S
 * moves the others.
 */
#define ROUTINE_PARAMETERS \
	uint64_t last, uint64_t held, uint64_t argument, uint64_t *record, struct link *link

INLINED _Noreturn void routine_return(uint64_t last, uint64_t held, uint64_t *record, bool failed)
{
	register uint64_t x0 __asm__("x0") = last;
	register uint64_t x1 __asm__("x1") = held;
	register uint64_t x2 __asm__("x2") = failed;
	register uint64_t *x3 __asm__("x3") = record;

	__asm__ volatile("b runtime_return" : : "r"(x0), "r"(x1), "r"(x2), "r"(x3) : "memory");
	__builtin_unreachable();
}

/* A breakpoint's size, how far past it the pc is when it traps, and its si_code. */
#define TRAP_SIZE 4
#define TRAP_SKIP 0
#define TRAP_CODE TRAP_BRKPT

/* These are positions of words in a signal's ucontext. */
#define CONTEXT_PC 55
#define CONTEXT_MASK 5

/* Ends the rescue handler, and goes on to `handler` unless that is 0. */
INLINED _Noreturn void trap_leave(uint64_t handler, const void *info, uint64_t *context)
{
	register const void *x1 __asm__("x1") = info;
	register uint64_t *x2 __asm__("x2") = context;
	register uint64_t x16 __asm__("x16") = handler;

	__asm__ volatile("b runtime_trap_leave" : : "r"(x1), "r"(x2), "r"(x16) : "memory");
	__builtin_unreachable();
}

INLINED uint64_t frame_address(void)
{
	uint64_t frame;

	__asm__("mov %0, x9" : "=r"(frame));
	return frame;
}

/* The ring in which the trampoline has found room. */
INLINED struct ring *reserved_ring(void)
{
	struct ring *ring;

	__asm__("mov %0, x10" : "=r"(ring));
	return ring;
}

/* Returns the result, or a negative errno. entry.S keeps the scalable registers meanwhile. */
INLINED int64_t system_call(int64_t number, uint64_t first, uint64_t second, uint64_t third,
			    uint64_t fourth)
{
	register uint64_t x0 __asm__("x0") = first;
	register uint64_t x1 __asm__("x1") = second;
	register uint64_t x2 __asm__("x2") = third;
	register uint64_t x3 __asm__("x3") = fourth;
	register int64_t x8 __asm__("x8") = number;

	__asm__ volatile("adr x7, . + 8\n\tb runtime_system_call"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x8)
			 : "x6", "x7", "cc", "memory");
	return (int64_t)x0;
}

/* Copies two words at a time, which the compiler turns into one load and one store. */
INLINED void copy_words(any_word *to, const any_word *from, uint64_t count)
{
	const any_word *end = from + count;

	if (count % 2)
		*to++ = *from++;
	for (; from < end; from += 2, to += 2) {
		uint64_t first = from[0], second = from[1];

		to[0] = first;
		to[1] = second;
	}
}
