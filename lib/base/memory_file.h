/* Bytes of our own, for libelf and the kernel, which only take a file. */
#pragma once

#include <stddef.h>

/* Returns a memfd that holds them, or a negative errno: -EFBIG if they exceed ulimit -f. */
int memory_file(const char *name, const void *bytes, size_t size);
