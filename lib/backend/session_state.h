/*
 * The host's view of a trace. Backends fill it with sites, targets, rings and sideband events, and
 * lib/consume makes events of those. A function here that returns nothing records a lack of memory
 * in `failure`, so that its callers need not check.
 */
#pragma once

#include "backend/mapping_history.h"
#include "backend/ring_set.h"
#include "backend/target_list.h"
#include "base/bump.h"
#include "base/map.h"
#include "ipc/protocol.h"
#include "lang/probe.h"

struct session_site;

/*
 * A probe's part in spans whose stack is wanted only if they are slow. The end then copies the
 * stack unless the target knows that the span was shorter.
 */
struct slow_spans {
	uint64_t least;			   /* in nanoseconds; 0 if the probe has no such part */
	const struct sdtrace_probe *start; /* of the spans; it may be this probe */
	const struct sdtrace_probe *end;   /* likewise */
	bool is_end;			   /* this probe ends them, as `end` or as an alias of it */
	bool are_calls;			   /* they pair by frame, and not by thread and id */
	const char *match; /* the field that pairs them across a process's threads; or NULL */
};

/* What is settled before a probe is armed, besides its text. */
struct probe_wants {
	bool stacks;
	bool nesting;	   /* the host follows how its calls nest */
	bool symbols_only; /* a name is a global symbol's, with no inlined copies or clones */
	struct slow_spans slow;
};

/* What a probe on entries tells of other calls, if that is all that it is for. */
enum witness {
	WITNESS_NONE,
	WITNESS_TIME,	 /* they have lasted until now */
	WITNESS_SETJMP,	 /* likewise, and its first field is a buffer that will lead back here */
	WITNESS_CATCH,	 /* those below its caller have ended just now */
	WITNESS_LONGJMP, /* so have those below the setjmp of the buffer in its first field */
};

struct sdtrace_probe {
	uint32_t id; /* its position in `session_state.probes` */
	char *text;
	struct probe_spec *parsed;
	bool lists_fields;
	bool raise_only;
	enum probe_state state;
	struct probe_wants wants;
	enum witness witness;
	uint64_t nesting_bit; /* for consume/nesting.c; 0 until it has fired */
	struct feed *feed;    /* of the table that takes its hits, in lib/aggregate; or NULL */
	bool is_muted;	      /* its table is gone, and its last hits go nowhere */
	int directory_fd;     /* where its relative path starts: one of `probe_folders`, or -1 */
	void *user;
	VEC(struct session_site *) sites;
};

/* A site as the host knows it, whichever backend has armed it. */
struct session_site {
	struct sdtrace_site public;
	struct sdtrace_probe *probe;
	struct flow flow;
	struct plan plan;
	uint64_t scope;		/* the same for all sites whose records can belong to one call */
	bool has_faults;	/* its payload starts with a word of fault bits */
	bool is_unlisted;	/* it is left out of its probe's sites until it is armed */
	uint16_t field_count;	/* with members, and those that the host does not show */
	uint32_t plain_size;	/* see payload_plain_size() */
	const char *fault_text; /* what to say of an address, if not that it is unreadable */
};

#define SIDEBAND_NO_STATUS (-1)

/* An event that does not come through a ring: a fork, an exec, an exit or a warning. */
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
	enum attach_outcome outcome;
	bool descendants;
	const char *reason;
};

/* The monitor and a kernel backend each number their own sites, and may run at the same time. */
#define KERNEL_FIRST_SITE (UINT32_C(1) << 30)

struct session_state {
	VEC(struct sdtrace_probe *) probes;
	struct folders probe_folders;
	VEC(struct session_site *) sites; /* the monitor's, by id, from RECORD_FIRST_SITE on */
	VEC(struct session_site *) kernel_sites; /* by id, from KERNEL_FIRST_SITE on */
	VEC(struct handover) handovers;
	struct target_list target_list;
	VEC(struct ring_set *) ring_sets;
	VEC(struct sideband_event) sideband_events;
	struct map strings;	 /* the one copy of each file name, note and reason */
	struct plan_set plans;	 /* of the sites */
	struct bump site_memory; /* for the sites, and their names and parts */
	struct map functions;	 /* the names of functions in there, by hash */
	const struct session_site *newest_site;
	struct mapping_history mappings; /* empty unless stacks are wanted */
	uint64_t complete_until; /* lowered by a poll that has left later hits behind; in ticks */
	bool has_targets;
	bool incomplete;       /* hits may be missing that are not counted as lost */
	bool lost_is_bound;    /* a record that is lost might not have become an event */
	struct error failure;  /* why tracing has broken down, if its code is set */
	struct error shortage; /* the first warning that resources ran out, if its code is set */
};

void session_out_of_memory(struct session_state *state);

/* Both functions copy `site`, which gets the next id of its range. */
void session_add_site(struct session_state *state, uint32_t probe_id, const char *file,
		      const struct site_spec *site);
void session_add_kernel_site(struct session_state *state, uint32_t probe_id, const char *file,
			     const struct site_spec *site);

/* Gives a site a copy of the plan, in place of its own. False if memory ran out. */
MUST_CHECK bool session_set_plan(struct session_state *state, struct session_site *known,
				 const struct plan *plan);

/* Takes over the note, and joins it to any other. False if it is NULL or memory ran out. */
MUST_CHECK bool session_add_note(struct session_state *state, struct session_site *known,
				 char *note);

/* Records how a site is armed, or why it is refused. */
void session_set_site(struct session_state *state, uint32_t id, enum sdtrace_mechanism mechanism,
		      const char *reason);

void session_set_target(struct session_state *state, pid_t pid, enum sdtrace_backend backend,
			const char *reason);
void session_add_handover(struct session_state *state, pid_t pid, enum attach_outcome outcome,
			  bool descendants, const char *reason);

/* These two track the monitor's regions. `fd` is a memfd, or -1 if the host had no room for it. */
void session_add_ring_set(struct session_state *state, const struct region_info *info, int fd);
void session_end_ring_set(struct session_state *state, uint64_t id);

/* Appends to the one ring that the host itself writes. It never drops: false if that is full. */
bool session_write_records(struct session_state *state, const void *records, size_t size);

/* Queues an event with a copy of `text`. The mapping history learns of it at once. */
void session_add_sideband(struct session_state *state, struct sideband_event sideband,
			  const char *text);
void session_warn(struct session_state *state, pid_t pid, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Warns of a failure and of what follows from it. A shortage also fails a start. */
void session_warn_of(struct session_state *state, pid_t pid, const struct error *cause,
		     const char *effect);

/* Fails, with the first cause, if resources have run out or a check has failed so far. */
int session_check(const struct session_state *state, struct error *err);

/* Hides the monitor's sites from index `first` on that were never armed. The host has seen none. */
void session_unlist_pending(struct session_state *state, size_t first);

/* Puts the sideband events of two backends in order of time. None may have been taken yet. */
void session_sort_sideband(struct session_state *state);

/*
 * Drops all sideband events but warnings, for a kernel backend that takes over from the monitor. It
 * reports the processes itself, and by another clock.
 */
void session_drop_process_events(struct session_state *state);

static inline struct session_site *session_site(const struct session_state *state, uint32_t id)
{
	size_t index = (size_t)id - RECORD_FIRST_SITE;

	if (likely(index < state->sites.count))
		return state->sites.items[index];
	index = (size_t)id - KERNEL_FIRST_SITE;
	return index < state->kernel_sites.count ? state->kernel_sites.items[index] : NULL;
}

void session_free(struct session_state *state);
