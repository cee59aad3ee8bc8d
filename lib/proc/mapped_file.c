/*
 * The path in /proc/PID/maps need not lead to the mapped file. The file may have been deleted or
 * replaced, or lie in another mount namespace or under a chroot. These routes are tried in turn:
 *
 * - /proc/PID/map_files, which takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN;
 * - the path under /proc/PID/root, and under our own root;
 * - /proc/PID/exe, and the descriptors in /proc/PID/fd that have the file's name;
 * - a copy out of the process's memory (file_copy.h).
 *
 * No route is trusted. What it leads to is pinned with O_PATH first, so that no device or FIFO is
 * ever opened, and is taken only if it has the device and inode of the mapping.
 */
#include "proc/mapped_file.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/safe_open.h"
#include "dwarf/close.h"
#include "elf/notes.h"
#include "elf/open.h"
#include "proc/file_copy.h"
#include "proc/maps.h"
#include "proc/refusal.h"
#include "proc/threads.h"

#define DELETED " (deleted)"
#define ESCAPED_NEWLINE "\\012"

struct search {
	pid_t pid;
	const struct mapping *mapping;
	const char *name; /* for the object */
	int fd;		  /* the file, once it is found */
	bool special;	  /* the file was found, and is a device or the like */
	int obstacle;	  /* the errno that kept the right file, or any file, from being opened */
};

/*
 * On overlayfs and btrfs, maps and stat() can give one file different numbers. Mapping the
 * candidate here gets its numbers from the code that printed the target's.
 */
static bool maps_alike(int fd, const struct mapping *wanted)
{
	void *view = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct maps own = {0};
	bool alike = false;

	if (view == MAP_FAILED)
		return false;

	AUTO_CLOSE int maps_fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);

	if (maps_fd >= 0 && maps_read_fd(&own, maps_fd, NULL) == 0) {
		const struct mapping *mapping = maps_find(&own, (uintptr_t)view);

		alike = mapping && mapping_same_file(mapping, wanted);
	}
	maps_free(&own);
	munmap(view, 1);
	return alike;
}

/* Tries one route. Returns true if the search is over. */
PRINTF_LIKE(2, 3) static bool try_path(struct search *search, const char *format, ...)
{
	AUTO_FREE char *path = NULL;
	struct stat status;
	va_list args;

	va_start(args, format);
	if (vasprintf(&path, format, args) < 0)
		path = NULL;
	va_end(args);

	AUTO_CLOSE int pinned = path ? path_pin(path, &status) : -ENOMEM;

	if (pinned == -EMFILE || pinned == -ENFILE || pinned == -ENOMEM)
		search->obstacle = -pinned;
	if (pinned < 0)
		return false;

	bool same_numbers =
		status.st_dev == search->mapping->device && status.st_ino == search->mapping->inode;

	if (!S_ISREG(status.st_mode)) {
		search->special = same_numbers;
		return same_numbers;
	}

	AUTO_CLOSE int fd = path_open_pinned(pinned, path, &status);

	if (fd < 0 && same_numbers)
		search->obstacle = -fd;
	if (fd < 0 || !(same_numbers || maps_alike(fd, search->mapping)))
		return false;
	search->fd = take_fd(&fd);
	return true;
}

static bool read_link(int directory_fd, const char *path, char out[PATH_MAX])
{
	ssize_t length = readlinkat(directory_fd, path, out, PATH_MAX - 1);

	out[MAX(length, 0)] = '\0';
	return length > 0;
}

/*
 * maps gives a path from our own root if the file can be reached from there, and otherwise from the
 * root of the target's mount namespace. Neither need be the target's root, after chroot().
 */
static bool try_roots(struct search *search, const char *path)
{
	char link[64], root[PATH_MAX];

	if (path[0] != '/')
		return false;
	snprintf(link, sizeof(link), "/proc/%d/root", search->pid);
	if (try_path(search, "%s%s", link, path) || try_path(search, "%s", path))
		return true;
	if (!read_link(AT_FDCWD, link, root))
		return false;

	size_t length = strlen(root);

	return strncmp(path, root, length) == 0 && path[length] == '/' &&
	       try_path(search, "%s%s", link, path + length);
}

/* Tries only descriptors with the file's name: a stat() of any other could hang on a dead mount. */
static bool try_descriptors(struct search *search, const char *unescaped)
{
	char path[64], target[PATH_MAX];
	bool found = false;

	snprintf(path, sizeof(path), "/proc/%d/fd", search->pid);

	DIR *directory = opendir(path);

	if (!directory)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(directory));)
		if (read_link(dirfd(directory), entry->d_name, target) &&
		    (strcmp(target, unescaped) == 0 || strcmp(target, search->mapping->path) == 0))
			found = try_path(search, "%s/%s", path, entry->d_name);
	closedir(directory);
	return found;
}

static bool try_routes(struct search *search, const char *unescaped)
{
	const struct mapping *mapping = search->mapping;

	/* A name may really end in " (deleted)", and maps does not escape a backslash. */
	if (strcmp(mapping->path, search->name) != 0) {
		const char *spellings[] = {unescaped, mapping->path};

		for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
			if (try_roots(search, spellings[i])) {
				search->name = spellings[i];
				return true;
			}
		}
	}
	return try_path(search, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, search->pid,
			mapping->start, mapping->end) ||
	       try_roots(search, search->name) || try_path(search, "/proc/%d/exe", search->pid) ||
	       try_descriptors(search, unescaped);
}

/* Reads the start of the file from the target's memory. -ENOENT if that part is not mapped. */
static int read_mapped_start(const struct search *search, void *out, size_t size)
{
	const struct mapping *first = NULL;
	struct maps maps = {0};
	int result = maps_read(&maps, search->pid, NULL);

	vec_each(mapping, &maps.mappings)
		if (!first && mapping->file_offset == 0 &&
		    mapping_same_file(mapping, search->mapping))
			first = mapping;
	if (result == 0 && !first)
		result = -ENOENT;
	if (result == 0) {
		AUTO_CLOSE int memory = process_open_memory(search->pid);

		if (memory < 0 || pread(memory, out, size, (off_t)first->start) != (ssize_t)size)
			result = -EIO;
	}
	maps_free(&maps);
	return result;
}

/*
 * Device and inode numbers are not proof everywhere. A file that overlayfs copies up to be
 * rewritten keeps them, while the target keeps the old contents; and btrfs repeats them in each
 * snapshot.
 */
static bool differs_from_memory(const struct search *search, const struct object *object)
{
	struct statfs filesystem;
	size_t size;

	if (fstatfs(object_fd(object), &filesystem) < 0 ||
	    ((uint32_t)filesystem.f_type != OVERLAYFS_SUPER_MAGIC &&
	     (uint32_t)filesystem.f_type != BTRFS_SUPER_MAGIC))
		return false;

	const uint8_t *signature = object_signature(object, &size);
	AUTO_FREE uint8_t *mapped = malloc(size);

	return mapped && read_mapped_start(search, mapped, size) == 0 &&
	       memcmp(mapped, signature, size) != 0;
}

static int fail_not_found(const struct search *search, bool deleted, struct error *err)
{
	char magic[SELFMAG];
	int result = search->special ? -ENOENT : read_mapped_start(search, magic, sizeof(magic));

	if (result == -ESRCH)
		return process_explain_refusal(search->pid, ESRCH, err);
	/* Code that a JIT compiler keeps in a memfd or in shared memory is no loss. */
	if (result == -ENOENT || (result == 0 && memcmp(magic, ELFMAG, SELFMAG) != 0))
		return fail(err, ENOEXEC, "%s is not an ELF file", search->name);
	if (search->obstacle)
		return fail_system(err, search->obstacle, "cannot open %s, which process %d maps",
				   search->name, search->pid);
	return fail(
		err, EACCES,
		"cannot open %s, which process %d maps: %s, and reaching it through the mapping "
		"takes root or CAP_CHECKPOINT_RESTORE",
		search->name, search->pid,
		deleted ? "it has been deleted or replaced" : "its path does not lead to it");
}

static char *unescape(const char *path)
{
	char *copy = strdup(path);

	for (char *at = copy; at && (at = strstr(at, ESCAPED_NEWLINE)); at++) {
		const char *rest = at + strlen(ESCAPED_NEWLINE);

		*at = '\n';
		memmove(at + 1, rest, strlen(rest) + 1);
	}
	return copy;
}

static char *without_deleted(const char *path)
{
	size_t length = strlen(path), suffix = strlen(DELETED);

	if (length > suffix && strcmp(path + length - suffix, DELETED) == 0)
		length -= suffix;
	return strndup(path, length);
}

static int open_file(pid_t pid, const struct mapping *mapping, bool may_copy, struct object **out,
		     struct error *err)
{
	AUTO_FREE char *unescaped = unescape(mapping->path);
	AUTO_FREE char *name = unescaped ? without_deleted(unescaped) : NULL;

	*out = NULL;
	if (!name)
		return fail_memory(err);
	if (mapping->inode == 0)
		return fail(err, ENOEXEC, "the memory at %#" PRIx64 " in process %d has no file",
			    mapping->start, pid);

	struct search search = {process_live_thread(pid), mapping, name, .fd = -1};

	if (!try_routes(&search, unescaped) && may_copy)
		search.fd = mapping_copy_file(search.pid, mapping);
	if (search.fd < 0)
		return fail_not_found(&search, strcmp(name, unescaped) != 0, err);

	int result = object_open_fd(search.fd, search.name, out, err);

	if (result == 0 && differs_from_memory(&search, *out)) {
		object_close(take_pointer(*out));
		return fail(err, ESTALE,
			    "%s has been rewritten since process %d mapped it; restart the process",
			    search.name, pid);
	}
	return result;
}

int mapping_open(pid_t pid, const struct mapping *mapping, struct object **out, struct error *err)
{
	return open_file(pid, mapping, true, out, err);
}

bool mapping_identify(pid_t tid, const struct mapping *mapping, struct stat *out)
{
	char path[PATH_MAX + 64];

	snprintf(path, sizeof(path), "/proc/%d/root%s", tid, mapping->path);
	return mapping->path[0] == '/' && stat(path, out) == 0 && out->st_dev == mapping->device &&
	       out->st_ino == mapping->inode;
}

int mapping_open_original(pid_t pid, const struct mapping *mapping, struct object **out,
			  struct error *err)
{
	return open_file(pid, mapping, false, out, err);
}
