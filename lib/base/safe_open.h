/* Opening a path that may name anything, without waking a device or waiting on a FIFO. */
#pragma once

#include <sys/stat.h>

/* Looks a path up without opening the file. Returns an O_PATH descriptor or a negative errno. */
int path_pin(const char *path, struct stat *status);

/* Opens for reading what path_pin() found at `path`. -ENOEXEC unless it is a regular file. */
int path_open_pinned(int pinned, const char *path, const struct stat *status);

/* Does path_pin() and path_open_pinned() at once. */
int path_open_regular(const char *path, struct stat *status);
