/* The outline of probe text: its kind, the parts of its name, and what may follow them. */
#include "probe/parsed.h"

#define MAX_PARTS 3 /* after the kind */

struct part {
	const char *where; /* the quote, if there is one */
	const char *text;
	size_t length;
	bool quoted;
};

struct parts {
	struct part items[MAX_PARTS];
	size_t count;
};

static const struct kind {
	const char *name;
	const char *unsupported; /* what it would probe, if this version cannot */
} kinds[] = {
	{"usdt", NULL},
	{"uprobe", "function entries and instructions"},
	{"uretprobe", "function returns"},
	{"line", "source lines"},
};

static bool at_separator(const char *at)
{
	return at[0] == ':' && at[1] != ':';
}

/* Takes the kind and its colon, if the text starts with one. */
static const struct kind *parse_kind(struct scanner *scanner)
{
	const char *start = scanner->at;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (scan_word(scanner, kinds[i].name) && at_separator(scanner->at)) {
			scanner->at++;
			return &kinds[i];
		}
		scanner->at = start;
	}
	return NULL;
}

static int parse_quoted_part(struct scanner *scanner, struct part *out)
{
	const char *open = scanner->at;
	const char *close = strchr(open + 1, '"');

	if (!close)
		return scan_fail(scanner, open, "this quote is never closed");
	if (close == open + 1)
		return scan_fail(scanner, open, "a name cannot be empty; * matches any");
	*out = (struct part){open, open + 1, (size_t)(close - open) - 1, true};
	scanner->at = close + 1;
	if (*scanner->at && !is_space(*scanner->at) && *scanner->at != '(' &&
	    !at_separator(scanner->at))
		return scan_fail(scanner, scanner->at,
				 "quotes must enclose a whole part of the name");
	return 0;
}

static int parse_part(struct scanner *scanner, struct part *out)
{
	const char *start = scanner->at;
	const char *end = start;

	if (*start == '"')
		return parse_quoted_part(scanner, out);
	while (*end && !is_space(*end) && !strchr("()\"", *end) && !at_separator(end))
		end += *end == ':' ? 2 : 1;
	if (end == start)
		return scan_expected(scanner, "a name or *");
	if (*end == '"')
		return scan_fail(scanner, end, "quotes must enclose a whole part of the name");
	*out = (struct part){start, start, (size_t)(end - start), false};
	scanner->at = end;
	return 0;
}

static int parse_parts(struct scanner *scanner, struct parts *out)
{
	for (;; scanner->at++) {
		if (out->count == MAX_PARTS)
			return scan_fail(scanner, scanner->at - 1,
					 "too many parts for "
					 "usdt:FILE:PROVIDER:NAME; put a part that has a colon in "
					 "double quotes");

		int result = parse_part(scanner, &out->items[out->count++]);

		if (result < 0 || !at_separator(scanner->at))
			return result;
	}
}

static bool has_slash(const struct part *part)
{
	return memchr(part->text, '/', part->length);
}

/* `part` may be NULL. False if memory ran out. */
static bool set_glob(struct glob *glob, const struct part *part)
{
	if (part)
		*glob = (struct glob){strndup(part->text, part->length), part->quoted};
	return !part || glob->text;
}

static int parse_marker_name(struct scanner *scanner, struct probe *probe, bool has_kind,
			     bool is_pattern)
{
	struct parts parts = {0};
	int result = parse_parts(scanner, &parts);

	if (result < 0)
		return result;

	const struct part *first = &parts.items[0];
	const struct part *last = &parts.items[parts.count - 1];
	bool has_file = parts.count == 3 || (parts.count == 2 && has_slash(first));
	bool has_provider = parts.count > 1U + has_file;

	if (parts.count == 1 && is_space(*scanner->at) && has_slash(first))
		return scan_fail(scanner, scanner->at,
				 "put a path that has a space in double quotes");
	if (parts.count == 1 && !is_pattern)
		return scan_expected(scanner, "':' and the marker's name, as in PROVIDER:NAME");
	if (has_file && !has_kind)
		return scan_fail(scanner, first->where,
				 "a probe with a file starts with its kind, as in "
				 "usdt:FILE:PROVIDER:NAME");
	probe->name_or_provider = parts.count == 1;
	if (!set_glob(&probe->file.glob, has_file ? first : NULL) ||
	    !set_glob(&probe->provider, has_provider ? last - 1 : NULL) ||
	    !set_glob(&probe->name, last))
		return fail_memory(scanner->err);
	return 0;
}

static int parse_tail(struct scanner *scanner, struct probe *probe)
{
	probe->lists_fields = scan_char(scanner, '(');
	if (probe->lists_fields) {
		int result = field_requests_parse(scanner, probe);

		if (result < 0)
			return result;
	}
	if (scan_word(scanner, "if"))
		return scan_unsupported(
			scanner, scanner->at - strlen("if"),
			"this version has no filters; leave out the 'if' and what follows it");
	if (*scanner->at)
		return scan_expected(scanner, probe->lists_fields ? "the end of the probe"
								  : "'(' or the end of the probe");
	return 0;
}

static int parse_text(struct probe *probe, bool is_pattern, struct error *err)
{
	struct scanner scanner = {probe->text, probe->text, err};

	if (strlen(probe->text) > PROBE_MAX_TEXT)
		return scan_fail(&scanner, probe->text + PROBE_MAX_TEXT,
				 "the text may be at most %d bytes long", PROBE_MAX_TEXT);
	scan_spaces(&scanner);
	if (!*scanner.at)
		return scan_expected(&scanner, "PROVIDER:NAME");

	const char *start = scanner.at;
	const struct kind *kind = parse_kind(&scanner);

	if (kind && kind->unsupported)
		return scan_unsupported(&scanner, start,
					"this version probes markers only, not %s; "
					"for a provider called %s, write usdt:%s:NAME",
					kind->unsupported, kind->name, kind->name);

	int result = parse_marker_name(&scanner, probe, kind, is_pattern);

	return result < 0 ? result : parse_tail(&scanner, probe);
}

static int parse(const char *text, bool is_pattern, struct probe **out, struct error *err)
{
	struct probe *probe = calloc(1, sizeof(*probe));

	*out = NULL;
	if (!probe)
		return fail_memory(err);
	probe->text = strndup(text ? text : "", PROBE_MAX_TEXT + 1);

	int result = probe->text ? parse_text(probe, is_pattern, err) : fail_memory(err);

	if (result < 0)
		probe_free(probe);
	else
		*out = probe;
	return result;
}

int probe_parse(const char *text, struct probe **out, struct error *err)
{
	return parse(text, false, out, err);
}

int probe_parse_pattern(const char *pattern, struct probe **out, struct error *err)
{
	return parse(pattern, true, out, err);
}

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	field_requests_free(&probe->fields);
	file_rule_free(&probe->file);
	free(probe->provider.text);
	free(probe->name.text);
	free(probe->text);
	free(probe);
}

bool probe_lists_fields(const struct probe *probe)
{
	return probe->lists_fields;
}

const char *probe_path(const struct probe *probe)
{
	const struct file_rule *file = &probe->file;

	return file_rule_is_path(file) && !glob_has_wildcards(&file->glob) ? file->glob.text : NULL;
}
