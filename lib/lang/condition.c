/*
 * The parser of filters. It makes no tree: each test says which test comes next if it holds, and
 * which if it does not. Those links are filled in as soon as the parser reaches their target.
 *
 *	either  = both {"||" both}
 *	both    = factor {"&&" factor}
 *	factor  = "!" factor | test | "(" either ")"
 *	test    = operand [("==" | "!=" | "<" | "<=" | ">" | ">=" | "~" | "!~") operand]
 *	operand = NUMBER | STRING | the name of a listed field | a field's value
 */
#include "lang/condition.h"

#include <locale.h>

#define MAX_DEPTH 32
#define OPEN 253 /* a test's link whose target is not known yet */
#define ANY_ORDER (ORDER_LESS | ORDER_EQUAL | ORDER_GREATER | ORDER_NONE)

struct parser {
	struct scanner *scanner;
	struct probe_spec *probe;
	struct filter *filter;
	size_t depth;
};

/*
 * The ways out of a part of the condition that lead nowhere yet. Bit 2N is test N's if_true, and
 * bit 2N+1 is its if_false.
 */
struct exits {
	uint64_t when_true, when_false;
};

static const struct comparison {
	const char *text;
	unsigned int holds_for;
	bool is_glob;
} comparisons[] = {
	{"==", ORDER_EQUAL, false},
	{"!=", ANY_ORDER & ~ORDER_EQUAL, false},
	{"<=", ORDER_LESS | ORDER_EQUAL, false},
	{">=", ORDER_GREATER | ORDER_EQUAL, false},
	{"<", ORDER_LESS, false},
	{">", ORDER_GREATER, false},
	{"=~", ORDER_EQUAL, true},
	{"~", ORDER_EQUAL, true},
	{"!~", ANY_ORDER & ~ORDER_EQUAL, true},
};

static bool scan_text(struct scanner *scanner, const char *text)
{
	scan_spaces(scanner);
	if (strncmp(scanner->at, text, strlen(text)) != 0)
		return false;
	scanner->at += strlen(text);
	return true;
}

/* ---- Operands ---- */

/* The scanner has taken the backslash. */
static int parse_escape(struct scanner *scanner, char *out)
{
	static const char names[] = "\"\\nrt", values[] = "\"\\\n\r\t";
	const char *at = scanner->at, *name = *at ? strchr(names, *at) : NULL;

	if (name) {
		*out = values[name - names];
		scanner->at++;
		return 0;
	}
	if (at[0] != 'x' || digit_value(at[1]) >= 16 || digit_value(at[2]) >= 16)
		return scan_fail(scanner, at - 1,
				 "the escapes are \\\", \\\\, \\n, \\r, \\t and \\xHH");
	*out = (char)(digit_value(at[1]) * 16 + digit_value(at[2]));
	scanner->at += 3;
	return 0;
}

/* The scanner has taken the opening quote. */
static int parse_string(struct scanner *scanner, struct sdtrace_field *out)
{
	const char *open = scanner->at - 1;
	char *text = calloc(strlen(open), 1);

	if (!text)
		return fail_memory(scanner->err);
	*out = (struct sdtrace_field){.type = SDTRACE_TYPE_STRING, .value.data = text};
	for (; *scanner->at != '"'; out->size++) {
		if (!*scanner->at)
			return scan_fail(scanner, open, "this quote is never closed");
		text[out->size] = *scanner->at++;
		if (text[out->size] == '\\' && parse_escape(scanner, &text[out->size]) < 0)
			return -EINVAL;
	}
	scanner->at++;
	return 0;
}

static int parse_float(struct scanner *scanner, struct sdtrace_field *out)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	char *end;

	if (!plain)
		return fail_memory(scanner->err);
	*out = (struct sdtrace_field){.type = SDTRACE_TYPE_FLOAT,
				      .value.f64 = strtod_l(scanner->at, &end, plain)};
	freelocale(plain);
	scanner->at = end;
	return 0;
}

static int parse_number(struct scanner *scanner, struct sdtrace_field *out)
{
	const char *start = scanner->at, *digits = start + (*start == '-');
	char after = digits[strspn(digits, "0123456789")];
	uint64_t magnitude;

	if (after == '.' || (after | 0x20) == 'e')
		return parse_float(scanner, out);
	scanner->at = digits;

	int result = scan_number(scanner, &magnitude);

	if (result < 0)
		return result;
	if (*start == '-' && magnitude > (uint64_t)INT64_MAX + 1)
		return scan_fail(scanner, start, "this number does not fit in 64 bits");
	out->type = *start == '-' || magnitude <= INT64_MAX ? SDTRACE_TYPE_SIGNED
							    : SDTRACE_TYPE_UNSIGNED;
	out->value.u64 = *start == '-' ? -magnitude : magnitude;
	return 0;
}

static bool find_request(const struct field_requests *requests, const char *name, size_t length,
			 uint8_t *index)
{
	for (*index = 0; *index < requests->count; ++*index)
		if (strlen(requests->items[*index].name) == length &&
		    !memcmp(requests->items[*index].name, name, length))
			return true;
	return false;
}

/* A listed name counts only where it stands alone: in an expression it would be a variable. */
static bool scan_listed_name(struct parser *parser, struct filter_operand *out)
{
	struct scanner ahead = *parser->scanner;
	size_t length = scan_peek_word(&ahead);

	if (!length || !find_request(&parser->probe->fields, ahead.at, length, &out->index))
		return false;
	ahead.at += length;
	scan_spaces(&ahead);
	if (*ahead.at && strchr("(+-.:", *ahead.at))
		return false;
	*parser->scanner = ahead;
	return true;
}

static int parse_field_operand(struct parser *parser, struct filter_operand *out)
{
	struct field_requests *own = &parser->probe->filter_fields,
			      *listed = &parser->probe->fields;
	struct scanner *scanner = parser->scanner;
	struct field_request request;
	const char *where = scanner->at;

	out->kind = FILTER_LISTED;
	if (scan_listed_name(parser, out))
		return 0;

	int result = field_request_parse(scanner, parser->probe->kind, &request);

	if (result < 0)
		return result;

	AUTO_FREE char *name = request.name;

	/* A listed "arg0" is the argument only if nobody has given that name to something else. */
	if (find_request(listed, name, strlen(name), &out->index) &&
	    !is_word_char(name[strlen(name) - 1]))
		return 0;
	out->kind = FILTER_UNLISTED;
	if (find_request(own, name, strlen(name), &out->index))
		return 0;
	if (own->count == FILTER_MAX_FIELDS)
		return scan_fail(scanner, where,
				 "a filter may use at most %d values that are not listed as fields",
				 FILTER_MAX_FIELDS);
	if (!vec_push(own, request))
		return fail_memory(scanner->err);
	name = NULL;
	return 0;
}

static int parse_operand(struct parser *parser, struct filter_operand *out)
{
	struct scanner *scanner = parser->scanner;

	*out = (struct filter_operand){.kind = FILTER_CONSTANT};
	if (scan_char(scanner, '"'))
		return parse_string(scanner, &out->constant);
	if (is_digit(scanner->at[*scanner->at == '-']))
		return parse_number(scanner, &out->constant);
	return parse_field_operand(parser, out);
}

/* ---- Tests ---- */

enum operand_type {
	OPERAND_IS_NUMBER,
	OPERAND_IS_TEXT,
	OPERAND_IS_EITHER, /* DWARF decides: a bare char * is a string */
};

static enum operand_type type_of(const struct parser *parser, const struct filter_operand *operand)
{
	const struct probe_spec *probe = parser->probe;

	if (operand->kind == FILTER_CONSTANT)
		return operand->constant.type == SDTRACE_TYPE_STRING ? OPERAND_IS_TEXT
								     : OPERAND_IS_NUMBER;

	const struct field_request *request =
		&(operand->kind == FILTER_LISTED ? &probe->fields : &probe->filter_fields)
			 ->items[operand->index];

	if (request->data_type)
		return OPERAND_IS_TEXT;
	return probe->kind == PROBE_MARKER || request->value.operation_count ? OPERAND_IS_NUMBER
									     : OPERAND_IS_EITHER;
}

static int check_test(const struct parser *parser, const struct filter_test *test,
		      const char *where)
{
	enum operand_type left = type_of(parser, &test->left),
			  right = type_of(parser, &test->right);
	bool orders = test->holds_for != ORDER_EQUAL && !(test->holds_for & ORDER_NONE);

	if (test->is_glob && (test->right.kind != FILTER_CONSTANT || right != OPERAND_IS_TEXT))
		return scan_fail(parser->scanner, where,
				 "a pattern in double quotes must follow '~'");
	if (left != right && left != OPERAND_IS_EITHER && right != OPERAND_IS_EITHER)
		return scan_fail(
			parser->scanner, where,
			"this compares a number with a string; to read a string, write str(...)");
	if (orders && (left == OPERAND_IS_TEXT || right == OPERAND_IS_TEXT))
		return scan_fail(parser->scanner, where,
				 "strings are compared with ==, !=, ~ and !~ only");
	return 0;
}

static const struct comparison *scan_comparison(struct scanner *scanner)
{
	for (size_t i = 0; i < ARRAY_SIZE(comparisons); i++)
		if (scan_text(scanner, comparisons[i].text))
			return &comparisons[i];
	return NULL;
}

static int parse_test(struct parser *parser, struct exits *out)
{
	struct scanner *scanner = parser->scanner;
	size_t index = parser->filter->test_count;

	if (index == FILTER_MAX_TESTS)
		return scan_fail(scanner, scanner->at, "a filter may have at most %d comparisons",
				 FILTER_MAX_TESTS);

	struct filter_test *test = &parser->filter->tests[parser->filter->test_count++];

	*test = (struct filter_test){.right = {FILTER_CONSTANT, 0, {.type = SDTRACE_TYPE_SIGNED}},
				     .holds_for = ANY_ORDER & ~ORDER_EQUAL,
				     .if_true = OPEN,
				     .if_false = OPEN};
	*out = (struct exits){UINT64_C(1) << 2 * index, UINT64_C(2) << 2 * index};

	int result = parse_operand(parser, &test->left);

	scan_spaces(scanner);

	const char *where = scanner->at;
	const struct comparison *comparison = result < 0 ? NULL : scan_comparison(scanner);

	if (result == 0 && !comparison && *where == '=')
		return scan_fail(scanner, where, "to compare, write ==");
	if (result == 0 && !comparison && type_of(parser, &test->left) == OPERAND_IS_TEXT)
		return scan_expected(scanner, "==, !=, ~ or !~ after a string");
	if (!comparison)
		return result;
	test->holds_for = comparison->holds_for;
	test->is_glob = comparison->is_glob;
	result = parse_operand(parser, &test->right);
	return result < 0 ? result : check_test(parser, test, where);
}

/* ---- Logic ---- */

static void lead_to(struct filter *filter, uint64_t exits, size_t target)
{
	for (size_t i = 0; i < filter->test_count; i++) {
		if (exits >> 2 * i & 1)
			filter->tests[i].if_true = (uint8_t)target;
		if (exits >> 2 * i & 2)
			filter->tests[i].if_false = (uint8_t)target;
	}
}

/*
 * Tells a parenthesised condition from a value such as (arg0 + 8), which holds no logical or
 * comparison operator.
 */
static bool opens_a_condition(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		if (strchr("=<>~!&|\"", *at))
			return true;
		depth += *at == '(';
		if (*at == ')' && --depth == 0)
			return !at[1 + strspn(at + 1, " \t\r\n")] ||
			       strchr("&|)", at[1 + strspn(at + 1, " \t\r\n")]);
	}
	return true;
}

static int parse_either(struct parser *parser, struct exits *out);

static int parse_factor(struct parser *parser, struct exits *out)
{
	struct scanner *scanner = parser->scanner;
	int result;

	scan_spaces(scanner);
	if (parser->depth++ > MAX_DEPTH)
		return scan_fail(scanner, scanner->at, "a filter may nest at most %d deep",
				 MAX_DEPTH);
	if (scan_char(scanner, '!')) {
		result = parse_factor(parser, out);
		*out = (struct exits){out->when_false, out->when_true};
	} else if (*scanner->at == '(' && opens_a_condition(scanner->at)) {
		scanner->at++;
		result = parse_either(parser, out);
		if (result == 0 && !scan_char(scanner, ')'))
			result = scan_expected(scanner, "&&, || or ')'");
	} else {
		result = parse_test(parser, out);
	}
	parser->depth--;
	return result;
}

static int parse_both(struct parser *parser, struct exits *out)
{
	int result = parse_factor(parser, out);

	while (result == 0 && scan_text(parser->scanner, "&&")) {
		struct exits next = {0};

		lead_to(parser->filter, out->when_true, parser->filter->test_count);
		result = parse_factor(parser, &next);
		*out = (struct exits){next.when_true, out->when_false | next.when_false};
	}
	return result;
}

static int parse_either(struct parser *parser, struct exits *out)
{
	int result = parse_both(parser, out);

	while (result == 0 && scan_text(parser->scanner, "||")) {
		struct exits next = {0};

		lead_to(parser->filter, out->when_false, parser->filter->test_count);
		result = parse_both(parser, &next);
		*out = (struct exits){out->when_true | next.when_true, next.when_false};
	}
	return result;
}

static size_t most_fields(const struct probe_spec *probe)
{
	return PLAN_MAX_FIELDS - (probe->kind == PROBE_MARKER ? 0 : PLAN_OWN_FIELDS);
}

int condition_parse(struct scanner *scanner, struct probe_spec *probe)
{
	struct parser parser = {scanner, probe, calloc(1, sizeof(struct filter)), 0};
	size_t most = most_fields(probe);
	const char *start = scanner->at;
	struct exits exits = {0};

	probe->filter = parser.filter;
	if (!parser.filter)
		return fail_memory(scanner->err);

	int result = parse_either(&parser, &exits);

	if (result < 0)
		return result;
	lead_to(parser.filter, exits.when_true, FILTER_ACCEPT);
	lead_to(parser.filter, exits.when_false, FILTER_REJECT);
	if (*scanner->at)
		return scan_expected(scanner, "&&, || or the end of the probe");
	if (probe->fields.count + probe->filter_fields.count > most)
		return scan_fail(scanner, start,
				 "the fields and the filter's values may be at most %zu together",
				 most);
	return 0;
}

void filter_free(struct filter *filter)
{
	for (size_t i = 0; filter && i < filter->test_count; i++) {
		const struct filter_operand *operands[] = {&filter->tests[i].left,
							   &filter->tests[i].right};

		for (size_t j = 0; j < ARRAY_SIZE(operands); j++)
			if (operands[j]->constant.type == SDTRACE_TYPE_STRING)
				free((void *)operands[j]->constant.value.data);
	}
	free(filter);
}
