/* The signals that end tracing, and waiting for the command once it has ended. */
#pragma once

#include <signal.h>

#include "sdt-trace/support/tool.h"

/* Set by SIGINT, SIGTERM, SIGHUP and the end of the duration. Each interrupts a blocked write. */
extern volatile sig_atomic_t stop_requested;

/* How many of those signals have come, not counting the end of the duration. */
extern volatile sig_atomic_t interrupt_count;
extern volatile sig_atomic_t last_interrupt; /* its number */

/*
 * Until there is something to undo, SIGINT ends the tool, even if it was started with that ignored.
 * The second function puts back what a command has to inherit.
 */
void signals_heed_sigint(void);
void signals_restore_sigint(void);

/*
 * Call this after the command is forked, so that the command inherits the signal dispositions that
 * sdt-trace was given.
 */
void signals_catch(struct sdtrace *tracer);

/* Call it before the tracer is freed. */
void signals_forget_tracer(void);

/* Requests a stop after so many nanoseconds; 0 cancels that. */
void signals_stop_after(uint64_t duration);

/* Passes on each SIGTERM, an earlier one too, until the child ends. False if it cannot wait. */
bool signals_wait_for(pid_t child, int *wait_status);
