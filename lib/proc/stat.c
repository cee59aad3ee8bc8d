#include "proc/stat.h"

#include <stdio.h>

#include "base/vec.h"

#define NAME_FIELD 2
#define FLAG_EXITING 4

char stat_read(pid_t tid, enum stat_field field, uint64_t *out)
{
	AUTO_VEC struct bytes text = {0};
	char path[64];

	/* The process's own file costs a walk of all its threads, but has their common status. */
	if (field == STAT_EXIT_CODE)
		snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	else
		snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", tid, tid);

	/*
	 * The thread's name may hold anything, so the fields are counted from its last parenthesis.
	 */
	const char *name_end =
		bytes_read_file(&text, path) == 0 ? strrchr((char *)text.items, ')') : NULL;
	const char *at = name_end;

	for (int i = NAME_FIELD; at && i < (int)field; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	*out = strtoull(at, NULL, 10);
	return name_end[2];
}

char stat_state(pid_t tid)
{
	uint64_t flags;

	return stat_read(tid, STAT_FLAGS, &flags);
}

bool thread_lives_on(pid_t tid)
{
	uint64_t flags;

	return stat_read(tid, STAT_FLAGS, &flags) && !(flags & FLAG_EXITING);
}
