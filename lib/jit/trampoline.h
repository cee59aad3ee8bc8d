/*
 * Trampolines: generated code that writes a hit's records to the thread's ring, and the runtime
 * routines that all trampolines share. Until one instruction commits the hit, a trampoline has
 * changed nothing that counts. So the monitor can take a thread out of it at any point, and does:
 * no signal handler ever runs inside one, and a fault in one is the monitor's to finish.
 */
#pragma once

#include <signal.h>

#include "arch/cpu.h"
#include "base/vec.h"
#include "ir/filter.h"
#include "jit/syscall_hook.h"

/* How a trampoline calls the monitor. Programs ignore it by default, and cope with a stray one. */
#define DOORBELL_SIGNAL SIGURG

/* The routines, to be copied into the target as they are. */
const uint8_t *runtime_code(size_t *size);

/* The system calls that they and trampolines may make, off the fast path. */
const int64_t *runtime_system_calls(size_t *count);

/* Whether captures can read the thread pointer. If not, they take it to be 0. */
bool trampoline_sees_thread_pointer(void);

/* If not, the site has to be a breakpoint. */
bool trampoline_can_fetch(const struct plan *plan);

struct capture_probe {
	uint32_t id;
	const struct plan *plan;
	const struct filter *filter;  /* or NULL */
	const struct site_spec *site; /* only needed if the plan has a return key */
};

struct trampoline_request {
	uint64_t runtime_address; /* where the code will be */
	uint64_t runtime;
	uint64_t resume;
	uint64_t site;
	uint64_t load_bias;
	uint64_t link;	       /* see shm/layout.h */
	uint64_t return_table; /* its address, if a plan has a return key */
	uint32_t monitor_pid;
	size_t string_size;
	uint64_t stack_start; /* the stack pointer that the program began with, or 0 */
	bool use_counter;
	bool small_stack; /* as Go's is; such code has nothing in scalable vector registers */
	bool doorbell;	  /* leave the whole hit to the monitor */
	const struct syscall_hook *syscall_hook; /* or NULL; see syscall_hook.h */
	const struct capture_probe *probes;
	size_t probe_count;
};

/* Offsets in a trampoline's code, for trampoline_leave(). */
struct trampoline_map {
	uint32_t marks[6];
	uint32_t size;
};

/* Appends the code. -ENOMEM, or -ENOTSUP if it is too large or out of reach. */
int trampoline_build(const struct trampoline_request *request, struct bytes *code,
		     struct trampoline_map *map);

/* Undoes what a runtime routine has done to a thread. Returns a pc in the trampoline that called.
 */
uint64_t runtime_leave(pid_t tid, struct registers *registers, uint64_t runtime_offset,
		       const struct memory *memory);

enum doorbell_state {
	DOORBELL_NONE,
	DOORBELL_MASKED, /* the thread's signal mask is not its own */
	DOORBELL_RUNG,	 /* and it has just sent itself the signal */
};

enum doorbell_state runtime_doorbell(const struct registers *registers, uint64_t runtime_offset);

struct trampoline_exit {
	bool passed;	      /* the hit was committed */
	uint64_t signal_mask; /* the thread's own, unless the doorbell's state is NONE */
};

/* Gives the registers, but for the pc, the values that they had at the site. */
bool trampoline_leave(const struct trampoline_map *map, uint64_t offset,
		      struct registers *registers, const struct memory *memory,
		      struct trampoline_exit *out);
