/* The command line. */
#pragma once

#include "tool.h"

struct format;

enum mode {
	MODE_HITS,
	MODE_COUNT,
	MODE_HIST,
	MODE_LATENCY,
};

struct request {
	char *text;
	char *origin;	    /* "FILE:LINE: ", or NULL on the command line */
	char *shipped_file; /* "python.probes", or NULL if it is the user's */
	size_t variant_of;  /* of a variant: the position of its probe */
};

struct requests {
	struct request *items;
	size_t count;
	size_t capacity;
};

struct options {
	struct sdtrace_options tracer;
	struct requests probes;
	struct requests raises;
	struct requests variants; /* further lines for a marker in a shipped file */
	pid_t *pids;
	size_t pid_count;
	const char **debug_dirs;
	size_t debug_dir_count;
	char **command; /* or NULL */
	const struct format *format;
	const char *output;  /* NULL for standard output */
	uint64_t duration;   /* in nanoseconds; 0 for no limit */
	uint64_t max_events; /* 0 for no limit */
	enum mode mode;
	const char *hist_field;
	uint64_t interval; /* in nanoseconds; 0 for one report at the end */
	uint64_t top;	   /* 0 for all rows */
	bool all;
	bool check;
	bool wait;
	bool verbose;
};

enum options_result {
	OPTIONS_RUN,
	OPTIONS_ANSWERED, /* --help or --version */
	OPTIONS_WRONG,	  /* and reported */
};

/* Free the options whatever the result. They point into argv. */
enum options_result options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

/* Copies the text, and takes over the origin. The result moves at the next call. */
struct request *requests_add(struct requests *list, const char *text, char *origin);
