/* Opening an ELF file, and checking its headers. Close it with object_close(), of dwarf/close.h. */
#pragma once

#include "elf/types.h"

/* An error names the file and the cause. It is -ENOEXEC if the file is not ELF. */
int object_open(const char *path, struct object **out, struct error *err);

/* Takes over `fd`, even on failure. `name` is only for messages and object_path(). */
int object_open_fd(int fd, const char *name, struct object **out, struct error *err);

/* Another object for the same file, with empty caches, for another thread. NULL on failure. */
struct object *object_open_again(const struct object *object);

/* Opens a file that only lends its symbols or DWARF to another object. */
int object_open_debug_part(const char *path, struct object **out);

/* Closes an object that lib/dwarf has never been asked about, such as a debug part. */
void object_close_elf(struct object *object);
