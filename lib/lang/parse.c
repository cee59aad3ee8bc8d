/* The top level of probe text: its kind, the parts of its name, and what may follow them. */
#include "lang/clauses.h"
#include "lang/parsed.h"

#define MAX_PARTS 3 /* after the kind */

struct part {
	const char *where; /* its start in the probe text, which is the quote if it has one */
	const char *text;
	size_t length;
	bool quoted;
};

struct parts {
	struct part items[MAX_PARTS];
	size_t count;
};

enum purpose {
	FOR_TRACING,
	FOR_LISTING_MARKERS,
	FOR_LISTING_FUNCTIONS,
};

static const struct kind {
	const char *name;
	enum probe_kind kind;
	const char *form; /* the longest way to write it, for messages */
	size_t most_parts;
} kinds[] = {
	{"usdt", PROBE_MARKER, "usdt:FILE:PROVIDER:NAME", 3},
	{"uprobe", PROBE_ENTRY, "uprobe:FILE:FUNCTION", 2},
	{"uretprobe", PROBE_RETURN, "uretprobe:FILE:FUNCTION", 2},
	{"line", PROBE_LINE, "line:FILE:SOURCE:LINE", 3},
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

static bool names_functions(const struct kind *kind)
{
	return kind->kind == PROBE_ENTRY || kind->kind == PROBE_RETURN;
}

static bool ends_with_operator(const char *start, const char *end)
{
	return ends_with(start, end, "::operator") ||
	       (ends_with(start, end, "operator") && (size_t)(end - start) == strlen("operator"));
}

/* The length of parentheses that cannot be a field list: main.(*T).Method and T::operator(). */
static size_t parentheses_in_name(const char *start, const char *at)
{
	if (*at != '(')
		return 0;

	size_t length = strcspn(at + 1, "() \"") + 2;

	if (at[length - 1] != ')')
		return 0;
	if (ends_with(start, at, ".") && at[length] == '.')
		return length;
	return length == 2 && ends_with(start, at, "::operator") ? length : 0;
}

static int parse_quoted_part(struct scanner *scanner, const struct kind *kind, struct part *out)
{
	const char *open = scanner->at;
	const char *close = strchr(open + 1, '"');

	if (!close)
		return scan_fail(scanner, open, "this quote is never closed");
	if (close == open + 1)
		return scan_fail(scanner, open, "a name cannot be empty; * matches any");
	*out = (struct part){open, open + 1, (size_t)(close - open) - 1, true};
	scanner->at = close + 1;

	char next = *scanner->at;

	if (next && !is_space(next) && next != '(' && !at_separator(scanner->at) &&
	    !(next == '+' && names_functions(kind)))
		return scan_fail(scanner, scanner->at,
				 "quotes must enclose a whole part of the name");
	return 0;
}

static int parse_part(struct scanner *scanner, const struct kind *kind, struct part *out)
{
	const char *start = scanner->at;
	const char *end = start;

	if (*start == '"')
		return parse_quoted_part(scanner, kind, out);
	while (*end && !is_space(*end) && !at_separator(end)) {
		size_t enclosed = names_functions(kind) ? parentheses_in_name(start, end) : 0;

		if (!enclosed && strchr("()\"", *end))
			break;
		end += enclosed ? enclosed : 1U + (*end == ':');
	}
	if (end == start)
		return scan_expected(scanner, "a name or *");
	if (*end == '"')
		return scan_fail(scanner, end, "quotes must enclose a whole part of the name");
	*out = (struct part){start, start, (size_t)(end - start), false};
	scanner->at = end;
	return 0;
}

static int parse_parts(struct scanner *scanner, const struct kind *kind, struct parts *out)
{
	for (;; scanner->at++) {
		if (out->count == kind->most_parts)
			return scan_fail(scanner, scanner->at - 1,
					 "too many parts for %s; put a part that has a colon in "
					 "double quotes",
					 kind->form);

		int result = parse_part(scanner, kind, &out->items[out->count++]);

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

static int parse_marker_name(struct scanner *scanner, struct probe_spec *probe, bool has_kind,
			     bool is_pattern)
{
	struct parts parts = {0};
	int result = parse_parts(scanner, &kinds[0], &parts);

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

/*
 * Returns the "+" that starts an offset, or NULL. The signs of operator+, operator++ and operator+=
 * start no offset.
 */
static const char *find_offset(const struct part *part)
{
	const char *start = part->text;
	const char *plus = memrchr(start, '+', part->length);

	if (!plus || is_digit(plus[1]))
		return plus;
	if (ends_with_operator(start, plus))
		return NULL;
	if (plus[1] != '*' && ends_with(start, plus, "+") && ends_with_operator(start, plus - 1))
		return NULL;
	return plus;
}

static int parse_offset(struct scanner *scanner, struct probe_spec *probe)
{
	if (probe->kind == PROBE_RETURN)
		return scan_fail(scanner, scanner->at,
				 "a uretprobe takes a whole function; for one instruction, write "
				 "uprobe:FUNCTION+OFFSET");
	scanner->at++;
	if (*scanner->at == '*') {
		scanner->at++;
		probe->kind = PROBE_EVERY_INSTRUCTION;
		return 0;
	}
	if (!is_digit(*scanner->at))
		return scan_expected(scanner, "an offset or * after '+'");
	probe->kind = PROBE_OFFSET;
	return scan_number(scanner, &probe->number);
}

/* No function's name starts with a digit. */
static int parse_address(struct scanner *scanner, struct probe_spec *probe,
			 const struct parts *parts)
{
	const char *start = parts->items[parts->count - 1].text;

	if (start[0] != '0' || (start[1] | 0x20) != 'x')
		return scan_fail(
			scanner, start,
			"an address starts with 0x; put a name that starts with a digit in "
			"double quotes");
	if (probe->kind == PROBE_RETURN)
		return scan_fail(scanner, start,
				 "a uretprobe takes a function's name; for one instruction, write "
				 "uprobe:FILE:0xADDRESS");
	if (parts->count == 1)
		return scan_fail(scanner, start,
				 "an address needs its file, as in uprobe:FILE:0xADDRESS");
	probe->kind = PROBE_ADDRESS;
	scanner->at = start;
	return scan_number(scanner, &probe->number);
}

static int parse_function_name(struct scanner *scanner, const struct kind *kind,
			       struct probe_spec *probe)
{
	struct parts parts = {0};
	int result = parse_parts(scanner, kind, &parts);

	if (result < 0)
		return result;

	struct part *last = &parts.items[parts.count - 1];
	const char *plus = last->quoted ? NULL : find_offset(last);

	if (parts.count == 1 && !last->quoted && strchr("/.", *last->text) && has_slash(last))
		return is_space(*scanner->at)
			       ? scan_fail(scanner, scanner->at,
					   "put a path that has a space in double quotes")
			       : scan_expected(scanner, "':' and a function after the file");
	if (plus == last->text)
		return scan_fail(scanner, plus, "an offset follows a name, as in FUNCTION+OFFSET");
	if (plus) {
		last->length = (size_t)(plus - last->text);
		scanner->at = plus;
	}
	if (!set_glob(&probe->file.glob, parts.count == 2 ? &parts.items[0] : NULL) ||
	    !set_glob(&probe->name, last))
		return fail_memory(scanner->err);
	if (!last->quoted && is_digit(*last->text))
		return parse_address(scanner, probe, &parts);
	return *scanner->at == '+' ? parse_offset(scanner, probe) : 0;
}

static int parse_line_name(struct scanner *scanner, const struct kind *kind,
			   struct probe_spec *probe)
{
	struct parts parts = {0};
	int result = parse_parts(scanner, kind, &parts);

	if (result < 0)
		return result;

	const struct part *last = &parts.items[parts.count - 1];

	if (parts.count == 1 ||
	    (parts.count == 2 && !is_digit(*last->text) && strchr(last->text, '.')))
		return scan_expected(scanner, "':' and a line number, as in line:SOURCE:LINE");
	scanner->at = last->where;
	if (!is_digit(*scanner->at))
		return scan_expected(scanner, "a line number");
	result = scan_number(scanner, &probe->number);
	if (result < 0)
		return result;
	if (probe->number == 0 || probe->number > INT32_MAX)
		return scan_fail(scanner, last->where, "lines are numbered from 1 to %d",
				 INT32_MAX);
	if (!set_glob(&probe->file.glob, parts.count == 3 ? &parts.items[0] : NULL) ||
	    !set_glob(&probe->name, last - 1))
		return fail_memory(scanner->err);
	return 0;
}

static int parse_name(struct scanner *scanner, struct probe_spec *probe, enum purpose purpose)
{
	const char *start = scanner->at;
	const struct kind *kind = parse_kind(scanner);

	probe->name_start = (size_t)(start - scanner->text);
	probe->place_start = (size_t)(scanner->at - scanner->text);
	if (!kind && purpose == FOR_LISTING_FUNCTIONS)
		kind = &kinds[1];
	probe->kind = kind ? kind->kind : PROBE_MARKER;
	if (purpose == FOR_LISTING_MARKERS && probe->kind != PROBE_MARKER)
		return scan_fail(scanner, start,
				 "this names no marker; list functions instead, or for a provider "
				 "called %s, write usdt:%s:NAME",
				 kind->name, kind->name);
	if (purpose == FOR_LISTING_FUNCTIONS && !names_functions(kind))
		return scan_fail(scanner, start, "this names no function; write [FILE:]FUNCTION");
	if (probe->kind == PROBE_MARKER)
		return parse_marker_name(scanner, probe, kind, purpose != FOR_TRACING);
	return probe->kind == PROBE_LINE ? parse_line_name(scanner, kind, probe)
					 : parse_function_name(scanner, kind, probe);
}

static int parse_tail(struct scanner *scanner, struct probe_spec *probe)
{
	probe->lists_fields = scan_char(scanner, '(');
	if (probe->lists_fields) {
		int result = parse_fields(scanner, probe->kind, &probe->clauses);

		if (result < 0)
			return result;
	}
	probe->has_filter = scan_word(scanner, "if");
	if (probe->has_filter)
		return parse_filter(scanner, probe->kind, &probe->clauses);
	if (*scanner->at)
		return scan_expected(scanner, probe->lists_fields
						      ? "'if' or the end of the probe"
						      : "'(', 'if' or the end of the probe");
	return 0;
}

static int parse_text(struct probe_spec *probe, enum purpose purpose, struct error *err)
{
	struct scanner scanner = {probe->text, probe->text, err};

	if (strlen(probe->text) > PROBE_MAX_TEXT)
		return scan_fail(&scanner, probe->text + PROBE_MAX_TEXT,
				 "the text may be at most %d bytes long", PROBE_MAX_TEXT);
	scan_spaces(&scanner);
	if (!*scanner.at)
		return scan_expected(&scanner, purpose == FOR_LISTING_FUNCTIONS ? "a name or *"
										: "PROVIDER:NAME");

	int result = parse_name(&scanner, probe, purpose);

	if (result < 0)
		return result;
	probe->name_end = (size_t)(scanner.at - scanner.text);
	return parse_tail(&scanner, probe);
}

int probe_parse_in_place(struct probe_spec *probe, struct error *err)
{
	return parse_text(probe, FOR_TRACING, err);
}

static int parse(const char *text, enum purpose purpose, struct probe_spec **out, struct error *err)
{
	struct probe_spec *probe = calloc(1, sizeof(*probe));

	*out = NULL;
	if (!probe)
		return fail_memory(err);
	probe->text = strndup(text ? text : "", PROBE_MAX_TEXT + 1);

	int result = probe->text ? parse_text(probe, purpose, err) : fail_memory(err);

	if (result < 0)
		probe_free(probe);
	else
		*out = probe;
	return result;
}

int probe_parse(const char *text, struct probe_spec **out, struct error *err)
{
	return parse(text, FOR_TRACING, out, err);
}

int probe_parse_pattern(const char *pattern, struct probe_spec **out, struct error *err)
{
	return parse(pattern, FOR_LISTING_MARKERS, out, err);
}

int probe_parse_function_pattern(const char *pattern, struct probe_spec **out, struct error *err)
{
	return parse(pattern, FOR_LISTING_FUNCTIONS, out, err);
}

void probe_free(struct probe_spec *probe)
{
	if (!probe)
		return;
	clauses_free(&probe->clauses);
	file_rule_free(&probe->file);
	free(probe->provider.text);
	free(probe->name.text);
	free(probe->text);
	free(probe);
}

bool probe_is_open_ended(const struct probe_spec *probe)
{
	const struct glob *part = probe->kind == PROBE_MARKER ? &probe->provider : &probe->name;

	if (probe->file.glob.text)
		part = &probe->file.glob;
	return !part->text || glob_has_wildcards(part);
}

bool probe_names_any_code(const struct probe_spec *probe)
{
	return probe->kind != PROBE_MARKER && !probe->file.glob.text;
}

void probe_restrict_to_symbols(struct probe_spec *probe)
{
	probe->symbols_only = true;
}

bool probe_is_marker(const struct probe_spec *probe)
{
	return probe->kind == PROBE_MARKER;
}

const char *probe_field_name(const struct probe_spec *probe, size_t index)
{
	return index < probe->clauses.fields.count ? probe->clauses.fields.items[index].name : NULL;
}

bool probe_has_filter(const struct probe_spec *probe)
{
	return probe->has_filter;
}

bool probe_lists_fields(const struct probe_spec *probe)
{
	return probe->lists_fields;
}

bool probe_lists_field(const struct probe_spec *probe, const char *name)
{
	vec_each(field, &probe->clauses.fields)
		if (!strcmp(field->name, name))
			return true;
	return false;
}

const char *probe_path(const struct probe_spec *probe)
{
	const struct file_rule *file = &probe->file;

	return file_rule_is_path(file) && !glob_has_wildcards(&file->glob) ? file->glob.text : NULL;
}

bool probe_names_symbols(const struct probe_spec *probe)
{
	return probe->clauses.names_symbols;
}
