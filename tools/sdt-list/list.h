/* What the parts of sdt-list share. */
#pragma once

#include <sdtrace.h>

#include "common/terminal.h"

#define PROGRAM "sdt-list"

struct listing {
	const char *pattern; /* or NULL */
	bool verbose;
	bool json;
	bool functions; /* instead of markers */

	struct sdtrace_file *file; /* what was opened last */
	pid_t pid;		   /* the process that it is, or 0 */
	void *seen;		   /* a tsearch() tree of the files and directories met so far */
	bool found;		   /* a site has been printed */
	bool incomplete;	   /* part of a process was skipped */
	bool trouble;
	int write_error; /* the first errno from standard output; it ends the listing */
};

#define report(listing, ...) ((listing)->trouble = true, terminal_report(PROGRAM, __VA_ARGS__))

/* An argument that the site is known to have. NULL, and reported, if memory ran out. */
static inline const struct sdtrace_argument *get_argument(struct listing *listing, size_t site,
							  size_t index)
{
	const struct sdtrace_argument *argument = sdtrace_file_argument(listing->file, site, index);

	if (!argument)
		report(listing, "%s", sdtrace_file_error(listing->file));
	return argument;
}

/* walk.c: these print what they find. `name` is a file, a directory or a command. */
void list_name(struct listing *listing, const char *name);
void list_process(struct listing *listing, pid_t pid);
void forget_seen(struct listing *listing);

/* These print every site of listing->file. */
void print_json(struct listing *listing);
void print_table(struct listing *listing);

/* And these every function. */
void print_function_json(struct listing *listing);
void print_function_table(struct listing *listing);

/* table.c: starts the heading of a file's table. */
void print_file_name(struct listing *listing, const char *path);
