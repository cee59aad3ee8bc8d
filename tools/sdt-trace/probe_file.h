/* -f: probes from a file, the user's own or one of those that are shipped. */
#pragma once

#include "options.h"

/* Adds the file's probes to the options. Reports its own failures. */
bool probe_file_read(struct options *options, const char *name);
