/*
 * Hooks on a program's own system calls. ptrace can stop a thread at all of its calls or at none,
 * and the first costs microseconds for each. So the few that matter get a site of the monitor's, on
 * an instruction just before the one that enters the kernel.
 */
#pragma once

#include "arch/syscall.h"

/* A test holds if low <= the low `size` bytes of (register >> shift) <= high. */
struct register_test {
	uint16_t number; /* DWARF's */
	uint8_t shift;
	uint8_t size;
	uint64_t low, high;
};

/* A case can test the call's number and two of its arguments. */
#define CALL_CASE_TESTS 3

/* A case holds if all of its tests do. */
struct call_case {
	struct register_test tests[CALL_CASE_TESTS];
	size_t count;
};

#define CALL_HOOK_CASES 24

struct call_cases {
	struct call_case items[CALL_HOOK_CASES];
	size_t count;
};

struct syscall_hook {
	struct call_cases stops;   /* where the trampoline rings the doorbell */
	struct call_cases waits;   /* where it notes the time on the thread's stack */
	struct call_cases actions; /* where the call is an rt_sigaction() */
	struct call_cases masks;   /* where it is an rt_sigprocmask() */
	bool is_which_settled;	   /* the first argument of those two is in its register */
	bool is_set_settled;	   /* so is the second, the new action or set */
	uint64_t seal;		   /* tells that note from whatever else may lie there */
	uint32_t mute;		   /* the offset of a word in the link that silences it, or 0 */
};

/*
 * Reads the time that the hook has noted in its dead frame, below the red zone, for a thread that
 * is in the call or is leaving it. False if there is no note.
 */
bool call_note_read(const struct registers *registers, const struct memory *memory, uint64_t seal,
		    uint64_t *ticks);
