#include "sdt-trace/options/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

#include "sdt-trace/options/help.h"
#include "sdt-trace/options/probe_file.h"

#define DURATION_MAX 1e9 /* seconds, which still fit in 64 bits as nanoseconds */
#define INTERVAL_MIN (NS_PER_SECOND / 100)

enum {
	OPTION_ALL = UCHAR_MAX + 1,
	OPTION_BUFFER,
	OPTION_CHECK,
	OPTION_DEBUG_DIR,
	OPTION_FORMAT,
	OPTION_HIST,
	OPTION_INTERVAL,
	OPTION_JSON,
	OPTION_LATENCY,
	OPTION_LOSSLESS,
	OPTION_NO_FOLLOW,
	OPTION_RAISE,
	OPTION_STACK,
	OPTION_STACK_SIZE,
	OPTION_STRSIZE,
	OPTION_TOP,
	OPTION_TREE,
	OPTION_TRUST_SECCOMP,
	OPTION_WAIT,
};

/* The "-" keeps operands in order, so that only "--" ends the scan. */
static const char short_options[] = "-:b:cd:f:hn:o:p:vV";

static const struct option long_options[] = {
	{"all", no_argument, NULL, OPTION_ALL},
	{"backend", required_argument, NULL, 'b'},
	{"buffer", required_argument, NULL, OPTION_BUFFER},
	{"check", no_argument, NULL, OPTION_CHECK},
	{"count", no_argument, NULL, 'c'},
	{"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
	{"duration", required_argument, NULL, 'd'},
	{"file", required_argument, NULL, 'f'},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"help", no_argument, NULL, 'h'},
	{"hist", required_argument, NULL, OPTION_HIST},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"json", no_argument, NULL, OPTION_JSON},
	{"latency", no_argument, NULL, OPTION_LATENCY},
	{"lossless", no_argument, NULL, OPTION_LOSSLESS},
	{"max-events", required_argument, NULL, 'n'},
	{"no-follow", no_argument, NULL, OPTION_NO_FOLLOW},
	{"output", required_argument, NULL, 'o'},
	{"pid", required_argument, NULL, 'p'},
	{"raise", required_argument, NULL, OPTION_RAISE},
	{"stack", no_argument, NULL, OPTION_STACK},
	{"stack-size", required_argument, NULL, OPTION_STACK_SIZE},
	{"strsize", required_argument, NULL, OPTION_STRSIZE},
	{"top", required_argument, NULL, OPTION_TOP},
	{"tree", no_argument, NULL, OPTION_TREE},
	{"trust-seccomp", no_argument, NULL, OPTION_TRUST_SECCOMP},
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

/* Returns what follows the digits, or NULL. strtoull() alone would take a sign and spaces. */
static const char *read_digits(const char *text, uint64_t *out)
{
	char *end;

	errno = 0;
	*out = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !errno ? end : NULL;
}

static bool read_positive(const char *text, uint64_t most, uint64_t *out)
{
	const char *end = read_digits(text, out);

	return end && !*end && *out > 0 && *out <= most;
}

static bool read_size(const char *text, size_t least, size_t most, size_t *out)
{
	static const char units[] = "kmg";
	uint64_t number;
	const char *end = read_digits(text, &number);
	const char *unit = end && *end ? strchr(units, *end | 0x20) : NULL;
	unsigned int shift = unit ? 10 * (unsigned int)(unit - units + 1) : 0;

	if (unit)
		end += !strcmp(end + 1, "iB") ? 3 : 1 + !strcmp(end + 1, "B");
	if (!end || *end || number > most >> shift)
		return false;
	*out = (size_t)number << shift;
	return *out >= least;
}

static bool read_duration(const char *text, uint64_t *out)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || text[strspn(text, "0123456789.")] || !(seconds > 0 && seconds <= DURATION_MAX))
		return false;
	*out = (uint64_t)(seconds * (double)NS_PER_SECOND) + 1;
	return true;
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

	for (*out = FORMAT_TEXT; *out < ARRAY_SIZE(names); (*out)++)
		if (!strcmp(names[*out], text))
			return true;
	return false;
}

static bool set_mode(struct options *options, enum mode mode)
{
	if (options->mode != MODE_HITS && (options->mode != mode || mode == MODE_HIST)) {
		report("give only one of --count, --hist FIELD and --latency; each of them counts");
		return false;
	}
	options->mode = mode;
	return true;
}

static bool apply(struct options *options, int option, const char *text)
{
	struct sdtrace_options *tracer = &options->tracer;

	switch (option) {
	case 'b':
		return read_backend(text, &tracer->backend) ||
		       wrong_value("--backend", "auto, tracefs, perf, ptrace or jump", text);
	case 'd':
		return read_duration(text, &options->duration) ||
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
	case 'c':
		return set_mode(options, MODE_COUNT);
	case OPTION_HIST:
		options->hist_field = text;
		return *text ? set_mode(options, MODE_HIST)
			     : wrong_value("--hist", "a field's name", text);
	case OPTION_LATENCY:
		return set_mode(options, MODE_LATENCY);
	case OPTION_INTERVAL:
		return (read_duration(text, &options->interval) &&
			options->interval >= INTERVAL_MIN) ||
		       wrong_value("--interval", "a number of seconds from 0.01 up", text);
	case OPTION_TOP:
		return read_positive(text, INT_MAX, &options->top) ||
		       wrong_value("--top", "a positive whole number", text);
	case 'f':
		return *text ? probe_file_read(&options->requests, text)
			     : wrong_value("--file", "a file's name", text);
	case OPTION_STACK_SIZE:
		tracer->flags |= SDTRACE_STACKS;
		return read_size(text, SDTRACE_STACK_MIN, SDTRACE_STACK_MAX, &tracer->stack_size) ||
		       wrong_value("--stack-size", "a size from 256 to 8M", text);
	case OPTION_STACK:
		tracer->flags |= SDTRACE_STACKS;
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
		exit_unless(vec_push(&options->requests.probes, request_new(text)));
		break;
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

static const char *what_is_missing(const struct options *options)
{
	const struct request_list *probes = &options->requests.probes;

	if (options->check)
		return probes->count || options->pid_count || options->command
			       ? "--check takes no probe and no target"
			       : NULL;
	if (!probes->count)
		return "no probe was given; name one as PROVIDER:NAME, or see sdt-trace --help";
	if (options->command && options->pid_count)
		return "give either -p PID or a command, not both";
	if (options->all && (options->command || options->pid_count))
		return "--all takes the place of -p PID and of a command";
	if (!options->command && !options->pid_count && !options->all)
		return "there is nothing to trace; add -p PID or -- COMMAND";
	if (options->mode != MODE_HITS && options_draw_spans(options))
		return "a tree or a timeline shows each hit; leave out --count, --hist, --latency, "
		       "--interval and --top";
	if (options->mode == MODE_LATENCY && probes->count % 2 &&
	    (probes->count > 1 || !request_is_entry(&probes->items[0])))
		return "--latency takes a probe for the start and one for the end, or several such "
		       "pairs, or one uprobe:FUNCTION";
	for (size_t i = 1; options->mode == MODE_LATENCY && i < probes->count; i += 2)
		if (request_has_same_hits(&probes->items[i - 1], &probes->items[i]))
			return "--latency has the same probe as a start and as its end; name two "
			       "places, or give one uprobe:FUNCTION alone to time its calls";
	return NULL;
}

static void fill_in_what_is_implied(struct options *options)
{
	bool is_folded = options->format == FORMAT_FOLDED;

	if (options->mode == MODE_HITS && (is_folded || options->interval || options->top))
		options->mode = MODE_COUNT;
	if (options_draw_spans(options))
		options->tracer.flags |= SDTRACE_NESTING;
	if (is_folded)
		options->tracer.flags |= SDTRACE_STACKS;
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
	fill_in_what_is_implied(options);
	if (!processes_find(&options->processes, !(options->tracer.flags & SDTRACE_NO_FOLLOW),
			    &options->pids, &options->pid_count))
		return OPTIONS_WRONG;

	const char *missing = what_is_missing(options);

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
}
