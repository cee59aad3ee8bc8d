#include "sdt-trace/options/command_line.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

#include "sdt-trace/options/answer.h"
#include "sdt-trace/options/help.h"
#include "sdt-trace/options/probe_file.h"
#include "sdt-trace/options/values.h"
#include "sdt-trace/support/buffer.h"

#define INTERVAL_MIN (NS_PER_SECOND / 100)

enum {
	OPTION_ALL = UCHAR_MAX + 1,
	OPTION_BUFFER,
	OPTION_BY,
	OPTION_CALLS,
	OPTION_CHECK,
	OPTION_DEBUG_DIR,
	OPTION_DEPTH,
	OPTION_FORMAT,
	OPTION_HIST,
	OPTION_INTERVAL,
	OPTION_JSON,
	OPTION_LATENCY,
	OPTION_LEAKS,
	OPTION_LOSSLESS,
	OPTION_MATCH,
	OPTION_NO_FOLLOW,
	OPTION_OUTSTANDING,
	OPTION_RAISE,
	OPTION_SAMPLE,
	OPTION_SLOWER,
	OPTION_SORT,
	OPTION_STACK,
	OPTION_STACK_OF,
	OPTION_STACK_SIZE,
	OPTION_STRSIZE,
	OPTION_SUM,
	OPTION_TOP,
	OPTION_TREE,
	OPTION_TRUST_SECCOMP,
	OPTION_UNDER,
	OPTION_WAIT,
};

/* The "-" keeps operands in order, so that only "--" ends the scan. */
static const char short_options[] = "-:b:cd:f:hn:o:p:vV";

static const struct option long_options[] = {
	{"all", no_argument, NULL, OPTION_ALL},
	{"backend", required_argument, NULL, 'b'},
	{"buffer", required_argument, NULL, OPTION_BUFFER},
	{"by", required_argument, NULL, OPTION_BY},
	{"calls", no_argument, NULL, OPTION_CALLS},
	{"check", no_argument, NULL, OPTION_CHECK},
	{"count", no_argument, NULL, 'c'},
	{"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
	{"depth", required_argument, NULL, OPTION_DEPTH},
	{"duration", required_argument, NULL, 'd'},
	{"file", required_argument, NULL, 'f'},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"help", no_argument, NULL, 'h'},
	{"hist", required_argument, NULL, OPTION_HIST},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"json", no_argument, NULL, OPTION_JSON},
	{"latency", no_argument, NULL, OPTION_LATENCY},
	{"leaks", no_argument, NULL, OPTION_LEAKS},
	{"lossless", no_argument, NULL, OPTION_LOSSLESS},
	{"match", required_argument, NULL, OPTION_MATCH},
	{"max-events", required_argument, NULL, 'n'},
	{"no-follow", no_argument, NULL, OPTION_NO_FOLLOW},
	{"output", required_argument, NULL, 'o'},
	{"outstanding", no_argument, NULL, OPTION_OUTSTANDING},
	{"pid", required_argument, NULL, 'p'},
	{"raise", required_argument, NULL, OPTION_RAISE},
	{"sample", required_argument, NULL, OPTION_SAMPLE},
	{"slower", required_argument, NULL, OPTION_SLOWER},
	{"sort", required_argument, NULL, OPTION_SORT},
	{"stack", no_argument, NULL, OPTION_STACK},
	{"stack-of", required_argument, NULL, OPTION_STACK_OF},
	{"stack-size", required_argument, NULL, OPTION_STACK_SIZE},
	{"strsize", required_argument, NULL, OPTION_STRSIZE},
	{"sum", required_argument, NULL, OPTION_SUM},
	{"top", required_argument, NULL, OPTION_TOP},
	{"tree", no_argument, NULL, OPTION_TREE},
	{"trust-seccomp", no_argument, NULL, OPTION_TRUST_SECCOMP},
	{"under", required_argument, NULL, OPTION_UNDER},
	{"verbose", no_argument, NULL, 'v'},
	{"version", no_argument, NULL, 'V'},
	{"wait", no_argument, NULL, OPTION_WAIT},
	{0},
};

static bool wrong_value(const char *option, const char *wanted, const char *text)
{
	report("%s takes %s, not '%s'", option, wanted, text);
	return false;
}

static bool read_backend(const char *text, enum sdtrace_backend *out)
{
	for (*out = SDTRACE_BACKEND_AUTO; sdtrace_backend_name(*out); (*out)++)
		if (!strcmp(sdtrace_backend_name(*out), text))
			return true;
	return false;
}

static bool read_format(const char *text, enum format_kind *out)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text",	    [FORMAT_JSON] = "json",	    [FORMAT_TREE] = "tree",
		[FORMAT_FOLDED] = "folded", [FORMAT_PERFETTO] = "perfetto",
	};

	return read_choice(text, names, ARRAY_SIZE(names), out);
}

static bool read_sort(const char *text, enum sort *out)
{
	static const char *const names[] = {[SORT_COUNT] = "count",
					    [SORT_TOTAL] = "total",
					    [SORT_SELF] = "self",
					    [SORT_MAX] = "max"};

	return read_choice(text, names, ARRAY_SIZE(names), out);
}

static bool ask(struct options *options, enum mode mode)
{
	options->asked |= 1U << mode;
	return true;
}

/* A second one would silently take the first one's place. */
static bool set_name(const char **name, const char *option, const char *wanted, const char *text)
{
	if (*name && strcmp(*name, text) != 0) {
		report("give only one of '%s' and '%s' to %s", *name, text, option);
		return false;
	}
	*name = text;
	return *text || wrong_value(option, wanted, text);
}

/* A field without a name has its text as its key, and that may have commas, as in str(p,4). */
static bool add_keys(struct options *options, const char *text)
{
	for (const char *at = text;; at++) {
		struct buffer key = {0};

		for (int depth = 0; *at && (*at != ',' || depth > 0); at++) {
			depth += (*at == '(') - (*at == ')');
			if (!is_space(*at))
				buffer_add(&key, at, 1);
		}
		if (!key.count)
			return wrong_value("--by", "fields' names, with commas between them", text);
		buffer_add(&key, "", 1);
		exit_unless(vec_push(&options->keys, key.items));
		if (!*at)
			return true;
	}
}

static bool add_probe(struct options *options, const char *text, bool wants_stack)
{
	struct request request = request_new(text);

	request.wants_stack = wants_stack;
	exit_unless(vec_push(&options->requests.probes, request));
	return true;
}

/* The options that say what to make of the hits. Anything else is a probe. */
static bool apply_to_answer(struct options *options, int option, const char *text)
{
	uint64_t number;

	switch (option) {
	case 'c':
		return ask(options, MODE_COUNT);
	case OPTION_HIST:
		return set_name(&options->hist_field, "--hist", "a field's name", text) &&
		       ask(options, MODE_HIST);
	case OPTION_LATENCY:
		return ask(options, MODE_LATENCY);
	case OPTION_CALLS:
		return ask(options, MODE_CALLS);
	case OPTION_OUTSTANDING:
		return ask(options, MODE_OUTSTANDING);
	case OPTION_LEAKS:
		return ask(options, MODE_LEAKS);
	case OPTION_SLOWER:
		if (!read_time(text, &number))
			return wrong_value("--slower",
					   "a time with its unit, such as 10ms, 250us or 2s", text);
		options->slower = MAX(number, 1);
		return true;
	case OPTION_MATCH:
		return set_name(&options->match, "--match", "a field's name", text);
	case OPTION_SUM:
		return set_name(&options->sum_field, "--sum", "a field's name", text);
	case OPTION_UNDER:
		return set_name(&options->under, "--under", "a function's name", text);
	case OPTION_BY:
		return add_keys(options, text);
	case OPTION_SORT:
		return read_sort(text, &options->sort) ||
		       wrong_value("--sort", "count, total, self or max", text);
	case OPTION_DEPTH:
		if (!read_positive(text, INT_MAX, &number))
			return wrong_value("--depth", "a positive whole number", text);
		options->depth = (uint32_t)number;
		return true;
	case OPTION_SAMPLE:
		if (!read_positive(text, INT64_MAX, &number))
			return wrong_value("--sample", "a positive whole number", text);
		options->sample = number > 1 ? number : 0;
		return true;
	case OPTION_INTERVAL:
		return (read_seconds(text, &options->interval) &&
			options->interval >= INTERVAL_MIN) ||
		       wrong_value("--interval", "a number of seconds from 0.01 up", text);
	case OPTION_TOP:
		return read_positive(text, INT_MAX, &options->top) ||
		       wrong_value("--top", "a positive whole number", text);
	default:
		return add_probe(options, text, option == OPTION_STACK_OF);
	}
}

static bool apply(struct options *options, int option, const char *text)
{
	struct sdtrace_options *tracer = &options->tracer;

	switch (option) {
	case 'b':
		return read_backend(text, &tracer->backend) ||
		       wrong_value("--backend", "auto, tracefs, perf, ptrace or jump", text);
	case 'd':
		return read_seconds(text, &options->duration) ||
		       wrong_value("--duration", "a positive number of seconds, such as 2.5", text);
	case 'n':
		return read_positive(text, UINT64_MAX, &options->max_events) ||
		       wrong_value("--max-events", "a positive whole number", text);
	case 'p':
		return processes_add(&options->processes, text);
	case OPTION_BUFFER:
		return read_size(text, SDTRACE_BUFFER_MIN, SDTRACE_BUFFER_MAX,
				 &tracer->buffer_size) ||
		       wrong_value("--buffer", "a size from 4K to 1G", text);
	case OPTION_STRSIZE:
		return read_size(text, 1, SDTRACE_STRING_MAX, &tracer->string_size) ||
		       wrong_value("--strsize", "a size from 1 to 1M", text);
	case OPTION_FORMAT:
		return read_format(text, &options->format) ||
		       wrong_value("--format", "text, json, tree, folded or perfetto", text);
	case OPTION_DEBUG_DIR:
		options->debug_dirs[options->debug_dir_count++] = text;
		break;
	case OPTION_JSON:
		options->format = FORMAT_JSON;
		break;
	case 'o':
		options->output = strcmp(text, "-") != 0 ? text : NULL;
		return *text || wrong_value("--output", "a file's name", text);
	case 'f':
		return *text ? probe_file_read(&options->requests, text)
			     : wrong_value("--file", "a file's name", text);
	case OPTION_STACK_SIZE:
		return read_size(text, SDTRACE_STACK_MIN, SDTRACE_STACK_MAX, &tracer->stack_size) ||
		       wrong_value("--stack-size", "a size from 256 to 8M", text);
	case OPTION_STACK:
		options->stacks = true;
		break;
	case OPTION_TREE:
		options->format = FORMAT_TREE;
		break;
	case 'v':
		options->verbose = true;
		break;
	case OPTION_ALL:
		options->all = true;
		break;
	case OPTION_CHECK:
		options->check = true;
		break;
	case OPTION_WAIT:
		options->wait = true;
		break;
	case OPTION_TRUST_SECCOMP:
		tracer->flags |= SDTRACE_TRUST_SECCOMP;
		break;
	case OPTION_LOSSLESS:
		tracer->flags |= SDTRACE_LOSSLESS;
		break;
	case OPTION_NO_FOLLOW:
		tracer->flags |= SDTRACE_NO_FOLLOW;
		break;
	case OPTION_RAISE:
		exit_unless(vec_push(&options->requests.raises, request_new(text)));
		break;
	default:
		return apply_to_answer(options, option, text);
	}
	return true;
}

/* `word` is the argument that getopt_long() refused. */
static void report_wrong_option(int problem, const char *word)
{
	bool is_long = !strncmp(word, "--", 2);
	char letter[] = {'-', (char)optopt, '\0'};
	const char *name = is_long ? word : letter;
	int length = (int)strcspn(name, "=");

	if (problem == ':')
		report("%s needs a value; see sdt-trace --help", name);
	else if (is_long && optopt)
		report("%.*s takes no value", length, name);
	else
		report("unknown option %.*s; see sdt-trace --help, or put -- before a command",
		       length, name);
}

enum options_result options_parse(struct options *options, int argc, char **argv)
{
	*options = (struct options){
		.tracer = {.size = sizeof(options->tracer)},
		.debug_dirs = allocate((size_t)argc, sizeof(*options->debug_dirs)),
		.format = FORMAT_TEXT,
	};
	while (optind < argc) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, short_options, long_options, NULL);

		if (option == -1)
			break;
		if (option == 'h') {
			fputs(help_text, stdout);
			return OPTIONS_ANSWERED;
		}
		if (option == 'V') {
			printf("sdt-trace %s\n", sdtrace_version());
			return OPTIONS_ANSWERED;
		}
		if (option == '?' || option == ':') {
			report_wrong_option(option, word);
			return OPTIONS_WRONG;
		}
		if (!apply(options, option, optarg))
			return OPTIONS_WRONG;
	}
	options->command = optind < argc ? &argv[optind] : NULL;
	if (!processes_find(&options->processes, !(options->tracer.flags & SDTRACE_NO_FOLLOW),
			    &options->pids, &options->pid_count))
		return OPTIONS_WRONG;

	const char *missing = answer_settle(options);

	if (missing)
		report("%s", missing);
	return missing ? OPTIONS_WRONG : OPTIONS_RUN;
}

void options_free(struct options *options)
{
	requests_free(&options->requests);
	processes_free(&options->processes);
	free(options->pids);
	free(options->debug_dirs);
	vec_each(key, &options->keys)
		free(*key);
	vec_free(&options->keys);
}
