#include "proc/load.h"

#include <sched.h>

#include "base/vec.h"

/* /proc/loadavg has three averages, and then "RUNNABLE/ALL". */
bool load_leaves_a_processor(void)
{
	AUTO_VEC struct bytes file = {0};
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0 || CPU_COUNT(&allowed) == 1 ||
	    bytes_read_file(&file, "/proc/loadavg") < 0)
		return false;

	const char *text = (const char *)file.items, *slash = strchr(text, '/');
	const char *space = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;

	return space && strtol(space, NULL, 10) < CPU_COUNT(&allowed);
}
