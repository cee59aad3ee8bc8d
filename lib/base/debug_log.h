/*
 * The log that SDTRACE_DEBUG_LOG=FILE turns on, so that a failure in the field can be diagnosed.
 * Each line is one write() to a file that is open for appending. So several tracers can share a
 * file, and a monitor that is killed loses no line.
 */
#pragma once

#include "base/error.h"

struct debug_log {
	int fd; /* -1 while the log is off */
};

/* Opens the file that the environment names. With no such variable, the log stays off. */
int debug_log_open(struct debug_log *log, struct error *err);

/* Adds a line, after the time and the writer's pid. The arguments are not evaluated while off. */
#define debug_log(log, ...) (unlikely((log)->fd >= 0) ? debug_log_write(log, __VA_ARGS__) : (void)0)

void debug_log_write(const struct debug_log *log, const char *format, ...) PRINTF_LIKE(2, 3);
