/* The name of the memory that a monitor maps into a target for its code. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define ARENA_NAME "sdtrace-arena"

/* Whether a mapping with this path is a chunk of an arena, whichever tracer made it. */
static inline bool arena_is_named(const char *path)
{
	return strncmp(path, "/memfd:" ARENA_NAME, strlen("/memfd:" ARENA_NAME)) == 0;
}
