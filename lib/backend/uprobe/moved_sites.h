/* Sites in code that a process has moved out of its file, where a uprobe never fires. */
#pragma once

#include "backend/uprobe/uprobe_set.h"
#include "proc/maps.h"

struct moved_sites {
	struct uprobe_set *uprobes;
	struct map warned; /* by process and file */
};

/* Notes which sites the process runs from their files, and warns of the others. */
void moved_sites_check(struct moved_sites *moved, pid_t pid, const struct maps *maps);

/* Checks every process that can be seen, for when all are traced. */
void moved_sites_check_everybody(struct moved_sites *moved);

/* Refuses the sites that are not armed yet, and that were only seen moved. */
void moved_sites_refuse(struct moved_sites *moved);

/* Warns if the user has not chosen this backend, and the program looks as if it moves its code. */
void moved_sites_foresee(struct moved_sites *moved, struct object *object);

void moved_sites_free(struct moved_sites *moved);
