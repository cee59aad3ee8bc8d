/* Giving a space its rings, and keeping account of the threads that write to them. */
#pragma once

#include "jit/trampoline.h"
#include "monitor/ring/ring_index.h"
#include "monitor/ring/ring_mapping.h"

struct monitor;
struct address_space;

struct rings {
	struct region region;
	int fd;
	uint64_t id; /* 0 until the host has been told of them */
	struct pool pool;
	VEC(struct writer *) writers;

	/* These are empty unless the target maps the rings, as jumps need. */
	uint64_t link; /* see layout.h */
	struct ring_mapping mapping;
	struct ring_index index;
	struct robust_list *watch; /* its node on the monitor's list */
	bool starts_over;	   /* at the next rebuild, with a new region */
	uint64_t repeated_at;	   /* when a call that they had made fail was last made again */
};

void rings_init(struct monitor *monitor);

/* What a forked child keeps of its parent's. */
void rings_fork(struct rings *child, const struct rings *parent);

/* Whether it has any, mapped in the target or not. */
static inline bool rings_exist(const struct rings *rings)
{
	return rings->region.header;
}

/* Fills in how a trampoline finds them. */
void rings_describe(const struct rings *rings, struct trampoline_request *request);

/*
 * Maps rings into the target, as captures need. If that cannot be done, the space's `no_jumps` says
 * why.
 */
void rings_share(struct address_space *space, struct injection *injection);

/* Makes sure that there are rings, if only for breakpoints, and that the host reads them. */
int rings_publish(struct address_space *space, struct error *err);

/*
 * At a call that locks or limits the address space, all of which counts then. Rings that have grown
 * there are traded for small ones.
 */
void rings_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit);

void rings_unshare(struct address_space *space, struct injection *injection);
void rings_close(struct address_space *space);

/* Enters a thread. If it is stopped, this also notes its thread pointer as it now is. */
void rings_update_thread(struct thread *thread);
void rings_remove_thread(struct thread *thread);

/* NULL if it has not been entered. */
struct writer *rings_writer(const struct thread *thread);

/* For hits that have no ring to be counted in. */
void rings_count_lost(const struct rings *rings, uint32_t count);
