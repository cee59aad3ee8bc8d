/* The names of the files in use and of the latest others, with their markers, for suggestions. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "lang/file_pattern.h"
#include "resolve/name_catalog.h"

struct known_file {
	struct file_names names;
	const struct debug_dirs *debug_dirs;
	int lent_fd;		      /* its object's, which may since have been closed or reused */
	int own_fd;		      /* or -1 */
	struct name_catalog *catalog; /* over an object of its own; or NULL */
	struct timespec catalog_mtime;
	uint64_t key;
	size_t holders;
	VEC(uint64_t) marker_keys;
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
	VEC(struct known_file *) released; /* the files without holders, the oldest first */
	bool has_forgotten;
};

int known_names_add(struct known_names *names, struct object *object, struct error *err);

/* Adds the file, which is then kept at least until its release. NULL if memory ran out. */
struct known_file *known_names_hold(struct known_names *names, struct object *object);

/* Accepts NULL. */
void known_names_release(struct known_names *names, struct known_file *file);

/*
 * Opens the file again, or returns NULL. Probes tend to fail together, so the catalog is kept until
 * the next file is added.
 */
struct name_catalog *known_file_catalog(struct known_file *file);

void known_names_free(struct known_names *names);
