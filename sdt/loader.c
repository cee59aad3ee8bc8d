/* Loading an image with dlopen(), since the dynamic loader is what tracers and debuggers watch. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sdt/internal.h"

#define SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)
#define PROC_NAME_SIZE 64

static int fail_errno(struct sdt_error *err, const char *action, const char *thing)
{
	int code = errno;

	return sdt_fail(err, code, "cannot %s %s: %m", action, thing);
}

static bool is_ours(const struct sdt_library *library, const struct stat *status)
{
	return status->st_dev == library->device && status->st_ino == library->inode;
}

static int write_image(struct sdt_library *library, int fd, const char *name,
		       const struct sdt_image *image, struct sdt_error *err)
{
	struct stat status;

	for (size_t done = 0; done < image->size;) {
		ssize_t written = write(fd, image->bytes + done, image->size - done);

		if (written < 0 && errno != EINTR)
			return fail_errno(err, "write", name);
		done += written < 0 ? 0 : (size_t)written;
	}
	if (fstat(fd, &status) < 0)
		return fail_errno(err, "examine", name);
	*library = (struct sdt_library){
		.fd = -1, .device = status.st_dev, .inode = status.st_ino, .size = image->size};
	return 0;
}

/*
 * A debugger opens the name that the loader was given, so "self" will not do; nor will getpid(), as
 * /proc may belong to another pid namespace. False if /proc does not lead to the file.
 */
static bool name_descriptor(const struct sdt_library *library, int fd, char out[PROC_NAME_SIZE])
{
	char pid[16] = "";
	struct stat status;

	if (readlink("/proc/self", pid, sizeof(pid) - 1) <= 0)
		return false;
	snprintf(out, PROC_NAME_SIZE, "/proc/%s/fd/%d", pid, fd);
	return stat(out, &status) == 0 && is_ours(library, &status);
}

static bool is_loaded(const char *name)
{
	void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);

	if (handle)
		dlclose(handle);
	else
		dlerror();
	return handle;
}

static bool move_up(int *fd)
{
	int moved = fcntl(*fd, F_DUPFD_CLOEXEC, *fd + 1);

	if (moved < 0)
		return false;
	close(*fd);
	*fd = moved;
	return true;
}

/* Opens the file by `path` to keep it, and loads it through that descriptor where /proc allows. */
static int load_file(struct sdt_library *library, const char *path, struct sdt_error *err)
{
	char name[PROC_NAME_SIZE];
	struct link_map *map;
	struct stat status;
	bool named;

	library->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (library->fd < 0 || fstat(library->fd, &status) < 0)
		return fail_errno(err, "open", path);
	if (!is_ours(library, &status)) {
		close(library->fd);
		library->fd = -1;
		return sdt_fail(err, ESTALE, "%s has been replaced", path);
	}
	/* The number of a closed descriptor may still name a library, and glibc would return that.
	 */
	while ((named = name_descriptor(library, library->fd, name)) &&
	       (library->fd <= STDERR_FILENO || is_loaded(name)))
		if (!move_up(&library->fd))
			return fail_errno(err, "get a descriptor for", path);

	/* Tracers read this once the descriptor is closed. Being shared, it is never patched. */
	void *view = mmap(NULL, library->size, PROT_READ, MAP_SHARED, library->fd, 0);

	if (view == MAP_FAILED)
		return fail_errno(err, "map", path);
	library->view = view;
	library->handle = dlopen(named ? name : path, RTLD_NOW | RTLD_LOCAL);
	if (!library->handle || dlinfo(library->handle, RTLD_DI_LINKMAP, &map) < 0)
		return sdt_fail(err, ENOEXEC, "dlopen failed: %s", dlerror());
	library->load_bias = map->l_addr;
	return 0;
}

static int load_from_memory(struct sdt_library *library, const char *provider,
			    const struct sdt_image *image, struct sdt_error *err)
{
	char name[SDT_MAX_NAME + sizeof("sdt-")], path[PROC_NAME_SIZE];

	snprintf(name, sizeof(name), "sdt-%s", provider);

	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return fail_errno(err, "create", "a memfd");

	int result = write_image(library, fd, "a memfd", image, err);

	fcntl(fd, F_ADD_SEALS, SEALS); /* only a safeguard */
	if (result == 0)
		result = name_descriptor(library, fd, path)
				 ? load_file(library, path, err)
				 : sdt_fail(err, ENOENT, "/proc does not show the memfd");
	close(fd);
	return result;
}

/* The file is removed at once, so that nothing is left however the process ends. */
static int load_from_folder(struct sdt_library *library, const char *folder, const char *provider,
			    const struct sdt_image *image, struct sdt_error *err)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/sdt-%s-XXXXXX", folder, provider) >= PATH_MAX)
		return sdt_fail(err, ENAMETOOLONG, "the folder's name is too long");

	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "create a file in", folder);

	int result = write_image(library, fd, path, image, err);

	close(fd);
	if (result == 0)
		result = load_file(library, path, err);
	unlink(path);
	return result;
}

int sdt_library_load(struct sdt_library *library, const char *provider,
		     const struct sdt_image *image, struct sdt_error *err)
{
	const char *folders[] = {secure_getenv("TMPDIR"), secure_getenv("XDG_RUNTIME_DIR"),
				 "/dev/shm", "/tmp", "/var/tmp"};
	struct sdt_error in_memory, in_folder = {""}, later;
	struct rlimit limit;

	/* Writing past the limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < image->size)
		return sdt_fail(err, EFBIG,
				"provider %s needs a file of %zu bytes; raise ulimit -f", provider,
				image->size);
	*library = (struct sdt_library){.fd = -1};

	int result = load_from_memory(library, provider, image, &in_memory);

	if (result == 0)
		return 0;
	sdt_library_unload(library);
	for (size_t i = 0; i < sizeof(folders) / sizeof(folders[0]); i++) {
		if (!folders[i] || folders[i][0] != '/')
			continue;
		if (load_from_folder(library, folders[i], provider, image,
				     in_folder.text[0] ? &later : &in_folder) == 0)
			return 0;
		sdt_library_unload(library);
	}
	return sdt_fail(
		err, -result,
		"provider %s can be loaded neither from memory (%s) nor from a file (%s); %s",
		provider, in_memory.text, in_folder.text,
		result == -EMFILE ? "raise ulimit -n"
				  : "set TMPDIR to a writable folder that allows execution");
}

void sdt_library_unload(struct sdt_library *library)
{
	struct stat status;

	if (library->handle)
		dlclose(library->handle);
	/* The program may have closed it, and given the number to something else. */
	if (library->fd >= 0 && fstat(library->fd, &status) == 0 && is_ours(library, &status))
		close(library->fd);
	if (library->view)
		munmap(library->view, library->size);
	*library = (struct sdt_library){.fd = -1};
}
