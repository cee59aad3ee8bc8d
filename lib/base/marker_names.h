/* The parts of a marker's name, such as "python:gc" and "start" of "python:gc__start". */
#pragma once

#include <string.h>

#define MARKER_SEPARATORS ":_-"

/* The length of what a span's two markers have in common. */
static inline size_t marker_stem(const char *name)
{
	size_t length = strlen(name);

	while (length && !strchr(MARKER_SEPARATORS, name[length - 1]))
		length--;
	while (length && strchr(MARKER_SEPARATORS, name[length - 1]))
		length--;
	return length;
}

static inline const char *marker_suffix(const char *name)
{
	name += marker_stem(name);
	return name + strspn(name, MARKER_SEPARATORS);
}
