/*
 * The files that the host searches before it arms anything. Each probe is checked by itself, and
 * would otherwise read a large program's symbols and DWARF anew.
 */
#pragma once

#include <sys/stat.h>

#include "base/cancel.h"
#include "elf/debug_dirs.h"
#include "elf/object.h"

struct cached_object {
	struct object *object;
	struct stat identity;
};

/* The owner sets the first two members, and zeroes the rest. */
struct object_cache {
	const struct debug_dirs *debug_dirs;
	const struct cancel *cancel;
	struct cached_object files[8];
};

/* Takes over `object`. Returns it, or an earlier one of the same file, lent until the next call. */
struct object *object_cache_share(struct object_cache *cache, struct object *object);

void object_cache_clear(struct object_cache *cache);
