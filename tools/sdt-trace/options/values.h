/* The values that options take. Each function is false if the text is not one. */
#pragma once

#include "sdt-trace/support/tool.h"

bool read_positive(const char *text, uint64_t most, uint64_t *out);

/* Bytes, with an optional K, M or G. */
bool read_size(const char *text, size_t least, size_t most, size_t *out);

/* Both give nanoseconds. The first takes seconds, and the second needs a unit, as in 2.5ms. */
bool read_seconds(const char *text, uint64_t *out);
bool read_time(const char *text, uint64_t *out);

/* The position of the text among `names`, in which a NULL matches nothing. */
bool read_choice(const char *text, const char *const *names, size_t count, unsigned int *out);
