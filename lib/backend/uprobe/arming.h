/* Making events of uprobes, and keeping each open for as long as its probe is wanted. */
#pragma once

#include "backend/uprobe/perf_fds.h"

struct probe_events {
	VEC(struct uprobe *) fresh; /* not in an event yet */
	VEC(struct event *) events;
};

struct arming {
	struct uprobe_set *uprobes;
	struct event_source *source;
	struct perf_fds *fds;
	VEC(struct probe_events) probes; /* by id */
	VEC(struct event *) events;	 /* all that were ever made */
	size_t uprobes_taken;		 /* how many of the set's uprobes have been looked at */
	size_t stale_files;		 /* how many stale files have had their uprobes dropped */
};

/* Brings the kernel in line with the probes. Follow it with perf_fds_begin() or perf_fds_undo(). */
int arming_update(struct arming *arming, struct error *err);

/* Whether a file has been rewritten since the last update. */
bool arming_has_stale_uprobes(const struct arming *arming);

/* Opens the events that are open for these new processes too. */
int arming_extend(struct arming *arming, const struct pids *roots, struct error *err);

/* Closes and removes every event. */
void arming_stop(struct arming *arming);

void arming_free(struct arming *arming);
