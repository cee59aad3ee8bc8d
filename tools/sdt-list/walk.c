#include "sdt-list/walk.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sdt-list/functions.h"
#include "sdt-list/json.h"
#include "sdt-list/markers.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static bool was_seen(const struct listing *listing, const struct stat *status)
{
	const uint64_t key[] = {status->st_dev, status->st_ino};

	return bytes_map_get(&listing->seen, key, sizeof(key));
}

static void remember(struct listing *listing, const struct stat *status)
{
	const uint64_t key[] = {status->st_dev, status->st_ino};

	if (!bytes_map_obtain(&listing->seen, key, sizeof(key), 0))
		report(listing, "out of memory");
}

static void print_sites(struct listing *listing)
{
	if (!sdtrace_file_marker(listing->file, 0) && !sdtrace_file_function(listing->file, 0))
		return;
	if (listing->functions)
		(listing->json ? print_function_json : print_function_table)(listing);
	else if (listing->json)
		print_marker_json(listing);
	else
		print_marker_table(listing);
	listing->found = true;
	/*
	 * Flushing now keeps the output in order with messages, and lets a full disk end a long
	 * walk.
	 */
	if (fflush(stdout) != 0 || ferror(stdout))
		listing->write_error = errno ? errno : EIO;
}

/* Returns whether there were any warnings. */
static bool print_warnings(const struct listing *listing)
{
	const char *warning;
	size_t count = 0;

	for (; (warning = sdtrace_file_warning(listing->file, count)); count++)
		terminal_report(PROGRAM, "warning: %s", warning);
	return count > 0;
}

/* `named` is false for a file that only a directory led to. */
static void list_file(struct listing *listing, const char *path, const struct stat *status,
		      bool named)
{
	int result = sdtrace_file_open(listing->file, path, listing->pattern);

	if (!named && (result == -ENOEXEC || result == -ENOENT))
		return;
	remember(listing, status);
	listing->pid = 0;
	if (result < 0)
		report(listing, "%s", sdtrace_file_error(listing->file));
	else
		print_sites(listing);
	if (named)
		print_warnings(listing);
}

static char *join(struct listing *listing, const char *directory, size_t length, const char *name)
{
	const char *slash = length > 0 && directory[length - 1] != '/' ? "/" : "";
	char *path;

	if (asprintf(&path, "%.*s%s%s", (int)length, directory, slash, name) >= 0)
		return path;
	report(listing, "out of memory");
	return NULL;
}

static int is_not_dots(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static void list_directory(struct listing *listing, const char *path, const struct stat *status);

/* Symbolic links are not followed: they would name files twice, or lead out of the tree. */
static void list_entry(struct listing *listing, const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0) {
		if (errno != ENOENT)
			report(listing, "cannot examine %s: %s", path, strerror(errno));
	} else if (was_seen(listing, &status)) {
		return;
	} else if (S_ISDIR(status.st_mode)) {
		list_directory(listing, path, &status);
	} else if (S_ISREG(status.st_mode) && status.st_size > 0) {
		list_file(listing, path, &status, false);
	}
}

static void list_directory(struct listing *listing, const char *path, const struct stat *status)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_not_dots, alphasort);

	if (count < 0) {
		report(listing, "cannot read the directory %s: %s", path, strerror(errno));
		return;
	}
	remember(listing, status);
	for (int i = 0; i < count; i++) {
		char *child = join(listing, path, strlen(path), entries[i]->d_name);

		if (child && !listing->write_error)
			list_entry(listing, child);
		free(child);
		free(entries[i]);
	}
	free(entries);
}

/* The caller frees the path. NULL if there is no such command. */
static char *find_command(struct listing *listing, const char *name, struct stat *status)
{
	const char *directories = getenv("PATH");

	for (const char *at = directories ? directories : DEFAULT_PATH;; at++) {
		size_t length = strcspn(at, ":");
		char *path = join(listing, at, length, name);

		if (path && stat(path, status) == 0 && S_ISREG(status->st_mode) &&
		    access(path, X_OK) == 0)
			return path;
		free(path);
		at += length;
		if (!*at)
			return NULL;
	}
}

static void list_command(struct listing *listing, const char *name)
{
	struct stat status;
	char *path = find_command(listing, name, &status);
	bool is_number = name[0] && !name[strspn(name, "0123456789")];

	if (!path)
		report(listing, "'%s' is neither a file nor a command in PATH%s", name,
		       is_number ? "; for a process, use -p" : "");
	else if (!was_seen(listing, &status))
		list_file(listing, path, &status, true);
	free(path);
}

void list_name(struct listing *listing, const char *name)
{
	struct stat status;

	if (stat(name, &status) < 0) {
		if (strchr(name, '/'))
			report(listing, "cannot open %s: %s", name, strerror(errno));
		else
			list_command(listing, name);
	} else if (was_seen(listing, &status)) {
		return;
	} else if (S_ISDIR(status.st_mode)) {
		list_directory(listing, name, &status);
	} else {
		list_file(listing, name, &status, true);
	}
}

void list_process(struct listing *listing, pid_t pid)
{
	if (sdtrace_file_open_process(listing->file, pid, listing->pattern) < 0) {
		report(listing, "%s", sdtrace_file_error(listing->file));
		return;
	}
	listing->pid = pid;
	print_sites(listing);
	listing->incomplete |= print_warnings(listing);
}
