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
	void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
	void (*set_user_data)(void *client, void *data);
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

#define LIBRARY "libdebuginfod.so.1"

/* A result that is not 0 ends the download. */
static int on_progress(void *client, long done, long total)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
	void *(*get_user_data)(void *client);

	(void)done, (void)total;
	if (!library)
		return 0;
	*(void **)&get_user_data = dlsym(library, "debuginfod_get_user_data");
	dlclose(library);
	return get_user_data && cancel_is_requested(get_user_data(client));
}

/* The file lands in the cache, where it is found and verified like any other. */
void debuginfod_download(struct cursor build_id, const struct cancel *cancel)
{
	size_t size = cursor_left(&build_id);
	struct client_calls calls;

	if (size == 0 || size > BUILD_ID_MAX)
		return;

	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);

	if (!library)
		return;
	*(void **)&calls.begin = dlsym(library, "debuginfod_begin");
	*(void **)&calls.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
	*(void **)&calls.end = dlsym(library, "debuginfod_end");
	*(void **)&calls.set_progressfn = dlsym(library, "debuginfod_set_progressfn");
	*(void **)&calls.set_user_data = dlsym(library, "debuginfod_set_user_data");

	void *client = calls.begin && calls.find_debuginfo && calls.end ? calls.begin() : NULL;

	/* With a callback of ours, the library would not print the progress that the user asks for.
	 */
	if (client && calls.set_progressfn && calls.set_user_data &&
	    !setting("DEBUGINFOD_PROGRESS")) {
		calls.set_user_data(client, (void *)cancel);
		calls.set_progressfn(client, on_progress);
	}
	if (client) {
		int fd = calls.find_debuginfo(client, build_id.at, (int)size, NULL);

		close_fd(&fd);
		calls.end(client);
	}
	dlclose(library);
}
