/*
 * Captures: generated code that writes a hit's records to the thread's ring, and the resident
 * routines that all captures share. Until one instruction commits the hit, a capture has changed
 * nothing that counts. So the monitor can take a thread out of it at any point, and does: no signal
 * handler ever runs inside one, and a fault in one is the monitor's to finish.
 */
#pragma once

#include <signal.h>

#include "arch/cpu.h"
#include "base/vec.h"
#include "plan/filter.h"

/* How a capture calls the monitor. Programs ignore it by default, and cope with a stray one. */
#define DOORBELL_SIGNAL SIGURG

/* The routines, to be copied into the target as they are. */
const uint8_t *resident_code(size_t *size);

/* The system calls that they and captures may make, off the fast path. */
const int64_t *resident_system_calls(size_t *count);

/* Whether captures can read the thread pointer. If not, they take it to be 0. */
bool capture_sees_thread_pointer(void);

/* If not, the site has to be a breakpoint. */
bool capture_can_fetch(const struct plan *plan);

struct capture_probe {
	uint32_t id;
	const struct plan *plan;
	const struct filter *filter; /* or NULL */
	const struct site *site;     /* only needed if the plan has a return key */
};

struct call_hook;

struct capture_request {
	uint64_t runtime_address; /* where the code will be */
	uint64_t resident;
	uint64_t resume;
	uint64_t site;
	uint64_t load_bias;
	uint64_t link;	       /* see ring/layout.h */
	uint64_t return_table; /* its address, if a plan has a return key */
	uint32_t monitor_pid;
	size_t string_size;
	uint64_t stack_start; /* the stack pointer that the program began with, or 0 */
	bool use_counter;
	bool small_stack; /* as Go's is; such code has nothing in scalable vector registers */
	bool doorbell;	  /* leave the whole hit to the monitor */
	const struct call_hook *call_hook; /* or NULL; see call_hook.h */
	const struct capture_probe *probes;
	size_t probe_count;
};

/* Offsets in a capture's code, for capture_leave(). */
struct capture_map {
	uint32_t marks[6];
	uint32_t size;
};

/* Appends the code. -ENOMEM, or -ENOTSUP if it is too large or out of reach. */
int capture_build(const struct capture_request *request, struct bytes *code,
		  struct capture_map *map);

/* Undoes what a resident routine has done to a thread. Returns a pc in the capture that called. */
uint64_t resident_leave(pid_t tid, struct registers *registers, uint64_t resident_offset,
			const struct memory *memory);

enum doorbell_state {
	DOORBELL_NONE,
	DOORBELL_MASKED, /* the thread's signal mask is not its own */
	DOORBELL_RUNG,	 /* and it has just sent itself the signal */
};

enum doorbell_state resident_doorbell(const struct registers *registers, uint64_t resident_offset);

struct capture_exit {
	bool passed;	      /* the hit was committed */
	uint64_t signal_mask; /* the thread's own, unless the doorbell's state is NONE */
};

/* Gives the registers, but for the pc, the values that they had at the site. */
bool capture_leave(const struct capture_map *map, uint64_t offset, struct registers *registers,
		   const struct memory *memory, struct capture_exit *out);
