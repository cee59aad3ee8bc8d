/* The command line. */
#pragma once

#include "sdt-trace/options/processes.h"
#include "sdt-trace/options/requests.h"

enum format_kind {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_TREE,
	FORMAT_FOLDED,
	FORMAT_PERFETTO,
};

enum mode {
	MODE_HITS,
	MODE_COUNT,
	MODE_HIST,
	MODE_LATENCY,
};

struct options {
	struct sdtrace_options tracer;
	struct requests requests;
	struct processes processes; /* as -p gave them */
	pid_t *pids;
	size_t pid_count;
	const char **debug_dirs;
	size_t debug_dir_count;
	char **command; /* or NULL */
	enum format_kind format;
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

/* Whether the format draws hits as nested spans. Such a format has no tables. */
static inline bool options_draw_spans(const struct options *options)
{
	return options->format == FORMAT_TREE || options->format == FORMAT_PERFETTO;
}

enum options_result {
	OPTIONS_RUN,
	OPTIONS_ANSWERED, /* --help or --version */
	OPTIONS_WRONG,	  /* and reported */
};

/* Free the options whatever the result. They point into argv. */
enum options_result options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);
