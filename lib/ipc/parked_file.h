/*
 * A file that waits to be sent, and is held by a mapping in place of a descriptor. While the reader
 * lags, every program that has come and gone would otherwise cost the monitor one or two.
 */
#pragma once

struct parked_file;

/* The contents must be final. `path` may lead to the file later, or be empty. NULL on failure. */
struct parked_file *parked_file_new(int fd, const char *path);

/* Returns a descriptor of the file itself, or else of a copy with the same mtime; or -1. */
int parked_file_open(const struct parked_file *file);

/* Accepts NULL. */
void parked_file_free(struct parked_file *file);
