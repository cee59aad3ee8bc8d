/* Finding the sites of the probes in the files that are known, and making uprobes of them. */
#pragma once

#include "backend/uprobe/kernel.h"
#include "proc/maps.h"

/* Takes in the session state's probes that are new, and the files that they name by a path. */
int catalog_add_probes(struct kernel *kernel, struct error *err);

/* Tries the probes on all that the followed processes map. */
int catalog_scan(struct kernel *kernel, struct error *err);

/* Looks at the paths and the processes again, after a file has been rewritten. */
int catalog_renew(struct kernel *kernel, struct error *err);

/* Tries the probes on one mapping that a running process has made, and warns if it has sites. */
void catalog_take_late(struct kernel *kernel, pid_t pid, const struct mapping *mapping,
		       uint64_t generation);

/* A process that has gone shows nothing in /proc, but its file may still be where it was. */
struct object *catalog_open_after_exit(const struct mapping *mapping);

/* Why a probe has no usable site. */
int catalog_explain(const struct kernel *kernel, const struct sdtrace_probe *probe,
		    struct error *err);

void catalog_forget_files(struct kernel *kernel);
