/* What /proc says about a process and its threads. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct status {
	char state; /* 'R', 'S', 'Z' and so on */
	pid_t pid;  /* of the process */
	pid_t parent;
	pid_t tracer;
	pid_t own_pid; /* what getpid() and gettid() return there, in its own pid namespace */
	pid_t own_tid;
	uid_t uid[3]; /* real, effective, saved */
	gid_t gid[3];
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

/* Of one thread. -ESRCH if it is gone. */
int status_read(pid_t tid, struct status *out, struct error *err);

/* Fails unless /proc gives processes the ids that this one knows them by. */
int process_check_proc(struct error *err);

struct pids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

/* These replace what `out` holds. -ESRCH if the process is gone. */
int process_threads(pid_t pid, struct pids *out, struct error *err);
int process_children(pid_t pid, struct pids *out, struct error *err);

/*
 * A thread through which /proc still shows the process's memory and files: `pid` itself, unless
 * that thread has exited and another has not.
 */
pid_t process_live_thread(pid_t pid);

/* What tells a thread's namespace of this kind, such as "pid", from others. 0 if it is hidden. */
uint64_t process_namespace(pid_t tid, const char *kind);

/* Opens the process's memory for pread(). Returns the descriptor or a negative errno. */
int process_open_memory(pid_t pid);

/*
 * After ptrace or /proc refused access to `pid` with `code`: fails with a sentence that names the
 * rule (gone, zombie, kernel thread, another tracer, owner, not dumpable, Yama) and the way out.
 */
int process_explain_refusal(pid_t pid, int code, struct error *err);
