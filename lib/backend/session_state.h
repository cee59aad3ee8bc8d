/* What backends deliver and the tracer takes: sites, rings and sideband events. */
#pragma once

#include "backend/feed.h"
#include "backend/mapping_history.h"
#include "backend/roster.h"
#include "base/map.h"
#include "ipc/protocol.h"
#include "lang/probe.h"

struct session_site;

struct sdtrace_probe {
	uint32_t id; /* its position in the session state */
	char *text;
	struct probe_spec *parsed;
	const struct filter *filter; /* or NULL */
	bool lists_fields;
	bool raise_only;
	enum probe_state state;
	int directory_fd; /* where a relative path in it starts, until the backend has it; or -1 */
	void *user;
	VEC(struct session_site *) sites;
};

struct session_site {
	struct sdtrace_site public;
	struct sdtrace_probe *probe;
	struct site_spec site;
	uint64_t scope; /* the same for all sites whose records can belong to one call */
	bool has_faults;
	bool is_unlisted;	/* it is left out of its probe's sites until it is armed */
	uint32_t plain_size;	/* of its payload, if that is plain; or else NOT_PLAIN */
	const char *fault_text; /* what to say of an address, if not that it is unreadable */
};

#define NOT_PLAIN UINT32_MAX

/* Works out what follows from the site's plan, whenever that has changed. */
void session_site_settle(struct session_site *known);

#define SIDEBAND_NO_STATUS (-1)

/* An event that does not come through a ring. */
struct sideband_event {
	enum sdtrace_event_type type;
	pid_t pid, tid;
	int value; /* the child, or a wait status; of a warning, the errno of a shortage */
	uint64_t ticks;
	char *text;
};

/* A process that the monitor has not given jumps, and that `auto` has yet to deal with. */
struct handover {
	pid_t pid;
	enum fate fate;
	bool descendants;
	const char *reason;
};

/* The monitor and a kernel backend each number their own sites, and may run at the same time. */
#define KERNEL_FIRST_SITE (UINT32_C(1) << 30)

struct session_state {
	VEC(struct sdtrace_probe *) probes;
	VEC(struct session_site *) sites; /* the monitor's, by id, from RECORD_FIRST_SITE on */
	VEC(struct session_site *) kernel_sites; /* by id, from KERNEL_FIRST_SITE on */
	VEC(struct handover) handovers;
	struct roster roster;
	VEC(struct feed *) feeds;
	VEC(struct sideband_event) sideband_events;
	struct map strings;		 /* the one copy of each file name and reason */
	struct mapping_history mappings; /* empty unless stacks are wanted */
	uint64_t complete_until; /* lowered by a poll that has left later hits behind; in ticks */
	bool has_targets;
	bool incomplete;       /* what is counted as lost may not be what is missing */
	struct error failure;  /* why tracing has broken down, if its code is set */
	struct error shortage; /* the first warning that resources have run out, likewise */
};

void session_out_of_memory(struct session_state *state);

/* These record a lack of memory as the session state's failure. */

/* Both take over `site`, which gets the next id of its range. */
void session_add_site(struct session_state *state, uint32_t probe_id, const char *file,
		      struct site_spec *site);
void session_add_kernel_site(struct session_state *state, uint32_t probe_id, const char *file,
			     struct site_spec *site);
void session_set_target(struct session_state *state, pid_t pid, enum sdtrace_backend backend,
			const char *reason);
void session_add_handover(struct session_state *state, pid_t pid, enum fate fate, bool descendants,
			  const char *reason);
void session_set_site(struct session_state *state, uint32_t id, enum sdtrace_mechanism mechanism,
		      const char *reason);
void session_add_notice(struct session_state *state, struct sideband_event sideband,
			const char *text);
void session_warn(struct session_state *state, pid_t pid, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Warns of a failure and of what follows from it. A shortage also fails a start. */
void session_warn_of(struct session_state *state, pid_t pid, const struct error *cause,
		     const char *effect);

/* Fails if resources have run out so far, with the first cause. */
int session_check(const struct session_state *state, struct error *err);

/* Hides the monitor's sites from index `first` on that were never armed. The host has seen none. */
void session_unlist_pending(struct session_state *state, size_t first);

/* Puts the sideband events of two backends in order of time. None may have been taken yet. */
void session_sort_notices(struct session_state *state);

/* When a kernel backend takes over: it reports the processes itself, and by another clock. */
void session_drop_monitors_notices(struct session_state *state);

static inline struct session_site *session_site(const struct session_state *state, uint32_t id)
{
	size_t index = (size_t)id - RECORD_FIRST_SITE;

	if (likely(index < state->sites.count))
		return state->sites.items[index];
	index = (size_t)id - KERNEL_FIRST_SITE;
	return index < state->kernel_sites.count ? state->kernel_sites.items[index] : NULL;
}

void session_free(struct session_state *state);
