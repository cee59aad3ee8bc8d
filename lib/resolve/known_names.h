/* The names of the files and markers met so far, which are kept for suggestions. */
#pragma once

#include "base/map.h"
#include "lang/file_pattern.h"

struct known_file {
	struct file_names names;
	const struct debug_dirs *debug_dirs;
	int lent_fd; /* its object's, which may since have been closed or reused */
	int own_fd;  /* or -1 */
	char strings[];
};

struct known_marker {
	const struct known_file *file;
	const char *name;
	char provider[];
};

/* All zeroes is empty. */
struct known_names {
	struct map markers;
	struct map files;
};

int known_names_add(struct known_names *names, struct object *object, struct error *err);
void known_names_free(struct known_names *names);
