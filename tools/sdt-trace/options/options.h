/* What the command line asks for. */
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
	MODE_CALLS,
	MODE_OUTSTANDING,
	MODE_LEAKS,
};

enum sort {
	SORT_USUAL,
	SORT_COUNT,
	SORT_TOTAL,
	SORT_SELF,
	SORT_MAX,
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
	unsigned int asked;  /* a bit for each mode that an option names */
	enum mode mode;
	bool has_rows;
	bool prints_spans;				    /* each slow one, as it ends */
	bool stacks;					    /* for all probes */
	const char *hist_field, *sum_field, *match, *under; /* or NULL */
	VEC(char *) keys;				    /* of --by, and then a NULL; or empty */
	enum sort sort;
	uint64_t slower; /* in nanoseconds; this and the next two are 0 if they are not given */
	uint64_t sample;
	uint32_t depth;
	uint64_t interval; /* in nanoseconds; 0 for one report at the end */
	uint64_t top;	   /* 0 for all rows */
	bool all;
	bool check;
	bool wait;
	bool verbose;
};

static inline bool options_asks(const struct options *options, enum mode mode)
{
	return options->asked & 1U << mode;
}

/* Whether the format draws hits as nested spans. Such a format has no tables. */
static inline bool options_draw_spans(const struct options *options)
{
	return options->format == FORMAT_TREE || options->format == FORMAT_PERFETTO;
}

static inline bool options_show_open(const struct options *options)
{
	return options->mode == MODE_OUTSTANDING || options->mode == MODE_LEAKS;
}

static inline bool options_measure_time(const struct options *options)
{
	return options->mode == MODE_LATENCY || options->mode == MODE_CALLS;
}

static inline bool options_have_spans(const struct options *options)
{
	return options_measure_time(options) || options->mode == MODE_OUTSTANDING ||
	       options_draw_spans(options);
}

/* Whether some hits or spans are left out on purpose. */
static inline bool options_select(const struct options *options)
{
	return options->slower || options->sample || options->depth || options->under;
}
