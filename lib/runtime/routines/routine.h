/*
 * How to write a routine: C that a trampoline calls, in a thread of the target.
 *
 * The monitor may take the thread out at any instruction and have it start the hit again. So a
 * routine must leave shared memory sound after each store. Its registers and its stack need no
 * care: entry.S saves what it may change at a fixed place, and one register that the compiler is
 * told to leave alone points there.
 *
 * A routine is one function, into which all else is inlined. It is entered and left by jumps,
 * because a call would push onto the hardware's shadow stack (Intel CET, Arm GCS), and a thread
 * that was taken out would then die at the program's next return. It has no C library, no
 * variables outside its stack, no floating point, and no table of addresses.
 *
 * It must not fault, since the kernel resets a blocked SIGSEGV to its default before the monitor
 * sees the fault. So it asks page_is_readable() before it follows a pointer of the program's. Any
 * system call that it makes belongs in runtime_system_calls(), which seccomp filters are tried on.
 * Those of rescue.c and of ask_kernel are tried apart, and only in a process that needs them.
 *
 * To add one, write ROUTINE(name) in a file in this folder, declare runtime_at_name in image.h, and
 * have the trampoline call it with emit_routine(). The build fails if the routine is too large,
 * takes too much stack, calls, or needs a variable or a relocation.
 */
#pragma once

#include <asm/unistd.h>

#include "machine.h"

/* The registers that a trampoline passes. It gets the first three back. */
struct call {
	uint64_t last;	  /* the value that was fetched last */
	uint64_t held;	  /* the one that was put aside */
	uint64_t *record; /* where the next word of the record goes */
	uint64_t argument;
	struct link *link;
};

/* Begins a routine, whose body takes `call` and returns whether it has succeeded. */
#define ROUTINE(name)                                                      \
	INLINED bool name(struct call *call);                              \
	_Noreturn void runtime_##name(ROUTINE_PARAMETERS);                 \
	_Noreturn void runtime_##name(ROUTINE_PARAMETERS)                  \
	{                                                                  \
		struct call call = {last, held, record, argument, link};   \
		bool failed = !name(&call);                                \
		routine_return(call.last, call.held, call.record, failed); \
	}                                                                  \
	INLINED bool name(struct call *call)
