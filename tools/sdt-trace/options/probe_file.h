/* -f: probes from a file, the user's own or one of those that are shipped. */
#pragma once

#include "sdt-trace/options/requests.h"

/* Adds the file's probes to the requests. Reports its own failures. */
bool probe_file_read(struct requests *requests, const char *name);
