/* Saying what a file is when it is not an ELF program or library. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Both functions return 0, or fail with a sentence that says what the file is instead. */
int identify_file_type(const char *path, mode_t mode, struct error *err);
int identify_contents(const char *path, int fd, size_t size, struct error *err);
