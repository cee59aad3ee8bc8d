/* One part of a probe's name, and how it matches. */
#pragma once

#include "base/util.h"

struct glob {
	char *text;   /* NULL matches anything */
	bool literal; /* it was quoted */
};

bool glob_has_wildcards(const struct glob *glob);

/* `*` is any run of characters and `?` any one. */
bool glob_matches(const struct glob *glob, const char *name, size_t length);

/* Matches as glob_matches() does, but "-" and "__" are alike: DTrace spells one and C the other. */
bool glob_matches_marker(const struct glob *glob, const char *name);

#define DISTANCE_MAX_LENGTH 128 /* later characters do not change which name is nearest */

/* Returns roughly how many typing mistakes keep the glob from matching a name. */
size_t glob_distance(const struct glob *glob, const char *name);
