#include "proc/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/vec.h"
#include "proc/status.h"

/* Appends the numbers among the names in a directory. 0 or a negative errno. */
static int list_ids(const char *path, struct pids *out)
{
	DIR *directory = opendir(path);
	int result = 0;

	if (!directory)
		return negative_errno(errno);
	while (result == 0) {
		errno = 0;

		const struct dirent *entry = readdir(directory);

		if (!entry) {
			result = -errno;
			break;
		}

		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0 && !vec_push(out, id))
			result = -ENOMEM;
	}
	closedir(directory);
	return result;
}

int process_threads(pid_t pid, struct pids *out, struct error *err)
{
	char path[64];

	out->count = 0;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	int result = list_ids(path, out);

	if (result == -ENOENT || result == -ESRCH || (result == 0 && out->count == 0))
		return fail(err, ESRCH, "there is no process %d", pid);
	if (result < 0)
		return fail_system(err, -result, "cannot list the threads of process %d", pid);
	return 0;
}

static int add_children_of_thread(pid_t pid, pid_t tid, struct pids *out)
{
	AUTO_VEC struct bytes file = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, tid);

	int result = bytes_read_file(&file, path);

	if (result < 0)
		return result == -ENOENT || result == -ESRCH ? 0 : result;

	char *at = (char *)file.items;

	for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0;)
		if (!vec_push(out, child))
			return -ENOMEM;
	return 0;
}

/* Finds the children by their parent's id, for kernels without CONFIG_PROC_CHILDREN. */
static int scan_for_children(pid_t pid, struct pids *out)
{
	AUTO_VEC struct pids all = {0};
	struct status status;
	int result = list_ids("/proc", &all);

	vec_each(other, &all)
		if (status_read(*other, &status, NULL) == 0 && status.parent == pid &&
		    !vec_push(out, *other))
			return -ENOMEM;
	return result;
}

int process_children(pid_t pid, struct pids *out, struct error *err)
{
	AUTO_VEC struct pids threads = {0};
	int result = process_threads(pid, &threads, err);

	out->count = 0;
	if (result < 0)
		return result;
	if (access("/proc/thread-self/children", F_OK) < 0)
		result = scan_for_children(threads.items[0], out);
	else
		for (size_t i = 0; i < threads.count && result == 0; i++)
			result = add_children_of_thread(pid, threads.items[i], out);
	if (result < 0)
		return fail_system(err, -result, "cannot list the children of process %d", pid);
	return 0;
}

static bool has_memory(pid_t tid)
{
	struct status status;

	return status_read(tid, &status, NULL) == 0 && status.mapped_bytes > 0;
}

pid_t process_live_thread(pid_t pid)
{
	AUTO_VEC struct pids threads = {0};

	if (has_memory(pid) || process_threads(pid, &threads, NULL) < 0)
		return pid;
	vec_each(tid, &threads)
		if (has_memory(*tid))
			return *tid;
	return pid;
}

int process_open_memory(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", process_live_thread(pid));

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 ? fd : negative_errno(errno);
}
