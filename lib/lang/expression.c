/*
 * The parser of fields, by recursive descent:
 *
 *	field  = [NAME "="] ("str(" sum ["," sum] ")" | "buf(" sum "," sum ")" | sum)
 *	sum    = unary {("+" | "-") NUMBER}
 *	unary  = "*" unary | [CAST | "hex"] "(" sum ")" | source
 *	source = "arg" N | "retval" | "%" REGISTER | VARIABLE | NUMBER, in a length only
 */
#include "lang/expression.h"

#include "arch/dialects.h"
#include "arch/operand.h"

struct parser {
	struct scanner *scanner;
	enum probe_kind kind;
	struct expression *expression;
	size_t depth;
	bool in_length;
	bool is_float; /* the value so far went through f32() or f64(), so any site gives a float */
};

static const struct function {
	const char *name;
	struct operation operation;
} functions[] = {
	{"u8", {OPERATION_CAST, SDTRACE_TYPE_UNSIGNED, 1, 0}},
	{"u16", {OPERATION_CAST, SDTRACE_TYPE_UNSIGNED, 2, 0}},
	{"u32", {OPERATION_CAST, SDTRACE_TYPE_UNSIGNED, 4, 0}},
	{"u64", {OPERATION_CAST, SDTRACE_TYPE_UNSIGNED, 8, 0}},
	{"i8", {OPERATION_CAST, SDTRACE_TYPE_SIGNED, 1, 0}},
	{"i16", {OPERATION_CAST, SDTRACE_TYPE_SIGNED, 2, 0}},
	{"i32", {OPERATION_CAST, SDTRACE_TYPE_SIGNED, 4, 0}},
	{"i64", {OPERATION_CAST, SDTRACE_TYPE_SIGNED, 8, 0}},
	{"f32", {OPERATION_CAST, SDTRACE_TYPE_FLOAT, 4, 0}},
	{"f64", {OPERATION_CAST, SDTRACE_TYPE_FLOAT, 8, 0}},
	{"hex", {OPERATION_HEX, SDTRACE_TYPE_POINTER, 0, 0}},
};

static int parse_sum(struct parser *parser);

static int append(struct parser *parser, const char *where, struct operation operation)
{
	struct expression *expression = parser->expression;
	size_t count = expression->operation_count;

	if (parser->is_float &&
	    (operation.kind == OPERATION_ADD || operation.kind == OPERATION_READ))
		return scan_fail(parser->scanner, where, "'%c' needs an integer, not a float",
				 *where);
	parser->is_float = operation.type == SDTRACE_TYPE_FLOAT;
	if (operation.kind == OPERATION_CAST && count &&
	    expression->operations[count - 1].kind == OPERATION_READ) {
		operation.kind = OPERATION_READ_TYPE;
		count--;
	}
	if (count == EXPRESSION_MAX_OPERATIONS)
		return scan_fail(parser->scanner, where,
				 "an expression may have at most %d operations",
				 EXPRESSION_MAX_OPERATIONS);
	expression->operations[count] = operation;
	expression->operation_count = count + 1;
	return 0;
}

/* The file's architecture is not known yet, so a name is wrong only if no architecture has it. */
static int parse_register(struct scanner *scanner, struct expression *expression)
{
	size_t length = scan_peek_word(scanner);

	if (!length)
		return scan_expected(scanner, "a register's name");
	if (length < sizeof(expression->name))
		memcpy(expression->name, scanner->at, length);
	if (!expression->name[0] || !register_exists(expression->name))
		return scan_fail(scanner, expression->where, "there is no register %%%.*s",
				 (int)MIN(length, 40), scanner->at);
	expression->source = SOURCE_REGISTER;
	scanner->at += length;
	return 0;
}

static bool is_argument(const char *word, size_t length)
{
	return length > 3 && !strncmp(word, "arg", 3) &&
	       strspn(word + 3, "0123456789") == length - 3;
}

static int parse_argument(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	struct expression *expression = parser->expression;

	if (parser->kind == PROBE_RETURN)
		return scan_fail(scanner, expression->where,
				 "arguments are gone at a return; capture them with a uprobe");
	if (parser->kind == PROBE_LINE)
		return scan_fail(scanner, expression->where,
				 "a line has no argN; name a parameter or a variable, in "
				 "double quotes if it is called that");
	scanner->at += strlen("arg");
	expression->source = SOURCE_ARGUMENT;
	if (scan_number(scanner, &expression->number) < 0 ||
	    expression->number > EXPRESSION_MAX_ARGUMENT)
		return scan_fail(scanner, expression->where, "arguments go from arg0 to arg%d",
				 EXPRESSION_MAX_ARGUMENT);
	return 0;
}

/* The scanner has taken the word "retval". */
static int accept_result(struct parser *parser)
{
	const char *where = parser->expression->where;

	if (parser->kind == PROBE_MARKER)
		return scan_fail(parser->scanner, where,
				 "a marker has no retval; its values are arg0, arg1 and so on");
	if (parser->kind != PROBE_RETURN)
		return scan_fail(parser->scanner, where,
				 "only a uretprobe has a retval; for a variable of that name, "
				 "write it in double quotes");
	parser->expression->source = SOURCE_RESULT;
	return 0;
}

static int accept_variable(struct parser *parser, const char *name, size_t length)
{
	struct scanner *scanner = parser->scanner;
	struct expression *expression = parser->expression;
	int shown = (int)MIN(length, 40);

	if (parser->kind == PROBE_MARKER)
		return scan_fail(scanner, expression->where,
				 "a marker has no value called '%.*s'; its values are "
				 "arg0, arg1 and so on",
				 shown, name);
	if (parser->kind == PROBE_RETURN)
		return scan_fail(scanner, expression->where,
				 "a return has no value called '%.*s', as parameters and "
				 "variables are gone by then; use retval",
				 shown, name);
	if (length == 0 || length >= sizeof(expression->name))
		return scan_fail(scanner, expression->where, "a variable's name has 1 to %zu bytes",
				 sizeof(expression->name) - 1);
	memcpy(expression->name, name, length);
	expression->source = SOURCE_VARIABLE;
	return 0;
}

/* C++ qualifies a global with "::", and Go with ".". */
static size_t qualified_length(const char *name)
{
	for (size_t length = 0;;) {
		while (is_word_char(name[length]))
			length++;

		size_t separator = !strncmp(name + length, "::", 2) ? 2 : name[length] == '.';

		if (!separator || !is_word_char(name[length + separator]))
			return length;
		length += separator;
	}
}

static int parse_name(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	const char *name = scanner->at;
	size_t length = qualified_length(name);

	scanner->at += length;
	if (!scan_char(scanner, '('))
		return accept_variable(parser, name, length);
	if (length == 3 && (!strncmp(name, "str", 3) || !strncmp(name, "buf", 3)))
		return scan_fail(scanner, name, "%.3s() must be the outermost part of its field",
				 name);
	return scan_fail(scanner, name,
			 "there is no function '%.*s'; use str, buf, hex, "
			 "u8 to u64, i8 to i64, f32 or f64",
			 (int)MIN(length, 40), name);
}

/* The scanner has taken the opening quote. */
static int parse_quoted_name(struct parser *parser)
{
	const char *name = parser->scanner->at;
	const char *end = strchr(name, '"');

	if (!end)
		return scan_fail(parser->scanner, name - 1, "this quote is never closed");
	parser->scanner->at = end + 1;
	return accept_variable(parser, name, (size_t)(end - name));
}

static int parse_source(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	struct expression *expression = parser->expression;
	size_t length = scan_peek_word(scanner);

	expression->where = scanner->at;
	if (scan_char(scanner, '%'))
		return parse_register(scanner, expression);
	if (is_argument(scanner->at, length))
		return parse_argument(parser);
	if (scan_word(scanner, "retval"))
		return accept_result(parser);
	if (length)
		return parse_name(parser);
	if (parser->kind != PROBE_MARKER && scan_char(scanner, '"'))
		return parse_quoted_name(parser);
	if (!parser->in_length)
		return scan_expected(scanner,
				     parser->kind == PROBE_RETURN ? "a value such as retval"
				     : parser->kind == PROBE_LINE ? "a variable's name"
								  : "a value such as arg0");
	if (!is_digit(*scanner->at))
		return scan_expected(scanner, "a length such as 16 or arg1");
	expression->source = SOURCE_CONSTANT;
	return scan_number(scanner, &expression->number);
}

/* Steps over a function's name. Where there are variables, one may be called "buf" or "hex" too. */
static bool scan_function(struct scanner *scanner, enum probe_kind kind, const char *name)
{
	struct scanner ahead = *scanner;
	bool is_call = scan_word(&ahead, name) && (kind == PROBE_MARKER || scan_char(&ahead, '('));

	return is_call && scan_word(scanner, name);
}

static int expect(struct scanner *scanner, char wanted, const char *description)
{
	return scan_char(scanner, wanted) ? 0 : scan_expected(scanner, description);
}

/* Parses from after a "(" to after its ")". */
static int parse_enclosed(struct parser *parser)
{
	int result = parse_sum(parser);

	return result < 0 ? result : expect(parser->scanner, ')', "')'");
}

static int parse_call(struct parser *parser, const struct function *function, const char *where)
{
	int result = expect(parser->scanner, '(', "'('");

	if (result == 0)
		result = parse_enclosed(parser);
	return result < 0 ? result : append(parser, where, function->operation);
}

static int parse_unary(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;

	scan_spaces(scanner);

	const char *where = scanner->at;

	/* An expression is one chain without siblings, so the depth is never decremented. */
	if (parser->depth++ > EXPRESSION_MAX_DEPTH)
		return scan_fail(scanner, where, "an expression may nest at most %d deep",
				 EXPRESSION_MAX_DEPTH);
	if (scan_char(scanner, '*')) {
		int result = parse_unary(parser);

		return result < 0
			       ? result
			       : append(parser, where, (struct operation){.kind = OPERATION_READ});
	}
	if (scan_char(scanner, '('))
		return parse_enclosed(parser);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (scan_function(scanner, parser->kind, functions[i].name))
			return parse_call(parser, &functions[i], where);
	return parse_source(parser);
}

static int parse_sum(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;
	int result = parse_unary(parser);

	while (result == 0 && (scan_char(scanner, '+') || scan_char(scanner, '-'))) {
		const char *sign = scanner->at - 1;
		struct operation add = {.kind = OPERATION_ADD};

		result = scan_number(scanner, &add.amount);
		if (*sign == '-')
			add.amount = -add.amount;
		if (result == 0)
			result = append(parser, sign, add);
	}
	return result;
}

static int parse_integer(struct scanner *scanner, enum probe_kind kind, struct expression *out,
			 bool is_length)
{
	struct parser parser = {
		.scanner = scanner, .kind = kind, .expression = out, .in_length = is_length};

	scan_spaces(scanner);

	const char *where = scanner->at;
	int result = parse_sum(&parser);

	if (result == 0 && parser.is_float)
		return scan_fail(scanner, where, "%s must be an integer, not a float",
				 is_length ? "a length" : "an address");
	return result;
}

/* The scanner has taken the word "str" or "buf". */
static int parse_data(struct scanner *scanner, enum probe_kind kind, enum sdtrace_type type,
		      struct field_request *out)
{
	int result = expect(scanner, '(', "'('");

	out->data_type = type;
	if (result == 0)
		result = parse_integer(scanner, kind, &out->value, false);
	if (result < 0)
		return result;
	if (scan_char(scanner, ','))
		result = parse_integer(scanner, kind, &out->length, true);
	else if (type == SDTRACE_TYPE_BYTES)
		return scan_expected(scanner, "',' and the length that buf() needs");
	return result < 0 ? result : expect(scanner, ')', "')'");
}

static int parse_value(struct scanner *scanner, enum probe_kind kind, struct field_request *out)
{
	if (scan_function(scanner, kind, "str"))
		return parse_data(scanner, kind, SDTRACE_TYPE_STRING, out);
	if (scan_function(scanner, kind, "buf"))
		return parse_data(scanner, kind, SDTRACE_TYPE_BYTES, out);
	return parse_sum(
		&(struct parser){.scanner = scanner, .kind = kind, .expression = &out->value});
}

static char *copy_without_spaces(const char *start, const char *end)
{
	char *copy = malloc((size_t)(end - start) + 1);
	char *to = copy;

	if (!copy)
		return NULL;
	for (; start < end; start++)
		if (!is_space(*start))
			*to++ = *start;
	*to = '\0';
	return copy;
}

int field_request_parse(struct scanner *scanner, enum probe_kind kind, struct field_request *out)
{
	const char *start = scanner->at;

	*out = (struct field_request){0};

	int result = parse_value(scanner, kind, out);

	if (result == 0 && !(out->name = copy_without_spaces(start, scanner->at)))
		return fail_memory(scanner->err);
	return result;
}

static int parse_field(struct scanner *scanner, enum probe_kind kind,
		       struct field_requests *requests)
{
	size_t most = PLAN_MAX_FIELDS - (kind == PROBE_MARKER ? 0 : PLAN_OWN_FIELDS);
	struct field_request request = {0};
	size_t name_length = scan_peek_word(scanner);
	const char *start = scanner->at;

	if (requests->count == most)
		return scan_fail(scanner, start, "a probe may have at most %zu fields", most);
	scanner->at += name_length;

	bool named = name_length && scan_char(scanner, '=');

	if (!named)
		scanner->at = start;

	int result = parse_value(scanner, kind, &request);

	if (result < 0)
		return result;

	AUTO_FREE char *name =
		copy_without_spaces(start, named ? start + name_length : scanner->at);

	if (!name || !vec_reserve(requests, 1))
		return fail_memory(scanner->err);
	vec_each(earlier, requests)
		if (!strcmp(earlier->name, name))
			return scan_fail(scanner, start,
					 "there is already a field '%.80s'; give "
					 "this one another name, as in NAME=EXPR",
					 name);
	request.name = take_pointer(name);
	requests->items[requests->count++] = request;
	return 0;
}

int field_requests_parse(struct scanner *scanner, enum probe_kind kind, struct field_requests *out)
{
	if (scan_char(scanner, ')'))
		return 0;
	do {
		int result = parse_field(scanner, kind, out);

		if (result < 0)
			return result;
	} while (scan_char(scanner, ','));
	return expect(scanner, ')', "',' or ')'");
}

void field_requests_free(struct field_requests *requests)
{
	vec_each(request, requests)
		free(request->name);
	vec_free(requests);
}
