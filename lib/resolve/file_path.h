/* A FILE that is given as a path can be checked before any process maps it. */
#pragma once

#include "lang/probe.h"
#include "resolve/object_cache.h"

/* The folder where FILE starts, if that differs between processes; otherwise NULL. */
const char *probe_path_start(const struct probe_spec *probe);

/*
 * For a FILE given as a path: remembers which file it is, so that links and other names for it
 * match too. `directory_fd` is the host's probe_path_start(), or AT_FDCWD. Without a path it does
 * nothing. The path may mean something only to a target, and then matches by its text alone;
 * so this only fails for a shortage.
 */
int probe_bind_path(struct probe_spec *probe, int directory_fd, struct error *err);

/*
 * Binds the path too, but fails unless the probe names something in that file. Only the host calls
 * this, since it may download a debug file.
 */
int probe_check_path(struct probe_spec *probe, int directory_fd, struct object_cache *cache,
		     struct error *err);

/* Whether the file's debug file is worth downloading for this probe on code. */
bool probe_wants_debug_file(const struct probe_spec *probe, struct object *object);
