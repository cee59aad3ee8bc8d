#include "backend/monitor_client/locate.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "proc/maps.h"

#define IN_BUILD_TREE "../libexec/sdtrace/sdtrace-monitor"

/* Beside a program in /tmp/x, anyone could make /tmp/libexec. */
static bool has_trusted_owner(const char *monitor, const char *file)
{
	struct stat found, own;

	return stat(monitor, &found) == 0 &&
	       (found.st_uid == 0 || found.st_uid == geteuid() ||
		(stat(file, &own) == 0 && found.st_uid == own.st_uid));
}

static bool try_from(const char *file, const char *relative, char path[PATH_MAX])
{
	const char *slash = strrchr(file, '/');

	return file[0] == '/' &&
	       snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - file), file, relative) <
		       PATH_MAX &&
	       access(path, X_OK) == 0 && has_trusted_owner(path, file);
}

/* The maps name the library, or the program that it is linked into, by its real, absolute path. */
int locate_monitor(const char *given, char path[PATH_MAX], struct error *err)
{
	static const char *const places[] = {SDTRACE_MONITOR_FROM_LIBDIR,
					     SDTRACE_MONITOR_FROM_BINDIR, IN_BUILD_TREE};
	struct maps maps = {0};
	bool found = false;

	if (given) {
		if (snprintf(path, PATH_MAX, "%s", given) < PATH_MAX && access(path, X_OK) == 0)
			return 0;
		error_set_system(err, errno, "cannot run the monitor %s", given);
		return -ENOPKG;
	}

	int result = maps_read(&maps, getpid(), NULL);
	const struct mapping *own =
		result == 0 ? maps_find(&maps, (uintptr_t)locate_monitor) : NULL;

	for (size_t i = 0; own && !found && !is_shortage(result) && i < ARRAY_SIZE(places); i++) {
		errno = 0;
		found = try_from(own->path, places[i], path);
		result = -errno;
	}
	maps_free(&maps);
	if (is_shortage(result))
		return fail_system(err, -result, "cannot look for the monitor");
	if (found || try_from("/", &SDTRACE_MONITOR_PATH[1], path))
		return 0;
	return fail(
		err, ENOPKG,
		"no sdtrace-monitor that belongs to root, to this user or to the library's owner "
		"is beside the library or at %s; install libsdtrace, or "
		"name it in the monitor_path option",
		SDTRACE_MONITOR_PATH);
}
