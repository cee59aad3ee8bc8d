/*
 * Recursive descent, with C's operators and their precedence:
 *
 *	expression = binary ["?" expression ":" expression]
 *	binary     = unary {OPERATOR unary}
 *	unary      = ("*" | "&" | "-" | "~" | "!") unary | primary {suffix}
 *	suffix     = ("." | "->") NAME | "[" expression "]"
 *	primary    = "(" expression ")" | FUNCTION "(" expression ["," expression] ")" | operand
 *
 * One thing differs. A "!" in front of a comparison negates all of it, so `!a == b` is `!(a == b)`.
 */
#include "lang/grammar.h"

#include "lang/operands.h"

enum precedence {
	BINDS_OR = 1,
	BINDS_AND,
	BINDS_BIT_OR,
	BINDS_BIT_XOR,
	BINDS_BIT_AND,
	BINDS_EQUALITY,
	BINDS_ORDER,
	BINDS_SHIFT,
	BINDS_SUM,
	BINDS_PRODUCT,
};

/* Of two that start alike, the longer comes first. */
static const struct infix {
	const char *text;
	enum precedence precedence;
	enum syntax_kind kind;
	unsigned int number;
} infixes[] = {
	{"||", BINDS_OR, SYNTAX_OR, 0},
	{"&&", BINDS_AND, SYNTAX_AND, 0},
	{"|", BINDS_BIT_OR, SYNTAX_ARITHMETIC, IR_OR},
	{"^", BINDS_BIT_XOR, SYNTAX_ARITHMETIC, IR_XOR},
	{"&", BINDS_BIT_AND, SYNTAX_ARITHMETIC, IR_AND},
	{"==", BINDS_EQUALITY, SYNTAX_COMPARE, ORDER_EQUAL},
	{"!=", BINDS_EQUALITY, SYNTAX_COMPARE, ORDERS_UNEQUAL},
	{"=~", BINDS_EQUALITY, SYNTAX_GLOB, ORDER_EQUAL},
	{"~", BINDS_EQUALITY, SYNTAX_GLOB, ORDER_EQUAL},
	{"!~", BINDS_EQUALITY, SYNTAX_GLOB, ORDERS_UNEQUAL},
	{"<<", BINDS_SHIFT, SYNTAX_ARITHMETIC, IR_SHIFT_LEFT},
	{">>", BINDS_SHIFT, SYNTAX_ARITHMETIC, IR_SHIFT_RIGHT},
	{"<=", BINDS_ORDER, SYNTAX_COMPARE, ORDER_LESS | ORDER_EQUAL},
	{">=", BINDS_ORDER, SYNTAX_COMPARE, ORDER_GREATER | ORDER_EQUAL},
	{"<", BINDS_ORDER, SYNTAX_COMPARE, ORDER_LESS},
	{">", BINDS_ORDER, SYNTAX_COMPARE, ORDER_GREATER},
	{"+", BINDS_SUM, SYNTAX_ARITHMETIC, IR_ADD},
	{"-", BINDS_SUM, SYNTAX_ARITHMETIC, IR_SUBTRACT},
	{"*", BINDS_PRODUCT, SYNTAX_ARITHMETIC, IR_MULTIPLY},
	{"/", BINDS_PRODUCT, SYNTAX_ARITHMETIC, IR_DIVIDE},
	{"%", BINDS_PRODUCT, SYNTAX_ARITHMETIC, IR_REMAINDER},
};

static const struct prefix {
	char text;
	enum syntax_kind kind;
} prefixes[] = {
	{'*', SYNTAX_READ},	  {'&', SYNTAX_ADDRESS}, {'-', SYNTAX_NEGATE},
	{'~', SYNTAX_COMPLEMENT}, {'!', SYNTAX_NOT},
};

static const struct function {
	const char *name;
	enum syntax_kind kind;
	enum ir_kind number_kind;
	uint8_t size;
} functions[] = {
	{"u8", SYNTAX_CAST, IR_UNSIGNED, 1},
	{"u16", SYNTAX_CAST, IR_UNSIGNED, 2},
	{"u32", SYNTAX_CAST, IR_UNSIGNED, 4},
	{"u64", SYNTAX_CAST, IR_UNSIGNED, 8},
	{"i8", SYNTAX_CAST, IR_SIGNED, 1},
	{"i16", SYNTAX_CAST, IR_SIGNED, 2},
	{"i32", SYNTAX_CAST, IR_SIGNED, 4},
	{"i64", SYNTAX_CAST, IR_SIGNED, 8},
	{"f32", SYNTAX_CAST, IR_SINGLE, 4},
	{"f64", SYNTAX_CAST, IR_DOUBLE, 8},
	{"hex", SYNTAX_HEX, 0, 0},
	{"str", SYNTAX_STR, 0, 0},
	{"buf", SYNTAX_BUF, 0, 0},
	{"sym", SYNTAX_SYMBOL, 0, 0},
	{"entry", SYNTAX_ENTRY, 0, 0},
};

static struct syntax *parse_binary(struct parser *parser, enum precedence weakest);
static struct syntax *parse_unary(struct parser *parser, enum precedence weakest);

static const char *next_token(struct parser *parser)
{
	scan_spaces(parser->scanner);
	return parser->scanner->at;
}

static bool expect(struct parser *parser, char wanted, const char *description)
{
	if (scan_char(parser->scanner, wanted))
		return true;
	return parser_expected(parser, description);
}

/* The caller takes one from `nesting` when it is done. */
static bool nest(struct parser *parser)
{
	if (parser->nesting++ <= SYNTAX_MAX_NESTING)
		return true;
	return parser_fail(parser, next_token(parser), "an expression may nest at most %d deep",
			   SYNTAX_MAX_NESTING);
}

/* ---- Primaries ---- */

/* A variable may be called "buf" or "entry" too, but no word follows a variable. */
static const struct function *scan_function(struct scanner *scanner)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		struct scanner ahead = *scanner;

		if (scan_word(&ahead, functions[i].name) &&
		    (scan_peek_word(&ahead) || *ahead.at == '(')) {
			*scanner = ahead;
			return &functions[i];
		}
	}
	return NULL;
}

static bool parse_length(struct parser *parser, struct syntax *call)
{
	if (scan_char(parser->scanner, ','))
		return (call->operands[1] = parse_expression(parser));
	if (call->kind == SYNTAX_BUF && call->operands[0]->category != CATEGORY_ANY)
		return parser_expected(parser, "',' and the length that buf() needs");
	return true;
}

static struct syntax *parse_call(struct parser *parser, const struct function *function,
				 const char *where)
{
	struct syntax call = {.kind = function->kind,
			      .where = where,
			      .number_kind = function->number_kind,
			      .size = function->size};
	bool was_in_entry = parser->is_in_entry;

	if (call.kind == SYNTAX_ENTRY && (parser->kind != PROBE_RETURN || was_in_entry))
		return parser_fail(
			parser, where, "%s",
			was_in_entry ? "this is inside entry() already"
				     : "only a uretprobe has entry(); here, name the value itself");
	if (!expect(parser, '(', "'('"))
		return NULL;
	parser->is_in_entry |= call.kind == SYNTAX_ENTRY;
	call.operands[0] = parse_expression(parser);
	parser->is_in_entry = was_in_entry;
	if (!call.operands[0] ||
	    ((call.kind == SYNTAX_STR || call.kind == SYNTAX_BUF) && !parse_length(parser, &call)))
		return NULL;
	return expect(parser, ')', "')'") ? tree_add(parser, call) : NULL;
}

/* Whether the text after a '(' can only be a cast of C, as in "(struct a *)p" or "(int)n". */
static bool is_c_cast(struct scanner ahead)
{
	size_t words = 0, stars = 0;

	for (; scan_peek_word(&ahead); words++)
		ahead.at += qualified_length(ahead.at);
	while (scan_char(&ahead, '*'))
		stars++;
	return words && scan_char(&ahead, ')') &&
	       (stars || scan_peek_word(&ahead) || *ahead.at == '(');
}

static struct syntax *parse_primary(struct parser *parser)
{
	const char *where = next_token(parser);
	const struct function *function = scan_function(parser->scanner);

	if (function)
		return parse_call(parser, function, where);
	if (!scan_char(parser->scanner, '('))
		return parse_operand(parser);
	if (is_c_cast(*parser->scanner))
		return parser_fail(parser, where,
				   "there are no casts of C; write i32(E) or u64(E) for a number, "
				   "str(E) for a string, or u64(*(E + 8)) to read at an offset");

	struct syntax *inner = parse_expression(parser);

	return inner && expect(parser, ')', "')'") ? inner : NULL;
}

/* ---- Suffixes and prefixes ---- */

/* `start` is that of the whole chain. Rust's members may be numbers. */
static struct syntax *parse_member(struct parser *parser, struct syntax *outer, const char *start,
				   const char *where)
{
	struct syntax member = {.kind = SYNTAX_MEMBER, .where = where, .operands = {outer}};
	const char *name = next_token(parser), *end = name + qualified_length(name);

	if (end == name)
		return parser_expected(parser, "a member's name");
	if (end - name > SYNTAX_MAX_NAME)
		return parser_fail(parser, name, "a member's name has 1 to %d bytes",
				   SYNTAX_MAX_NAME);
	parser->scanner->at = end;
	member.text = tree_keep_text(parser, name, (size_t)(end - name));

	bool is_dotted =
		end - start <= SYNTAX_MAX_NAME &&
		(outer->kind == SYNTAX_NAME || outer->kind == SYNTAX_LISTED || outer->dotted);

	for (const char *at = start; is_dotted && at < end; at++)
		is_dotted = is_word_char(*at) || *at == '.' || *at == ':';
	if (is_dotted)
		member.dotted = tree_keep_text(parser, start, (size_t)(end - start));
	return parser->result == 0 ? tree_add(parser, member) : NULL;
}

static struct syntax *parse_element(struct parser *parser, struct syntax *outer, const char *where)
{
	struct syntax *index = parse_expression(parser);

	if (!index || !expect(parser, ']', "']'"))
		return NULL;
	return tree_add(parser, (struct syntax){.kind = SYNTAX_ELEMENT,
						.where = where,
						.operands = {outer, index}});
}

static struct syntax *parse_suffixed(struct parser *parser)
{
	const char *start = next_token(parser);
	struct syntax *node = parse_primary(parser);

	while (node) {
		const char *where = next_token(parser);

		if (scan_char(parser->scanner, '.') || scan_text(parser->scanner, "->"))
			node = parse_member(parser, node, start, where);
		else if (scan_char(parser->scanner, '['))
			node = parse_element(parser, node, where);
		else
			break;
	}
	return node;
}

static struct syntax *parse_prefixed(struct parser *parser, enum precedence weakest)
{
	const char *where = next_token(parser);

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		struct syntax node = {.kind = prefixes[i].kind, .where = where};

		if (*where != prefixes[i].text || (*where == '-' && is_digit(where[1])))
			continue;
		parser->scanner->at++;
		node.operands[0] = node.kind == SYNTAX_NOT && weakest <= BINDS_EQUALITY
					   ? parse_binary(parser, BINDS_EQUALITY)
					   : parse_unary(parser, BINDS_PRODUCT);
		return node.operands[0] ? tree_add(parser, node) : NULL;
	}
	return parse_suffixed(parser);
}

static struct syntax *parse_unary(struct parser *parser, enum precedence weakest)
{
	struct syntax *node = nest(parser) ? parse_prefixed(parser, weakest) : NULL;

	parser->nesting--;
	return node;
}

/* ---- Operators between operands ---- */

static const struct infix *peek_infix(const char *at)
{
	for (size_t i = 0; i < ARRAY_SIZE(infixes); i++)
		if (starts_with(at, infixes[i].text))
			return &infixes[i];
	return NULL;
}

static struct syntax *parse_binary(struct parser *parser, enum precedence weakest)
{
	struct syntax *left = parse_unary(parser, weakest);

	while (left) {
		const char *where = next_token(parser);
		const struct infix *infix = peek_infix(where);

		if (!infix && *where == '=')
			return parser_fail(parser, where, "to compare, write ==");
		if (!infix || infix->precedence < weakest)
			break;
		parser->scanner->at += strlen(infix->text);

		struct syntax *right = parse_binary(parser, infix->precedence + 1);

		if (!right)
			return NULL;
		left = tree_add(parser, (struct syntax){.kind = infix->kind,
							.where = where,
							.number = infix->number,
							.operands = {left, right}});
	}
	return left;
}

struct syntax *parse_expression(struct parser *parser)
{
	struct syntax *condition = parse_binary(parser, BINDS_OR);
	struct syntax choice = {
		.kind = SYNTAX_CHOICE, .where = next_token(parser), .operands = {condition}};

	if (!condition || !scan_char(parser->scanner, '?'))
		return condition;

	bool is_whole = nest(parser) && (choice.operands[1] = parse_expression(parser)) &&
			expect(parser, ':', "':'") &&
			(choice.operands[2] = parse_expression(parser));

	parser->nesting--;
	return is_whole ? tree_add(parser, choice) : NULL;
}
