/*
 * Hooks on a program's own system calls. ptrace can stop a thread at all of its calls or at none,
 * and the first costs microseconds for each. So the few that matter get a site of the monitor's, on
 * an instruction just before the one that enters the kernel.
 */
#pragma once

#include "arch/cpu.h"

#define ANY_CALL (-1)
#define HIDDEN_CALL (-2) /* a wrapper loads the number last of all, so no hook can test it */

/* Offsets in a piece of code. */
struct call_sighting {
	size_t from; /* the instruction that sets the number, or one that marks a general wrapper */
	size_t call;
	int64_t number; /* or ANY_CALL, or HIDDEN_CALL */
};

/*
 * Finds, without decoding, the next of what look like system calls from offset *at on, and steps
 * past it. It passes over one whose number is neither a constant nor an argument of a wrapper.
 */
bool code_next_system_call(const uint8_t *code, size_t size, size_t *at, struct call_sighting *out);

/* DWARF's numbers for the registers of a system call. */
uint16_t call_number_register(void);
uint16_t call_argument_register(size_t index);

void registers_set_argument(struct registers *registers, size_t index, uint64_t value);

/* Holds if low <= the low `size` bytes of (register >> shift) <= high. */
struct register_test {
	uint16_t number; /* DWARF's */
	uint8_t shift;
	uint8_t size;
	uint64_t low, high;
};

/* The call's number and two of its arguments. */
#define CALL_CASE_TESTS 3

/* Holds if all of its tests do. */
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
	struct call_cases stops; /* in these the trampoline rings the doorbell */
	struct call_cases waits; /* in these it notes the time on the thread's stack */
	uint64_t seal;		 /* tells that note from whatever else may lie there */
};

/* The note's time, for a thread that is in the call or is leaving it. False if there is none. */
bool call_note_read(const struct registers *registers, const struct memory *memory, uint64_t seal,
		    uint64_t *ticks);
