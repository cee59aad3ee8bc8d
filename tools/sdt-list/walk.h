/* From the names on the command line to the files that they stand for. */
#pragma once

#include "sdt-list/listing.h"

/* These two print what they find. `name` is a file, a directory or a command. */
void list_name(struct listing *listing, const char *name);
void list_process(struct listing *listing, pid_t pid);
