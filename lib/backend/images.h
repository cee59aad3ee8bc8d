/*
 * The code that frames can lie in, and the host's open files for it. A file is open while a
 * placement or the monitor uses it, and for a little longer. Frames live as long as the tracer, so
 * of an image that has any, the name stays for good.
 */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "proc/perf_map.h"

/* A file, or all that one program has generated. */
struct image {
	const char *path;      /* NULL for generated code */
	struct object *object; /* NULL for that too, and while the file is closed */
	union {
		struct stat identity;
		struct perf_map perf_map;
	};
	uint64_t key;
	size_t users;
	bool is_held;  /* one of its users is the monitor, which may name it again at any time */
	bool is_ended; /* the monitor has closed it, so it is not likely to come back */
	bool has_frames;
	struct place *open_places; /* lib/consume's list of the places that still need the file */
};

/* All zeroes is an empty one. */
struct images {
	struct map files;	     /* by key */
	VEC(struct image *) idle;    /* open files without users, the oldest first */
	VEC(struct image *) retired; /* those that no key leads to any more */
	size_t open_count;
	bool has_new_idle;
	const struct debug_dirs *debug_dirs;
	bool out_of_memory;
};

/* Takes over `object`, and makes it the key's file. NULL if memory ran out. */
struct image *images_add_file(struct images *images, uint64_t key, struct object *object);

/* NULL unless the key has a file that is open. */
struct image *images_find(const struct images *images, uint64_t key);

void images_use(struct images *images, struct image *image);
void images_release(struct images *images, struct image *image);

/* These two track the monitor's use of a file. */
void images_hold(struct images *images, struct image *image);
void images_end(struct images *images, uint64_t key);

/* The next idle file that is due for images_close(), or NULL. */
struct image *images_next_to_close(struct images *images);
void images_close(struct images *images, struct image *image);

/* Generated code belongs to the caller, until it is retired. NULL or false if memory ran out. */
struct image *image_new_generated(const struct perf_map_home *home);
MUST_CHECK bool images_retire(struct images *images, struct image *image);

void image_free(struct image *image);
void images_free(struct images *images);

/* NULL if the file has been overwritten since: reading it could then fault, or mislead. */
struct object *image_object(const struct image *image);
