#include "proc/refusal.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/vec.h"
#include "proc/status.h"
#include "proc/threads.h"

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"
#define WAY_OUT "run as root or with CAP_SYS_PTRACE"

enum yama_scope {
	YAMA_OFF,
	YAMA_DESCENDANTS,
	YAMA_ADMINISTRATOR,
	YAMA_NOBODY
};

static long yama_scope(void)
{
	AUTO_VEC struct bytes file = {0};

	if (bytes_read_file(&file, YAMA_SCOPE) < 0)
		return YAMA_OFF;
	return strtol((const char *)file.items, NULL, 10);
}

static int fail_traced(pid_t pid, pid_t tracer, int code, struct error *err)
{
	AUTO_VEC struct bytes file = {0};
	const char *name = "unknown";
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/comm", tracer);
	if (bytes_read_file(&file, path) == 0)
		name = (const char *)file.items;
	return fail(err, code,
		    "process %d is already traced by another tracer, process %d (%.*s); detach "
		    "that one first",
		    pid, tracer, (int)strcspn(name, "\n"), name);
}

/* The files of a process that is not dumpable belong to root, whoever runs it. */
static bool is_dumpable(pid_t tid, const struct status *target)
{
	struct stat file;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);
	return stat(path, &file) < 0 || file.st_uid == target->uid[1];
}

/* Checks the rules that CAP_SYS_PTRACE lifts. Returns 0 if none of them applies. */
static int check_credentials(pid_t pid, pid_t tid, const struct status *target,
			     const struct status *self, int code, struct error *err)
{
	for (int i = 0; i < 3; i++)
		if (target->uid[i] != self->uid[0])
			return fail(
				err, code,
				"process %d has another owner, user %u; run as that user, as root "
				"or with CAP_SYS_PTRACE",
				pid, target->uid[i]);
	for (int i = 0; i < 3; i++)
		if (target->gid[i] != self->gid[0])
			return fail(err, code, "process %d runs under another group, %u; " WAY_OUT,
				    pid, target->gid[i]);
	if (target->capabilities & ~self->capabilities)
		return fail(err, code, "process %d has capabilities that this one lacks; " WAY_OUT,
			    pid);
	if (!is_dumpable(tid, target))
		return fail(
			err, code,
			"process %d is not dumpable: it changed its credentials, asked not to be, "
			"or runs an unreadable program; " WAY_OUT,
			pid);
	return 0;
}

static int check_yama(pid_t pid, bool privileged, int code, struct error *err)
{
	long scope = yama_scope();

	if (scope >= YAMA_NOBODY)
		return fail(
			err, code,
			"Yama forbids tracing process %d: kernel.yama.ptrace_scope is %ld, which "
			"turns ptrace off until the next boot",
			pid, scope);
	if (scope == YAMA_OFF || privileged)
		return 0;
	return fail(
		err, code,
		"Yama forbids tracing process %d: kernel.yama.ptrace_scope is %ld; %sset it to 0, "
		"or " WAY_OUT,
		pid, scope,
		scope == YAMA_DESCENDANTS ? "launch the program under the tracer, " : "");
}

int process_explain_refusal(pid_t pid, int code, struct error *err)
{
	pid_t tid = process_live_thread(pid);
	struct status target, self;

	code = abs(code);

	int result = status_read(tid, &target, err);

	if (result < 0)
		return result;
	if (target.state == 'Z' || target.state == 'X')
		return fail(err, ESRCH,
			    "process %d has exited, and is a zombie until its parent waits for it",
			    pid);
	if (target.mapped_bytes == 0 && (target.parent == 0 || target.parent == 2))
		return fail(err, code, "process %d is a kernel thread, which runs no program", pid);
	if (target.mapped_bytes == 0)
		return fail(err, ESRCH, "process %d is exiting", pid);
	if ((code != EPERM && code != EACCES) || status_read(gettid(), &self, NULL) < 0)
		return fail_system(err, code, "cannot examine process %d", pid);

	bool privileged = self.capabilities >> CAP_SYS_PTRACE & 1;

	result = privileged ? 0 : check_credentials(pid, tid, &target, &self, code, err);
	if (result == 0 && target.tracer && code == EPERM)
		result = fail_traced(pid, target.tracer, code, err);
	if (result == 0)
		result = check_yama(pid, privileged, code, err);
	if (result < 0)
		return result;
	return fail(
		err, code,
		"access to process %d is refused, probably by a security module, a seccomp filter "
		"or a user namespace; in a container, grant CAP_SYS_PTRACE",
		pid);
}
