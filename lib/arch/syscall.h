/* System calls in a program's code: how to find them, and which registers they take. */
#pragma once

#include "arch/cpu.h"

#define ANY_CALL (-1)
#define HIDDEN_CALL (-2) /* a wrapper loads the number last of all, so no hook can test it */

/* A system call that was found in a piece of code, by offsets in that piece. */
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
