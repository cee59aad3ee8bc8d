#include "lang/operands.h"

#include "arch/dialects.h"
#include "lang/literals.h"

#define SHOWN(length) ((int)MIN(length, 40))

static const struct context_name {
	const char *name;
	enum syntax_kind kind;
	enum ir_context context;
} context_names[] = {
	{"pid", SYNTAX_CONTEXT, CONTEXT_PID},		{"tid", SYNTAX_CONTEXT, CONTEXT_TID},
	{"comm", SYNTAX_CONTEXT, CONTEXT_COMM},		{"uid", SYNTAX_CONTEXT, CONTEXT_UID},
	{"cpu", SYNTAX_CONTEXT, CONTEXT_CPU},		{"errno", SYNTAX_CONTEXT, CONTEXT_ERRNO},
	{"duration", SYNTAX_CONTEXT, CONTEXT_DURATION}, {"goid", SYNTAX_GOROUTINE, 0},
};

static bool is_word(const char *word, size_t length, const char *wanted)
{
	return strlen(wanted) == length && !memcmp(word, wanted, length);
}

static const struct context_name *find_context(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(context_names); i++)
		if (is_word(name, length, context_names[i].name))
			return &context_names[i];
	return NULL;
}

bool is_context_name(const char *name)
{
	return find_context(name, strlen(name));
}

static bool is_at_return(const struct parser *parser)
{
	return parser->kind == PROBE_RETURN && !parser->is_in_entry;
}

/* The scanner has taken the "$". */
static struct syntax *parse_context(struct parser *parser, const char *where)
{
	size_t length = scan_peek_word(parser->scanner);
	const struct context_name *found = find_context(parser->scanner->at, length);

	if (!found)
		return parser_fail(parser, where,
				   "there is no $%.*s; use $pid, $tid, $comm, $uid, $cpu, $errno, "
				   "$goid or $duration",
				   SHOWN(length), parser->scanner->at);
	if (found->context == CONTEXT_DURATION && !is_at_return(parser))
		return parser_fail(parser, where, "$duration is known only at a uretprobe%s",
				   parser->is_in_entry ? "'s return, not inside entry()" : "");
	parser->scanner->at += length;
	return tree_add(parser,
			(struct syntax){
				.kind = found->kind,
				.where = where,
				.number = found->context,
				.category = found->context == CONTEXT_COMM ? CATEGORY_TEXT
									   : CATEGORY_NUMBER,
			});
}

/* The file's architecture is not known yet, so a name is wrong only if no architecture has it. */
static struct syntax *parse_register(struct parser *parser, const char *where)
{
	size_t length = scan_peek_word(parser->scanner);

	if (!length)
		return parser_expected(parser, "a register's name");

	const char *name = tree_keep_text(parser, parser->scanner->at, length);

	if (!name)
		return NULL;
	if (!register_exists(name))
		return parser_fail(parser, where, "there is no register %%%.40s", name);
	parser->scanner->at += length;
	return tree_add(parser, (struct syntax){.kind = SYNTAX_REGISTER,
						.where = where,
						.text = name,
						.category = CATEGORY_NUMBER});
}

static struct syntax *parse_number(struct parser *parser, const char *where)
{
	struct number_literal literal;

	parser->result = scan_literal(parser->scanner, &literal);
	if (parser->result < 0)
		return NULL;
	return tree_add(parser, (struct syntax){
					.kind = SYNTAX_NUMBER,
					.where = where,
					.number = literal.bits,
					.number_kind = literal.kind,
					.category = literal.kind == IR_DOUBLE ? CATEGORY_FLOAT
									      : CATEGORY_NUMBER,
				});
}

static struct syntax *parse_quoted(struct parser *parser, const char *where)
{
	parser->result = scan_quoted(parser->scanner);
	if (parser->result < 0)
		return NULL;
	return tree_add(parser, (struct syntax){.kind = SYNTAX_QUOTED,
						.where = where,
						.size = (size_t)(parser->scanner->at - where) - 2});
}

/* ---- Words ---- */

/* Whether the word is `stem` and a number, which is kept from overflowing. */
static bool is_numbered(const char *word, size_t length, const char *stem, uint64_t *number)
{
	if (length <= strlen(stem) || !starts_with(word, stem))
		return false;
	*number = 0;
	for (size_t i = strlen(stem); i < length; i++) {
		if (!is_digit(word[i]))
			return false;
		*number = MIN(*number * 10 + digit_value(word[i]), UINT32_MAX);
	}
	return true;
}

static struct syntax *add_argument(struct parser *parser, const char *where, uint64_t index)
{
	if (index > SYNTAX_MAX_ARGUMENT)
		return parser_fail(parser, where, "arguments go from arg0 to arg%d",
				   SYNTAX_MAX_ARGUMENT);
	if (is_at_return(parser))
		return parser_fail(parser, where,
				   "arguments are gone at a return; write entry(arg%u)",
				   (unsigned int)index);
	if (parser->kind == PROBE_LINE)
		return parser_fail(parser, where,
				   "a line has no argN; name a parameter or a variable, in "
				   "double quotes if it is called that");
	return tree_add(parser, (struct syntax){
					.kind = SYNTAX_ARGUMENT,
					.where = where,
					.number = index,
					.category = parser->kind == PROBE_MARKER ? CATEGORY_NUMBER
										 : CATEGORY_ANY,
				});
}

static struct syntax *add_result(struct parser *parser, const char *where, uint64_t index)
{
	if (parser->kind == PROBE_MARKER)
		return parser_fail(parser, where,
				   "a marker has no retval; its values are arg0, arg1 and so on");
	if (parser->is_in_entry)
		return parser_fail(parser, where, "there is no retval yet inside entry()");
	if (parser->kind != PROBE_RETURN)
		return parser_fail(parser, where,
				   "only a uretprobe has a retval; for a variable of that name, "
				   "write it in double quotes");
	if (index > SYNTAX_MAX_ARGUMENT)
		return parser_fail(parser, where, "results go from retval to retval%d",
				   SYNTAX_MAX_ARGUMENT);
	return tree_add(parser,
			(struct syntax){.kind = SYNTAX_RESULT, .where = where, .number = index});
}

static struct syntax *add_word(struct parser *parser, const char *word, size_t length)
{
	uint64_t index = 0;

	if (is_numbered(word, length, "arg", &index))
		return add_argument(parser, word, index);
	if (is_word(word, length, "retval") ||
	    (is_at_return(parser) && is_numbered(word, length, "retval", &index)))
		return add_result(parser, word, index);
	return tree_add_name(parser, word, word, length);
}

/* A marker and a return have no locals, and a field's name should not be lost to some global. */
static struct syntax *add_listed(struct parser *parser, const char *word, size_t length,
				 size_t field)
{
	struct syntax node = {.kind = SYNTAX_LISTED, .where = word, .number = field};
	struct scanner silent = *parser->scanner;
	struct parser trial = *parser;

	silent.err = NULL;
	trial.scanner = &silent;
	node.operands[0] = add_word(&trial, word, length);
	if (trial.result == -ENOMEM) {
		parser->result = fail_memory(parser->scanner->err);
		return NULL;
	}
	if (node.operands[0] && node.operands[0]->kind == SYNTAX_NAME &&
	    (parser->kind == PROBE_MARKER || parser->kind == PROBE_RETURN))
		node.operands[0] = NULL;
	return tree_add(parser, node);
}

size_t qualified_length(const char *name)
{
	for (size_t length = 0;; length += 2) {
		while (is_word_char(name[length]))
			length++;
		if (!starts_with(name + length, "::") || !is_word_char(name[length + 2]))
			return length;
	}
}

static struct syntax *parse_word(struct parser *parser, const char *word, size_t length)
{
	const struct clauses *clauses = parser->clauses;

	parser->scanner->at += length;
	if (scan_char(parser->scanner, '('))
		return parser_fail(parser, word,
				   "there is no function '%.*s'; use str, buf, hex, sym, entry, "
				   "u8 to u64, i8 to i64, f32 or f64",
				   SHOWN(length), word);
	parser->scanner->at = word + length;
	for (size_t i = 0;
	     parser->is_in_filter && !parser->is_in_entry && i < clauses->fields.count; i++)
		if (is_word(word, length, clauses->fields.items[i].name))
			return add_listed(parser, word, length, i);
	return add_word(parser, word, length);
}

struct syntax *parse_operand(struct parser *parser)
{
	struct scanner *scanner = parser->scanner;

	scan_spaces(scanner);

	const char *where = scanner->at;

	if (is_digit(where[*where == '-']))
		return parse_number(parser, where);
	if (*where == '"')
		return parse_quoted(parser, where);
	if (scan_char(scanner, '%'))
		return parse_register(parser, where);
	if (scan_char(scanner, '$'))
		return parse_context(parser, where);
	if (qualified_length(where))
		return parse_word(parser, where, qualified_length(where));
	return parser_expected(parser, is_at_return(parser)	    ? "a value such as retval"
				       : parser->kind == PROBE_LINE ? "a variable's name"
								    : "a value such as arg0");
}
