/*
 * Turning the records of probes on functions into entries and returns. The essay at the top of
 * calls.c explains how calls are paired.
 */
#pragma once

#include "consume/call_frames.h"
#include "consume/event.h"
#include "consume/nesting.h"

/* A moment when a probe, or every probe if NULL, was off. */
struct gap {
	const struct sdtrace_probe *probe;
	uint64_t time;
};

struct calls {
	struct map processes;	      /* by pid */
	struct process_calls *recent; /* that of `recent_pid`, or NULL */
	pid_t recent_pid;
	VEC(struct gap) gaps; /* in order of time */

	/* Calls that end in one return, of which the later ones are still to be delivered. */
	struct call_list returning;
	struct entry_values *entry; /* of the call that has returned last; or NULL */

	bool nests; /* the host or a table wants nesting; the next two are unused without it */
	struct nesting nesting;
	struct call_place place; /* of the last record */
};

/*
 * Makes the decoded record into the event that it stands for. Returns 1, or 0 if it stands for
 * none, or -ENOMEM.
 */
int calls_take(struct calls *calls, struct session_state *state, const struct session_site *site,
	       struct lent_event *event);

/* Stands for the site's function. Each inlined copy counts as a function of its own. */
uint64_t calls_function_key(const struct session_site *site);

/* Makes the last event into the return of the next call that ended with it. */
void calls_next_return(struct calls *calls, struct lent_event *event);

/*
 * Forgets the open calls of a process after a loss, or of all processes if `pid` is 0. Returns how
 * many returns can now not be seen.
 */
uint64_t calls_forget_frames(struct calls *calls, pid_t pid);

void calls_forget_process(struct calls *calls, pid_t pid);

/*
 * A forked child returns from the calls that its parent was in, so it gets a copy of them. If
 * memory runs out, those returns are unpaired.
 */
void calls_fork(struct calls *calls, pid_t parent, pid_t child);

/* Records that the probe, or every probe if it is NULL, was off. No call is paired across that. */
MUST_CHECK bool calls_add_gap(struct calls *calls, const struct sdtrace_probe *probe,
			      uint64_t time);

void calls_free(struct calls *calls);
