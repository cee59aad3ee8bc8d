#include "proc/freezer.h"

#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "base/vec.h"

#define UNIFIED_ENTRY "0::"

/* Where systemd mounts cgroup v2: alone, or beside v1. */
static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};

/* The rest of the first line that starts with `prefix`, or NULL. */
static const char *line_after(const struct bytes *text, const char *prefix)
{
	for (const char *line = (const char *)text->items; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (starts_with(line, prefix))
			return line + strlen(prefix);
	}
	return NULL;
}

bool process_is_frozen(pid_t tid)
{
	AUTO_VEC struct bytes groups = {0};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/cgroup", tid);

	const char *group =
		bytes_read_file(&groups, path) == 0 ? line_after(&groups, UNIFIED_ENTRY) : NULL;

	for (size_t i = 0; group && i < ARRAY_SIZE(mounts); i++) {
		AUTO_VEC struct bytes events = {0};

		snprintf(path, sizeof(path), "%s%.*s/cgroup.events", mounts[i],
			 (int)strcspn(group, "\n"), group);
		if (bytes_read_file(&events, path) == 0)
			return line_after(&events, "frozen 1");
	}
	return false;
}
