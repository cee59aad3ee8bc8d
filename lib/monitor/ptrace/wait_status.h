/* The one place that takes a wait status apart. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* The stops are those of ptrace(2), for a tracee that was attached with PTRACE_SEIZE. */
enum report_kind {
	REPORT_NONE,
	REPORT_SIGNAL,	    /* a signal-delivery-stop */
	REPORT_SYSCALL,	    /* a syscall-enter-stop or a syscall-exit-stop */
	REPORT_INTERRUPT,   /* after PTRACE_INTERRUPT or SIGCONT, or a new thread's first stop */
	REPORT_GROUP_STOP,  /* job control has stopped the process */
	REPORT_CLONE,	    /* the thread has made a thread or a process */
	REPORT_VFORK,	    /* it has made a process, and is about to wait for that */
	REPORT_EXEC,	    /* it has a new program, which has not begun */
	REPORT_EXIT,	    /* it is about to end */
	REPORT_OTHER_EVENT, /* an event that we did not ask for */
	REPORT_GONE,	    /* it has ended; this is the only kind that is no stop */
};

/* What waitpid() said of a thread. */
struct report {
	pid_t tid;
	enum report_kind kind;
	int signal;	  /* the one that it is about to take, or that ended it; or else 0 */
	int status;	  /* as it came, for the host's exit events */
	bool is_released; /* the thread has already been let out of this exit stop */
};

struct report wait_status_classify(pid_t tid, int status);

const char *report_kind_name(enum report_kind kind);

/* Whether the kernel calls this a PTRACE_EVENT_STOP. */
static inline bool report_is_event_stop(enum report_kind kind)
{
	return kind == REPORT_INTERRUPT || kind == REPORT_GROUP_STOP;
}

/*
 * Whether the stop lies in the kernel's signal code, on the way back to the program. Only there may
 * a thread be given any registers, since no system call is half done.
 */
static inline bool report_is_in_signal_code(enum report_kind kind)
{
	return kind == REPORT_SIGNAL || report_is_event_stop(kind);
}
