#include "lang/clauses.h"

#include "lang/grammar.h"

/* In `a == b` and `a =~ "b*"` the "=" starts an operator, but in `a=~b` it does not. */
static size_t scan_field_name(struct scanner *scanner)
{
	size_t length = scan_peek_word(scanner);
	struct scanner ahead = *scanner;

	ahead.at += length;
	if (!length || !scan_char(&ahead, '=') || *ahead.at == '=')
		return 0;

	struct scanner pattern = ahead;

	if (*pattern.at++ == '~' && scan_char(&pattern, '"'))
		return 0;
	*scanner = ahead;
	return length;
}

static char *keep_without_spaces(struct parser *parser, const char *start, const char *end)
{
	char *copy = tree_keep_text(parser, start, (size_t)(end - start)), *to = copy;

	if (!copy)
		return NULL;
	for (; start < end; start++)
		if (!is_space(*start))
			*to++ = *start;
	*to = '\0';
	return copy;
}

static int parse_field(struct parser *parser)
{
	size_t most = PLAN_MAX_FIELDS - (parser->kind == PROBE_MARKER ? 0 : PLAN_OWN_FIELDS);
	struct scanner *scanner = parser->scanner;
	struct clauses *clauses = parser->clauses;
	struct field_request field;

	scan_spaces(scanner);

	const char *start = scanner->at;
	size_t name_length = scan_field_name(scanner);

	if (clauses->fields.count == most)
		return scan_fail(scanner, start, "a probe may have at most %zu fields", most);
	field.value = tree_finish(parser, parse_expression(parser));
	if (!field.value)
		return parser->result;
	field.name =
		keep_without_spaces(parser, start, name_length ? start + name_length : scanner->at);
	if (!field.name)
		return parser->result;
	vec_each(earlier, &clauses->fields)
		if (!strcmp(earlier->name, field.name))
			return scan_fail(scanner, start,
					 "there is already a field '%.80s'; give "
					 "this one another name, as in NAME=EXPR",
					 field.name);
	return vec_push(&clauses->fields, field) ? 0 : fail_memory(scanner->err);
}

int parse_fields(struct scanner *scanner, enum probe_kind kind, struct clauses *clauses)
{
	struct parser parser = {.scanner = scanner, .clauses = clauses, .kind = kind};

	if (scan_char(scanner, ')'))
		return 0;
	do {
		int result = parse_field(&parser);

		if (result < 0)
			return result;
	} while (scan_char(scanner, ','));
	return scan_char(scanner, ')') ? 0 : scan_expected(scanner, "',' or ')'");
}

int parse_filter(struct scanner *scanner, enum probe_kind kind, struct clauses *clauses)
{
	struct parser parser = {
		.scanner = scanner, .clauses = clauses, .kind = kind, .is_in_filter = true};

	clauses->filter = tree_finish(&parser, parse_expression(&parser));
	if (!clauses->filter)
		return parser.result;
	if (clauses->filter->category == CATEGORY_TEXT)
		return scan_expected(scanner, "==, !=, ~ or !~ after a string");
	return *scanner->at
		       ? scan_expected(scanner, "an operator such as &&, or the end of the probe")
		       : 0;
}

void clauses_free(struct clauses *clauses)
{
	bump_free(&clauses->memory);
	vec_free(&clauses->fields);
	vec_free(&clauses->uses);
}
