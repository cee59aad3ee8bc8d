/* Finding the files that probes may have sites in: by their paths, and among what processes map. */
#pragma once

#include "backend/uprobe/late_files.h"
#include "backend/uprobe/moved_sites.h"
#include "backend/uprobe/placer.h"
#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/rewrites.h"

struct discovery {
	struct session *session;
	struct uprobe_set *uprobes;
	struct placer *placer;
	struct rewrites *rewrites;
	struct moved_sites *moved_sites;
	struct late_files *late_files;
	const struct process_tracker *tracker;
	struct map seen_files; /* how many probes were tried on each file */
	size_t stale_files;    /* the set's count, as of which `seen_files` holds */
	bool warned_of_gone_file;
};

/* Takes in the session's probes that are new, and the files that they name by a path. */
int discovery_add_probes(struct discovery *discovery, struct error *err);

/* Tries the probes on all that the followed processes map. */
int discovery_scan(struct discovery *discovery, struct error *err);

/* Looks at the paths and the processes again, after a file has been rewritten. */
int discovery_renew(struct discovery *discovery, struct error *err);

/* Tries the probes on one mapping that a running process has made, and warns if it has sites. */
void discovery_take_late(struct discovery *discovery, pid_t pid, const struct mapping *mapping,
			 uint64_t generation);

/* A process that has gone shows nothing in /proc, but its file may still be where it was. */
struct object *discovery_open_after_exit(const struct mapping *mapping);

void discovery_free(struct discovery *discovery);
