/* Opening the file behind a mapping, as the process sees it. */
#pragma once

#include <sys/stat.h>

#include "elf/types.h"
#include "proc/maps.h"

/*
 * Opens the very file that is mapped, whatever has become of its path, in whichever mount
 * namespace. The object's path is the mapping's, without " (deleted)". -ENOEXEC if it is not ELF.
 * As a last resort it is a copy (see file_copy.h).
 */
int mapping_open(pid_t pid, const struct mapping *mapping, struct object **out, struct error *err);

/*
 * Describes the file if the mapping's path plainly leads to it. On overlayfs that may be a later
 * version than the one that is mapped, so this is only for a mapping that has just been made.
 */
bool mapping_identify(pid_t tid, const struct mapping *mapping, struct stat *out);

/* Like mapping_open(), but never falls back on a copy, where a kernel uprobe would not fire. */
int mapping_open_original(pid_t pid, const struct mapping *mapping, struct object **out,
			  struct error *err);
