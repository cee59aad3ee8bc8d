/* Reading /proc/TID/status, and which namespaces /proc and a thread are in. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct status {
	char state; /* 'R', 'S', 'Z' and so on */
	pid_t pid;  /* of the thread's process */
	pid_t parent;
	pid_t tracer;
	pid_t own_pid; /* what getpid() and gettid() return there, in its own pid namespace */
	pid_t own_tid;
	uid_t uid[3]; /* real, effective, saved */
	gid_t gid[3];
	uint32_t descriptor_slots; /* all that it has open are below this */
	uint32_t seccomp_mode;
	uint32_t seccomp_filters;
	bool no_new_privileges;
	uint64_t blocked; /* signal sets: bit N - 1 is signal N */
	uint64_t ignored;
	uint64_t caught;
	uint64_t pending;      /* for this thread alone */
	uint64_t capabilities; /* effective */
	uint64_t permitted;
	uint64_t inheritable;
	uint64_t bounding;
	uint64_t mapped_bytes;
	uint64_t locked_bytes;
};

/* Reads the status of one thread. Returns -ESRCH if the thread is gone. */
int status_read(pid_t tid, struct status *out, struct error *err);

/* Fails unless /proc gives processes the ids that this one knows them by. */
int process_check_proc(struct error *err);

/* What tells a thread's namespace of this kind, such as "pid", from others. 0 if it is hidden. */
uint64_t process_namespace(pid_t tid, const char *kind);
