/* The names that a JIT compiler gives its code, as lines "START SIZE NAME" in /tmp/perf-PID.map. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "elf/object.h"

/* Where one process would write the file. */
struct perf_map_home {
	int directory_fd; /* its /tmp, borrowed; or -1 */
	pid_t pid;
	pid_t own_pid;
	uid_t uid;
};

struct perf_map_entry {
	struct code_range range;
	size_t name; /* its offset in `names`; later lines have higher ones */
};

struct perf_map {
	struct perf_map_home home;
	int fd;
	bool is_final;
	off_t consumed;
	uint64_t longest;
	VEC(struct perf_map_entry) entries; /* by address */
	struct bytes names;
};

void perf_map_init(struct perf_map *map, const struct perf_map_home *home);

/* Opens the file if it is there by now, so that removing it does no harm. */
void perf_map_open(struct perf_map *map);

/* The process is gone: takes in the rest, and lets go of the file. */
void perf_map_finish(struct perf_map *map);

/*
 * Returns the name in the latest line that covers the address, or NULL. The name is valid until the
 * next call.
 */
const char *perf_map_find(struct perf_map *map, uint64_t runtime_address, uint64_t *start);

void perf_map_free(struct perf_map *map);
