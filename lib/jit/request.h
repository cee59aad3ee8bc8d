/* What a trampoline is built from, and what the build leaves for taking a thread out of it. */
#pragma once

#include "ir/payload.h"
#include "jit/syscall_hook.h"
#include "runtime/span_table.h"

struct trampoline_probe {
	uint32_t id; /* for its records */
	const struct plan *plan;
	bool may_drop; /* the site has a filter, and need not record what that rejects */
	const struct span_rule *span_rule; /* or NULL; it takes a `saved_table` */
};

/* All addresses are the target's. */
struct trampoline_request {
	uint64_t runtime_address; /* where the code will be */
	uint64_t runtime;	  /* where the runtime's image is */
	uint64_t resume;	  /* where the thread goes on after a hit */
	uint64_t site;		  /* the address of the probed instruction */
	uint64_t load_bias;
	uint64_t link;	       /* see shm/layout.h */
	uint64_t return_table; /* only needed if a plan has a return key */
	uint64_t saved_table;  /* see runtime/saved_table.h; or 0 */
	uint32_t monitor_pid;
	size_t string_size;
	uint64_t stack_start; /* the stack pointer that the program began with, or 0 */
	bool use_counter;     /* times are the processor's ticks, and not clock_gettime()'s */
	bool small_stack; /* the code is Go's, which keeps nothing in scalable vector registers */
	bool tight_frame; /* see runtime/frame.h; not for a hook on a system call */
	bool doorbell;	  /* leave the whole hit to the monitor */
	const struct syscall_hook *syscall_hook; /* or NULL */
	const struct trampoline_probe *probes;
	size_t probe_count;
};

/* Where each state begins. The cold paths lie after the final jump, and run before the commit. */
enum mark {
	MARK_FRAME,	/* the stack pointer has moved */
	MARK_SAVED,	/* the registers are in the frame */
	MARK_FLAGS,	/* the flags are in the frame too */
	MARK_COMMITTED, /* the hit is recorded, or is not wanted */
	MARK_RESTORED,	/* the final jump: all is as it was */
	MARK_DROPPED,	/* the cold code that comes after a loss has been counted */
	MARK_COUNT,
};

struct trampoline_map {
	uint32_t marks[MARK_COUNT]; /* offsets in the code */
	uint32_t size;
	uint16_t frame_size; /* how far it moves the stack pointer */
};
