#include "proc/status.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/vec.h"

#define KIB 1024

/* What follows "KEY:" at the start of a line, or "". The first line, the name, is never wanted. */
static const char *value_of(const char *text, const char *key)
{
	char pattern[32];
	int length = snprintf(pattern, sizeof(pattern), "\n%s:", key);
	const char *line = strstr(text, pattern);

	return line ? line + length + strspn(line + length, " \t") : "";
}

static uint64_t number_of(const char *text, const char *key, int base)
{
	return strtoull(value_of(text, key), NULL, base);
}

/* These lines give an id for each nested pid namespace, the innermost last. */
static pid_t innermost_id(const char *text, const char *key, pid_t otherwise)
{
	const char *at = value_of(text, key);
	pid_t id = otherwise;

	for (char *end; *at >= '0' && *at <= '9'; at = end + strspn(end, " \t"))
		id = (pid_t)strtol(at, &end, 10);
	return id;
}

static void read_ids(const char *text, const char *key, uint32_t ids[3])
{
	const char *at = value_of(text, key);
	char *end;

	for (int i = 0; i < 3; i++, at = end)
		ids[i] = (uint32_t)strtoul(at, &end, 10);
}

int status_read(pid_t tid, struct status *out, struct error *err)
{
	AUTO_VEC struct bytes file = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);

	int result = bytes_read_file(&file, path);

	if (result == -ENOENT || result == -ESRCH)
		return fail(err, ESRCH, "there is no process %d", tid);
	if (result < 0)
		return fail_system(err, -result, "cannot read %s", path);

	const char *text = (const char *)file.items;

	*out = (struct status){
		.state = *value_of(text, "State"),
		.pid = (pid_t)number_of(text, "Tgid", 10),
		.parent = (pid_t)number_of(text, "PPid", 10),
		.tracer = (pid_t)number_of(text, "TracerPid", 10),
		.own_tid = innermost_id(text, "NSpid", tid),
		.seccomp_mode = (uint32_t)number_of(text, "Seccomp", 10),
		.seccomp_filters = (uint32_t)number_of(text, "Seccomp_filters", 10),
		.descriptor_slots = (uint32_t)number_of(text, "FDSize", 10),
		.no_new_privileges = number_of(text, "NoNewPrivs", 10),
		.blocked = number_of(text, "SigBlk", 16),
		.ignored = number_of(text, "SigIgn", 16),
		.caught = number_of(text, "SigCgt", 16),
		.pending = number_of(text, "SigPnd", 16),
		.capabilities = number_of(text, "CapEff", 16),
		.permitted = number_of(text, "CapPrm", 16),
		.inheritable = number_of(text, "CapInh", 16),
		.bounding = number_of(text, "CapBnd", 16),
		.mapped_bytes = number_of(text, "VmSize", 10) * KIB,
		.locked_bytes = number_of(text, "VmLck", 10) * KIB,
	};
	/* A thread that is reaped while the kernel writes the file has lost its ids. */
	if (out->pid == 0)
		return fail(err, ESRCH, "there is no process %d", tid);
	out->own_pid = innermost_id(text, "NStgid", out->pid);
	read_ids(text, "Uid", out->uid);
	read_ids(text, "Gid", out->gid);
	return 0;
}

/*
 * The /proc of an outer pid namespace lists several ids for us, and that of an unrelated one has no
 * entry for us.
 */
int process_check_proc(struct error *err)
{
	AUTO_VEC struct bytes file = {0};
	int result = bytes_read_file(&file, "/proc/self/status");

	if (result < 0 && result != -ENOENT)
		return fail_system(err, -result, "cannot read /proc/self/status");
	if (result == 0) {
		const char *ids = value_of((const char *)file.items, "NSpid");

		if (ids[strspn(ids, "0123456789")] != '\t')
			return 0;
	} else if (access("/proc/stat", F_OK) < 0) {
		return fail(err, ENOTSUP, "/proc is not mounted; run mount -t proc proc /proc");
	}
	return fail(err, ENOTSUP,
		    "/proc belongs to another pid namespace, so its process ids are not this "
		    "program's; mount one for this namespace, as unshare --mount-proc does, or "
		    "enter the pid and mount namespaces together");
}

uint64_t process_namespace(pid_t tid, const char *kind)
{
	struct stat link;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", tid, kind);
	return stat(path, &link) < 0 ? 0 : link.st_ino;
}
