/* Putting bytes of our own in a file, since libelf and the kernel only take files. */
#pragma once

#include <stddef.h>

/* Returns a memfd that holds the bytes, or a negative errno: -EFBIG if they exceed ulimit -f. */
int memory_file(const char *name, const void *bytes, size_t size);
