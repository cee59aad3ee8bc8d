/* Giving a space its rings, and keeping the table by which its threads find them. */
#pragma once

#include "arch/capture.h"
#include "base/vec.h"
#include "ring/region.h"

struct injection;
struct monitor;
struct space;
struct thread;

struct rings {
	struct region region;
	int fd; /* until the host has it */
	uint64_t id;
	uint64_t target_address; /* 0 if the target does not map it */
	uint64_t link;		 /* the target's page that says where; a fork leaves it zeroed */
	uint32_t next_serial;
	VEC(struct thread *) entries; /* who has each of the region's, or NULL */
	bool watched;		      /* it is on the robust list */
};

void rings_init(struct monitor *monitor);

/* What a forked child keeps of its parent's. */
void rings_fork(struct rings *child, const struct rings *parent);

/* Whether it has any, mapped in the target or not. */
static inline bool rings_exist(const struct rings *rings)
{
	return rings->region.header;
}

/* Fills in how a capture finds them. */
void rings_describe(const struct rings *rings, struct capture_request *request);

/*
 * Maps rings into the target, as captures need. If that cannot be done, the space's `no_jumps` says
 * why.
 */
void rings_share(struct space *space, struct injection *injection);

/* Makes sure that there are rings, if only for breakpoints, and that the host reads them. */
int rings_publish(struct space *space, struct error *err);

void rings_unshare(struct space *space, struct injection *injection);
void rings_close(struct space *space);

/* Enters a thread. If it is stopped, this also notes its thread pointer as it now is. */
void rings_update_thread(struct thread *thread);
void rings_remove_thread(struct thread *thread);

/* NULL if it has none. */
struct region_thread *rings_entry(const struct thread *thread);
