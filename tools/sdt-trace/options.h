/* The command line. */
#pragma once

#include "tool.h"

struct format;

struct options {
	struct sdtrace_options tracer;
	const char **probes;
	size_t probe_count;
	const char **raises;
	size_t raise_count;
	pid_t *pids;
	size_t pid_count;
	char **command; /* or NULL */
	const struct format *format;
	const char *output;  /* NULL for standard output */
	uint64_t duration;   /* in nanoseconds; 0 for no limit */
	uint64_t max_events; /* 0 for no limit */
	bool count;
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
