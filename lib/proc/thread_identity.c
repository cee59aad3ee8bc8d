#include "proc/thread_identity.h"

#include <stdio.h>

#include "base/vec.h"
#include "proc/status.h"

/* What a user namespace calls a user that it has no number for. */
#define OVERFLOW_USER 65534

static bool read_file(pid_t tid, const char *name, struct bytes *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
	return bytes_read_file(out, path) == 0;
}

bool thread_read_name(pid_t tid, char *out, size_t size)
{
	AUTO_VEC struct bytes line = {0};

	if (!read_file(tid, "comm", &line) || !line.count)
		return false;
	snprintf(out, size, "%.*s", (int)line.count - 1, (const char *)line.items);
	return true;
}

/* Each line of the map has a first user inside, the same user as we see it, and a count. */
static uint64_t user_inside(const char *map, uint64_t user)
{
	for (char *end = NULL;; map = end) {
		uint64_t inside = strtoull(map, &end, 10), outside = strtoull(end, &end, 10);
		uint64_t count = strtoull(end, &end, 10);

		if (!count || user - outside < count)
			return count ? inside + user - outside : OVERFLOW_USER;
	}
}

bool thread_read_user(pid_t tid, uint64_t *out)
{
	AUTO_VEC struct bytes map = {0};
	struct status status;

	if (status_read(tid, &status, NULL) < 0)
		return false;
	*out = status.uid[0];
	if (process_namespace(tid, "user") == process_namespace(getpid(), "user"))
		return true;
	if (!read_file(tid, "uid_map", &map))
		return false;
	*out = user_inside((const char *)map.items, *out);
	return true;
}
