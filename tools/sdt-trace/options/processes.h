/* The values of -p: process ids, lists of them, and the names of running processes. */
#pragma once

#include <sys/types.h>

#include "sdt-trace/support/tool.h"

/* What was asked for, with each list taken apart. All zeroes is empty. */
struct processes {
	VEC(pid_t) pids;
	VEC(char *) names;
};

/* Adds one value of -p. False if it is malformed, which is reported. */
bool processes_add(struct processes *processes, const char *text);

/*
 * Looks the names up, and gives a new array of all the pids, each once. With `follows`, a process
 * stands for its descendants. False if a name is unknown or ambiguous, which is reported.
 */
bool processes_find(struct processes *processes, bool follows, pid_t **pids, size_t *count);

void processes_free(struct processes *processes);
