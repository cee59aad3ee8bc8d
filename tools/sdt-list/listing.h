/* The state of a run of sdt-list. */
#pragma once

#include <sdtrace.h>

#include "base/map.h"
#include "common/terminal.h"

#define PROGRAM "sdt-list"

struct listing {
	const char *pattern; /* or NULL */
	bool verbose;
	bool json;
	bool functions; /* instead of markers */

	struct sdtrace_file *file; /* what was opened last */
	pid_t pid;		   /* the process that it is, or 0 */
	struct bytes_map seen;	   /* a set: the files and directories met so far */
	bool found;		   /* a site has been printed */
	bool incomplete;	   /* part of a process was skipped */
	bool trouble;
	int write_error; /* the first errno from standard output; it ends the listing */
};

#define report(listing, ...) ((listing)->trouble = true, terminal_report(PROGRAM, __VA_ARGS__))

/* An argument that the site is known to have. NULL, and reported, if memory ran out. */
const struct sdtrace_argument *get_argument(struct listing *listing, size_t site, size_t index);

/* Starts the heading of a file's table. */
void print_file_name(struct listing *listing, const char *path);
