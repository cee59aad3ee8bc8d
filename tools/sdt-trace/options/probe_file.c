#include "sdt-trace/options/probe_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sdt-trace/support/buffer.h"

#define SUFFIX ".probes"
#define FILE_MAX ((size_t)16 << 20)
#define READ_SIZE ((size_t)64 << 10)
#define SPACES " \t\v\f\r\n"
#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Returns the folder of probe files that ships with this program, or NULL if there is none. */
static char *shipped_folder(void)
{
	static const char *const relative[] = {SDTRACE_PROBES_FROM_BINDIR, "../share/sdtrace"};
	char *program = realpath("/proc/self/exe", NULL);
	char *folder = NULL;

	for (size_t i = 0; program && !folder && i < ARRAY_SIZE(relative); i++) {
		char *path = print_text("%.*s%s", (int)(basename(program) - program), program,
					relative[i]);

		folder = realpath(path, NULL);
		free(path);
	}
	free(program);
	return folder;
}

/*
 * A file in the working directory comes before a shipped one, unless it is a folder or a program:
 * those may well be called python.
 */
static char *find_file(const char *name)
{
	struct stat status;
	bool is_here = strchr(name, '/') || (stat(name, &status) == 0 && !(status.st_mode & 0111));
	char *folder = is_here ? NULL : shipped_folder();
	char *path = folder ? print_text("%s/%s" SUFFIX, folder, name) : NULL;

	free(folder);
	if (path && access(path, F_OK) == 0)
		return path;
	free(path);
	return print_text("%s", name);
}

/* Whether the file lies in the shipped folder, by whichever name it was asked for. */
static bool is_shipped(const char *path)
{
	char *folder = shipped_folder(), *real = realpath(path, NULL);
	bool is_inside = folder && real && starts_with(real, folder) &&
			 basename(real) == real + strlen(folder) + 1;

	free(folder);
	free(real);
	return is_inside;
}

static void report_unreadable(const char *path, int code)
{
	char *folder = code == ENOENT && !strchr(path, '/') ? shipped_folder() : NULL;
	char *pattern = folder ? print_text("%s/*" SUFFIX, folder) : NULL;
	struct buffer names = {0};
	glob_t found;

	if (pattern && glob(pattern, 0, NULL, &found) == 0) {
		for (size_t i = 0; i < found.gl_pathc; i++) {
			const char *name = basename(found.gl_pathv[i]);

			buffer_add_text(&names, i ? ", " : "; the shipped ones are ");
			buffer_add(&names, name, strlen(name) - strlen(SUFFIX));
		}
		globfree(&found);
	}
	buffer_add(&names, "", 1);
	report("cannot read the probe file %s: %s%s", path, strerror(code), names.items);
	vec_free(&names);
	free(pattern);
	free(folder);
}

/* Leaves a NUL after the contents. */
static bool read_text(const char *path, struct buffer *text)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	ssize_t got = fd < 0 ? -1 : 1;

	while (got > 0 && text->count <= FILE_MAX) {
		got = read(fd, buffer_reserve(text, READ_SIZE), READ_SIZE);
		text->count += got > 0 ? (size_t)got : 0;
	}
	if (got < 0)
		report_unreadable(path, errno);
	if (fd >= 0)
		close(fd);
	if (got < 0)
		return false;
	*buffer_reserve(text, 1) = '\0';
	if (strlen(text->items) < text->count)
		report("%s is not UTF-8 text: it has NUL bytes, as UTF-16 has; save it as UTF-8",
		       path);
	else if (got)
		report("%s is larger than %zu MiB, the most for a probe file", path,
		       FILE_MAX >> 20);
	else
		return true;
	return false;
}

/* The length of the quoted string at `text`, or else 1. Inside quotes, # starts no comment. */
static size_t token_length(const char *text)
{
	size_t length = 1;

	if (*text != '"')
		return length;
	while (text[length] && text[length] != '"')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length + (text[length] == '"');
}

/* Text that was copied from a web page has spaces that only look like spaces. */
static void make_spaces_plain(char *line)
{
	for (char *at = line; *at;) {
		if (starts_with(at, NO_BREAK_SPACE)) {
			memmove(at, at + 1, strlen(at));
			*at = ' ';
		}
		at += token_length(at);
	}
}

static void cut_comment_and_spaces(char *line)
{
	char *end = line;

	for (char *at = line; *at && !(*at == '#' && (at == line || at > end));) {
		bool is_space = strchr(SPACES, *at);

		at += token_length(at);
		if (!is_space)
			end = at;
	}
	*end = '\0';
}

struct reading {
	struct requests *requests;
	const char *path;
	bool is_shipped;
	size_t first_probe;
};

/*
 * A shipped file spells a choice as several lines for one marker, with filters that exclude each
 * other. Each line after the first is a variant of that probe.
 */
static bool is_variant(const struct reading *reading, const struct sdtrace_outline *outline)
{
	const struct request_list *probes = &reading->requests->probes;

	return reading->is_shipped && probes->count > reading->first_probe && outline->has_filter &&
	       !strcmp(probes->items[probes->count - 1].outline->name, outline->name);
}

static void add_request(const struct reading *reading, const char *text, bool raise_only,
			size_t number)
{
	struct requests *requests = reading->requests;
	struct request_list *list = raise_only ? &requests->raises : &requests->probes;
	struct request request = request_new(text);

	request.origin = print_text("%s:%zu: ", reading->path, number);
	if (!raise_only && is_variant(reading, request.outline)) {
		request.variant_of = list->count - 1;
		list = &requests->variants;
	} else if (reading->is_shipped) {
		request.shipped_file = print_text("%s", basename(reading->path));
	}
	exit_unless(vec_push(list, request));
}

static bool take_line(const struct reading *reading, char *line, size_t number)
{
	line += starts_with(line, BOM) ? strlen(BOM) : 0; /* on any line, as files get joined */
	make_spaces_plain(line);
	cut_comment_and_spaces(line);

	const char *word = line + strspn(line, SPACES);
	size_t length = strcspn(word, SPACES "=");
	bool raise_only = length == strlen("--raise") && starts_with(word, "--raise");

	if (*word == '-' && !raise_only) {
		report("%s:%zu: %.*s belongs on the command line; a line here is a probe, or "
		       "--raise MARKER",
		       reading->path, number, (int)length, word);
		return false;
	}
	if (raise_only)
		word += length + strspn(word + length, SPACES "=");
	/* A probe keeps its indentation, so that a mistake's column is the one in the file. */
	if (*word || raise_only)
		add_request(reading, raise_only ? word : line, raise_only, number);
	return true;
}

bool probe_file_read(struct requests *requests, const char *name)
{
	char *path = find_file(name);
	struct reading reading = {requests, path, is_shipped(path), requests->probes.count};
	struct buffer text = {0};
	size_t before = requests->probes.count + requests->raises.count;
	bool good = read_text(path, &text);
	char *line = text.items;

	for (size_t number = 1; good && *line; number++) {
		char *end = line + strcspn(line, "\r\n");
		char *next = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');

		*end = '\0';
		good = take_line(&reading, line, number);
		line = next;
	}
	if (good && requests->probes.count + requests->raises.count == before) {
		report("%s has no probes; write one on each line", path);
		good = false;
	}
	vec_free(&text);
	free(path);
	return good;
}
