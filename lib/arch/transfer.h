/*
 * A resident routine that finishes a read or a write which a stop has cut short. It makes the call
 * again for the rest, and returns the sum to the program. It needs nobody's help, so it also serves
 * after a detach.
 */
#pragma once

#include "arch/cpu.h"

/* To be put on the thread's stack. */
struct transfer_frame {
	uint64_t words[5];
	uint64_t address;
};

/*
 * The thread is leaving a call whose second and third arguments are a buffer and its size. False if
 * the routine would have no way back.
 */
bool transfer_enter(struct registers *registers, uint64_t resident, const struct memory *memory,
		    struct transfer_frame *out);

bool transfer_is_at(uint64_t resident_offset);

/* Gives the registers the values of a return, from the program's own call, with what is done. */
bool transfer_leave(struct registers *registers, uint64_t resident_offset,
		    const struct memory *memory);
