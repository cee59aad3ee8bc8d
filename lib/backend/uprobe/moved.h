/* Sites in code that a process has moved out of its file, where a uprobe never fires. */
#pragma once

#include "backend/uprobe/kernel.h"
#include "proc/maps.h"

/* Notes which sites the process runs from their files, and warns of the others. */
void moved_check(struct kernel *kernel, pid_t pid, const struct maps *maps);

/* The same for every process that can be seen, when all are traced. */
void moved_check_everybody(struct kernel *kernel);

/* Refuses the sites that are not armed yet, and that were only seen moved. */
void moved_refuse(struct kernel *kernel);

/* Warns if the user has not chosen this backend, and the program looks as if it moves its code. */
void moved_foresee(struct kernel *kernel, struct probed_file *file);
