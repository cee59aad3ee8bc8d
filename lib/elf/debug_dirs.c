#include "elf/debug_dirs.h"

#include <sys/stat.h>

int debug_dirs_add(struct debug_dirs *dirs, const char *path, struct error *err)
{
	if (!path)
		return fail(err, EINVAL, "no folder of debug files was given");

	AUTO_FREE char *real_path = realpath(path, NULL);
	struct stat status;

	if (!real_path || stat(real_path, &status) < 0)
		return fail_errno(err, "cannot use %s as a folder of debug files", path);
	if (!S_ISDIR(status.st_mode))
		return fail(err, ENOTDIR,
			    "%s is not a folder; name the one that holds the debug files", path);
	if (!vec_reserve(&dirs->paths, 1))
		return fail_memory(err);
	dirs->paths.items[dirs->paths.count++] = take_pointer(real_path);
	return 0;
}

void debug_dirs_free(struct debug_dirs *dirs)
{
	vec_each(path, &dirs->paths)
		free(*path);
	vec_free(&dirs->paths);
}
