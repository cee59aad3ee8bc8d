#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/*
 * These are declared as in elfutils' debuginfod.h, so that libdebuginfod is needed neither to build
 * nor to run.
 */
struct client_calls {
	void *(*begin)(void);
	int (*find_debuginfo)(void *client, const unsigned char *build_id, int size, char **path);
	void (*end)(void *client);
};

static const char *setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value && value[0] ? value : NULL;
}

bool debuginfod_is_wanted(void)
{
	return setting("DEBUGINFOD_URLS");
}

char *debuginfod_cache_folder(void)
{
	const char *chosen = setting("DEBUGINFOD_CACHE_PATH"), *caches = setting("XDG_CACHE_HOME");
	const char *home = setting("HOME") ? setting("HOME") : "";

	if (!debuginfod_is_wanted())
		return NULL;
	if (chosen)
		return strdup(chosen);

	AUTO_FREE char *legacy = format_new("%s/.debuginfod_client_cache", home);

	if (legacy && access(legacy, F_OK) == 0)
		return take_pointer(legacy);
	return caches ? format_new("%s/debuginfod_client", caches)
		      : format_new("%s/.cache/debuginfod_client", home);
}

/* The file lands in the cache, where it is found and verified like any other. */
void debuginfod_download(struct cursor build_id)
{
	size_t size = cursor_left(&build_id);
	struct client_calls calls;

	if (size == 0 || size > BUILD_ID_MAX)
		return;

	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);

	if (!library)
		return;
	*(void **)&calls.begin = dlsym(library, "debuginfod_begin");
	*(void **)&calls.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
	*(void **)&calls.end = dlsym(library, "debuginfod_end");

	void *client = calls.begin && calls.find_debuginfo && calls.end ? calls.begin() : NULL;

	if (client) {
		int fd = calls.find_debuginfo(client, build_id.at, (int)size, NULL);

		close_fd(&fd);
		calls.end(client);
	}
	dlclose(library);
}
