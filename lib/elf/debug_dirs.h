/* The folders that the user has named, to be searched for debug files before the system's. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* A zeroed struct is an empty list. */
struct debug_dirs {
	VEC(char *) paths; /* absolute, since the monitor has another working directory */
};

/* Fails unless `path` is a folder. */
int debug_dirs_add(struct debug_dirs *dirs, const char *path, struct error *err);
void debug_dirs_free(struct debug_dirs *dirs);
