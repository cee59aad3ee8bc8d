#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

#include "format.h"

#define DURATION_MAX 1e9 /* seconds, which still fit in 64 bits as nanoseconds */

static const char help[] =
	"Usage: sdt-trace [OPTION]... PROBE... (-p PID... | --all | -- COMMAND [ARG]...)\n"
	"       sdt-trace --check\n"
	"Print or count the hits of USDT markers, in a new command or in running processes.\n"
	"\n"
	"A PROBE is PROVIDER:NAME or usdt:FILE:PROVIDER:NAME, and names take * and ?.\n"
	"sdt-list shows the markers of a file. Fields may follow, as (NAME=EXPR, ...):\n"
	"  argN  %REGISTER  *EXPR  EXPR + N  EXPR - N  hex(EXPR)  str(EXPR[, LEN])\n"
	"  buf(EXPR, LEN)  u8(EXPR) to u64, i8 to i64, f32, f64\n"
	"\n"
	"Targets:\n"
	"  -p, --pid PID           attach to a running process; may be repeated\n"
	"      --all               every process that maps a probe's FILE, which must be a path\n"
	"      --wait              with -p, let a probe match a file that is loaded later\n"
	"      --no-follow         leave child processes alone\n"
	"  -d, --duration SECONDS  detach after this time; the target runs on\n"
	"  -n, --max-events N      detach after N hits; the target runs on\n"
	"\n"
	"Output:\n"
	"  -o, --output FILE       write there, not to the standard output that COMMAND shares\n"
	"      --format NAME       text (the default) or json, which is JSON Lines\n"
	"      --json              the same as --format json\n"
	"  -c, --count             count hits by probe, and by its fields if it lists any\n"
	"  -v, --verbose           name each site, its mechanism, and why it is not a jump\n"
	"\n"
	"Capture:\n"
	"  -b, --backend NAME      auto (the default), tracefs, perf, ptrace or jump\n"
	"      --check             say which backends work here, and what the others need\n"
	"      --raise MARKER      raise its semaphore without probing it; may be repeated\n"
	"      --buffer SIZE       ring size for each thread, 4K to 1G (default 8M)\n"
	"      --strsize N         longest string or buffer, up to 1M (default 256)\n"
	"      --lossless          make the target wait for the reader rather than drop hits\n"
	"\n"
	"  -h, --help              show this text\n"
	"  -V, --version           show the version\n"
	"\n"
	"Examples:\n"
	"  sdt-trace 'python:gc__*' -- python3.11 app.py\n"
	"  sdt-trace -c 'python:function__return(function=str(arg1))' -- python3.11 app.py\n"
	"  sdt-trace 'libstdcxx:throw(type=str(*(arg1 + 8)))' -- ./server\n"
	"  sdt-trace --json -o sql.jsonl -d 10 'postgresql:query__start(sql=str(arg0))' -p 4242\n"
	"\n"
	"Exit status: that of COMMAND (128+N after signal N), or 0 with -p; 125 if sdt-trace\n"
	"fails or a probe never matches; 126 if COMMAND cannot be run; 127 if it is not found.\n";

enum {
	OPTION_ALL = UCHAR_MAX + 1,
	OPTION_BUFFER,
	OPTION_CHECK,
	OPTION_FORMAT,
	OPTION_JSON,
	OPTION_LOSSLESS,
	OPTION_NO_FOLLOW,
	OPTION_RAISE,
	OPTION_STRSIZE,
	OPTION_WAIT,
};

/* The "-" keeps operands in order, so that only "--" ends the scan. */
static const char short_options[] = "-:b:cd:hn:o:p:vV";

static const struct option long_options[] = {
	{"all", no_argument, NULL, OPTION_ALL},
	{"backend", required_argument, NULL, 'b'},
	{"buffer", required_argument, NULL, OPTION_BUFFER},
	{"check", no_argument, NULL, OPTION_CHECK},
	{"count", no_argument, NULL, 'c'},
	{"duration", required_argument, NULL, 'd'},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"help", no_argument, NULL, 'h'},
	{"json", no_argument, NULL, OPTION_JSON},
	{"lossless", no_argument, NULL, OPTION_LOSSLESS},
	{"max-events", required_argument, NULL, 'n'},
	{"no-follow", no_argument, NULL, OPTION_NO_FOLLOW},
	{"output", required_argument, NULL, 'o'},
	{"pid", required_argument, NULL, 'p'},
	{"raise", required_argument, NULL, OPTION_RAISE},
	{"strsize", required_argument, NULL, OPTION_STRSIZE},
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

static bool add_pid(struct options *options, const char *text)
{
	uint64_t pid;

	if (!read_positive(text, INT_MAX, &pid))
		return false;
	for (size_t i = 0; i < options->pid_count; i++)
		if (options->pids[i] == (pid_t)pid)
			return true;
	options->pids[options->pid_count++] = (pid_t)pid;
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
		return add_pid(options, text) || wrong_value("-p", "one process id", text);
	case OPTION_BUFFER:
		return read_size(text, SDTRACE_BUFFER_MIN, SDTRACE_BUFFER_MAX,
				 &tracer->buffer_size) ||
		       wrong_value("--buffer", "a size from 4K to 1G", text);
	case OPTION_STRSIZE:
		return read_size(text, 1, SDTRACE_STRING_MAX, &tracer->string_size) ||
		       wrong_value("--strsize", "a size from 1 to 1M", text);
	case OPTION_FORMAT:
		options->format = format_named(text);
		return options->format || wrong_value("--format", "text or json", text);
	case OPTION_JSON:
		options->format = &json_format;
		break;
	case 'o':
		options->output = strcmp(text, "-") != 0 ? text : NULL;
		return *text || wrong_value("--output", "a file's name", text);
	case 'c':
		options->count = true;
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
	case OPTION_LOSSLESS:
		tracer->flags |= SDTRACE_LOSSLESS;
		break;
	case OPTION_NO_FOLLOW:
		tracer->flags |= SDTRACE_NO_FOLLOW;
		break;
	case OPTION_RAISE:
		options->raises[options->raise_count++] = text;
		break;
	default:
		options->probes[options->probe_count++] = text;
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
	if (options->check)
		return options->probe_count || options->pid_count || options->command
			       ? "--check takes no probe and no target"
			       : NULL;
	if (!options->probe_count)
		return "no probe was given; name one as PROVIDER:NAME, or see sdt-trace --help";
	if (options->command && options->pid_count)
		return "give either -p PID or a command, not both";
	if (options->all && (options->command || options->pid_count))
		return "--all takes the place of -p PID and of a command";
	if (!options->command && !options->pid_count && !options->all)
		return "there is nothing to trace; add -p PID or -- COMMAND";
	return NULL;
}

enum options_result options_parse(struct options *options, int argc, char **argv)
{
	*options = (struct options){
		.tracer = {.size = sizeof(options->tracer)},
		.probes = allocate((size_t)argc, sizeof(*options->probes)),
		.raises = allocate((size_t)argc, sizeof(*options->raises)),
		.pids = allocate((size_t)argc, sizeof(*options->pids)),
		.format = &text_format,
	};
	while (optind < argc) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, short_options, long_options, NULL);

		if (option == -1)
			break;
		if (option == 'h') {
			fputs(help, stdout);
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

	const char *missing = what_is_missing(options);

	if (missing)
		report("%s", missing);
	return missing ? OPTIONS_WRONG : OPTIONS_RUN;
}

void options_free(struct options *options)
{
	free(options->probes);
	free(options->raises);
	free(options->pids);
}
