/* The threads and children of a process. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct pids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

/* These two replace what `out` holds. They return -ESRCH if the process is gone. */
int process_threads(pid_t pid, struct pids *out, struct error *err);
int process_children(pid_t pid, struct pids *out, struct error *err);

/*
 * A thread through which /proc still shows the process's memory and files: `pid` itself, unless
 * that thread has exited and another has not.
 */
pid_t process_live_thread(pid_t pid);

/* Opens the process's memory for pread(). Returns the descriptor or a negative errno. */
int process_open_memory(pid_t pid);
