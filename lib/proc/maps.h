/* Reading /proc/PID/maps. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "elf/object.h"

struct mapping {
	uint64_t start; /* runtime addresses */
	uint64_t end;
	uint64_t file_offset;
	uint64_t device;
	uint64_t inode; /* 0 without a file */
	bool readable;
	bool writable;
	bool executable;
	bool shared;
	const char *path; /* as in the maps file, " (deleted)" included; "" if it has none */
};

static inline bool mapping_same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->device == b->device;
}

/* A process's mappings, in order of address. A zeroed struct has none. */
struct maps {
	VEC(struct mapping) mappings;
	struct bytes text;
};

/*
 * These two replace what `maps` holds. `pid` may be any live thread, and `fd` is an open maps file.
 */
int maps_read(struct maps *maps, pid_t pid, struct error *err);
int maps_read_fd(struct maps *maps, int fd, struct error *err);
void maps_free(struct maps *maps);

const struct mapping *maps_find(const struct maps *maps, uint64_t runtime_address);
