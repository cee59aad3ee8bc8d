/* sdt-list: the USDT markers or the functions of files, directories, commands and processes. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "sdt-list/walk.h"

enum exit_status {
	EXIT_FOUND,
	EXIT_NONE,
	EXIT_TROUBLE,
	KEEP_GOING = -1
};

/* getopt_long() gives 1 for an operand when its option string starts with "-". */
enum {
	OPERAND = 1,
	OPTION_JSON = 256,
	OPTION_FUNCTIONS,
	OPTION_DEBUG_DIR
};

/* A name, or else a process. */
struct target {
	const char *name;
	pid_t pid;
};

struct targets {
	struct target *items; /* with room for one in each word of the command line */
	size_t count;
};

static const char help[] =
	"Usage: " PROGRAM " [OPTION]... (FILE | DIRECTORY | COMMAND | -p PID)...\n"
	"List the USDT markers, or the functions, of programs and libraries.\n"
	"\n"
	"  -p, --pid PID        every file that the process maps, with live semaphore values\n"
	"  -m, --match PATTERN  only markers that match PROVIDER:NAME, or either part alone;\n"
	"                       * and ? are wildcards, and - matches __\n"
	"      --functions      functions instead of markers; PATTERN is then [FILE:]FUNCTION\n"
	"      --debug-dir DIR  look for debug files, .dwo and .dwp there too; may be repeated\n"
	"  -v, --verbose        each site, with its function, source line and arguments;\n"
	"                       each function, with its parameters, results and members\n"
	"      --json           one JSON object for each site, one to a line\n"
	"  -h, --help           show this help\n"
	"  -V, --version        show the version\n"
	"\n"
	"A directory is searched recursively. A COMMAND is looked up in PATH.\n"
	"The exit status is 0 if anything was found, 1 if nothing was, and 2 after an error.\n"
	"\n"
	"Examples:\n"
	"  " PROGRAM " python3                    what can be traced in Python\n"
	"  " PROGRAM " -v -m 'gc__*' python3      where its GC markers are, and their arguments\n"
	"  " PROGRAM " --functions -m 'PyGC*' python3\n"
	"                                      its functions of that name, with signatures\n"
	"  " PROGRAM " /usr/lib                   which libraries have markers\n"
	"  " PROGRAM " -p \"$(pgrep -o postgres)\"  which markers of a server are switched on\n";

static const struct option options[] = {
	{"pid", required_argument, NULL, 'p'},
	{"match", required_argument, NULL, 'm'},
	{"verbose", no_argument, NULL, 'v'},
	{"json", no_argument, NULL, OPTION_JSON},
	{"functions", no_argument, NULL, OPTION_FUNCTIONS},
	{"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, 'V'},
	{0},
};

#define usage_error(format, ...) \
	(terminal_report(PROGRAM, format "; see '" PROGRAM " --help'", ##__VA_ARGS__), EXIT_TROUBLE)

static int add_pid(struct targets *targets, const char *text)
{
	char *end;
	long long pid = strtoll(text, &end, 10);

	if (text[0] < '0' || text[0] > '9' || *end || pid <= 0 || pid > INT_MAX)
		return usage_error("'%s' is not a process id", text);
	targets->items[targets->count++].pid = (pid_t)pid;
	return KEEP_GOING;
}

static int take_option(struct listing *listing, struct targets *targets, int option,
		       const char *word)
{
	switch (option) {
	case OPERAND:
		targets->items[targets->count++].name = optarg;
		return KEEP_GOING;
	case 'p':
		return add_pid(targets, optarg);
	case 'm':
		if (listing->pattern)
			return usage_error("only one pattern can be given");
		listing->pattern = optarg;
		return KEEP_GOING;
	case 'v':
		listing->verbose = true;
		return KEEP_GOING;
	case OPTION_JSON:
		listing->json = true;
		return KEEP_GOING;
	case OPTION_FUNCTIONS:
		listing->functions = true;
		sdtrace_file_select(listing->file, SDTRACE_LIST_FUNCTIONS);
		return KEEP_GOING;
	case OPTION_DEBUG_DIR:
		if (sdtrace_file_add_debug_dir(listing->file, optarg) == 0)
			return KEEP_GOING;
		report(listing, "%s", sdtrace_file_error(listing->file));
		return EXIT_TROUBLE;
	case 'h':
		fputs(help, stdout);
		return EXIT_FOUND;
	case 'V':
		printf(PROGRAM " %s\n", sdtrace_version());
		return EXIT_FOUND;
	case ':':
		return usage_error("option '%s' needs a value", word);
	default:
		if (strncmp(word, "--", 2) == 0)
			return usage_error("unknown option '%s'", word);
		return usage_error("unknown option '-%c'", optopt);
	}
}

static int read_arguments(struct listing *listing, struct targets *targets, int argc, char **argv)
{
	for (;;) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, "-:p:m:vhV", options, NULL);

		if (option == -1)
			break;

		int status = take_option(listing, targets, option, word);

		if (status != KEEP_GOING)
			return status;
	}
	while (optind < argc)
		targets->items[targets->count++].name = argv[optind++];
	if (targets->count == 0)
		return usage_error("name a file, a directory, a command or -p PID");
	return KEEP_GOING;
}

/*
 * The library parses the pattern before it opens the path, so an empty path checks the pattern
 * alone. A wrong pattern is then reported once, and not for each file.
 */
static bool check_pattern(struct listing *listing)
{
	if (!listing->pattern || sdtrace_file_open(listing->file, "", listing->pattern) == -ENOENT)
		return true;
	report(listing, "%s", sdtrace_file_error(listing->file));
	return false;
}

static int list_targets(struct listing *listing, const struct targets *targets)
{
	const char *noun = listing->functions ? "function" : "marker";

	if (!check_pattern(listing))
		return EXIT_TROUBLE;
	for (size_t i = 0; i < targets->count && !listing->write_error; i++) {
		if (targets->items[i].name)
			list_name(listing, targets->items[i].name);
		else
			list_process(listing, targets->items[i].pid);
	}
	/* What was skipped may have had markers, so "none" would be a guess. */
	if (listing->trouble || (listing->incomplete && !listing->found))
		return EXIT_TROUBLE;
	if (listing->found)
		return EXIT_FOUND;
	if (listing->pattern)
		terminal_report(PROGRAM, "no %s matches '%s'", noun, listing->pattern);
	else
		terminal_report(PROGRAM, "no %ss found", noun);
	return EXIT_NONE;
}

int main(int argc, char **argv)
{
	struct targets targets = {.items = calloc((size_t)argc + 1, sizeof(*targets.items))};
	struct listing listing = {0};
	int status = EXIT_TROUBLE;

	if (!targets.items || sdtrace_file_new(&listing.file) < 0)
		report(&listing, "out of memory");
	else
		status = read_arguments(&listing, &targets, argc, argv);
	if (status == KEEP_GOING)
		status = list_targets(&listing, &targets);

	if (fflush(stdout) != 0 && !listing.write_error)
		listing.write_error = errno;
	if (listing.write_error) {
		report(&listing, "cannot write the output: %s", strerror(listing.write_error));
		status = EXIT_TROUBLE;
	}
	bytes_map_free(&listing.seen);
	sdtrace_file_free(listing.file);
	free(targets.items);
	return status;
}
