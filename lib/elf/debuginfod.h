/* The client of the debuginfod servers that the user has named. */
#pragma once

#include "base/cancel.h"
#include "base/cursor.h"

#define BUILD_ID_MAX 64

/* Whether the user has set DEBUGINFOD_URLS. */
bool debuginfod_is_wanted(void);

/* Returns the folder in which the client keeps files, or NULL if it is not wanted. Free it. */
char *debuginfod_cache_folder(void);

/* Tries to get the debug file with that build ID into the cache. This can take minutes. */
void debuginfod_download(struct cursor build_id, const struct cancel *cancel);
