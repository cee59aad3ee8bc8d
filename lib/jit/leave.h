/* Taking a stopped thread out of the runtime and out of a trampoline, as trampoline.h explains. */
#pragma once

#include <signal.h>

#include "arch/cpu.h"
#include "jit/request.h"

/*
 * The doorbell is how a trampoline calls the monitor. Programs ignore this signal by default, and
 * cope with a stray one.
 */
#define DOORBELL_SIGNAL SIGURG

enum doorbell_state {
	DOORBELL_NONE,
	DOORBELL_MASKED, /* the thread's signal mask is not its own */
	DOORBELL_RUNG,	 /* it is masked, and has just sent itself the signal */
};

enum doorbell_state runtime_doorbell(const struct registers *registers, uint64_t runtime_offset);

/*
 * Undoes what the runtime has done to the stack pointer, and to the registers that a trampoline
 * does not save. Returns a pc in the trampoline that called, or 0 if the stack cannot be read.
 */
uint64_t runtime_leave(pid_t tid, struct registers *registers, uint64_t runtime_offset,
		       const struct memory *memory);

struct trampoline_exit {
	bool hit_recorded;    /* it was committed or counted as lost, so it must not be repeated */
	uint64_t signal_mask; /* the thread's own, unless the doorbell's state is NONE */
};

/* Gives the registers, but for the pc, the values that they had at the site. */
bool trampoline_leave(const struct trampoline_map *map, uint64_t offset,
		      struct registers *registers, const struct memory *memory,
		      struct trampoline_exit *out);
