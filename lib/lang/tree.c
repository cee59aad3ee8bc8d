#include "lang/tree.h"

#include "lang/literals.h"

static void *take(struct parser *parser, size_t size)
{
	void *room = bump_take(&parser->clauses->memory, size);

	if (!room)
		parser->result = fail_memory(parser->scanner->err);
	return room;
}

char *tree_keep_text(struct parser *parser, const char *text, size_t length)
{
	char *copy = take(parser, length + 1);

	if (copy)
		*(char *)mempcpy(copy, text, length) = '\0';
	return copy;
}

/* ---- What an operand is, once it is known what it is part of ---- */

static bool become_name(struct parser *parser, struct syntax *node, const char *name, size_t length)
{
	if (length == 0 || length > SYNTAX_MAX_NAME)
		return parser_fail(parser, node->where, "a variable's name has 1 to %d bytes",
				   SYNTAX_MAX_NAME);
	node->kind = SYNTAX_NAME;
	node->category = CATEGORY_ANY;
	node->text = tree_keep_text(parser, name, length);
	return node->text;
}

static bool become_string(struct parser *parser, struct syntax *node)
{
	char *text = take(parser, node->size + 1);

	if (!text)
		return false;
	node->kind = SYNTAX_STRING;
	node->category = CATEGORY_TEXT;
	node->text = text;
	parser->result = decode_string(parser->scanner, node->where, text, &node->size);
	return parser->result == 0;
}

/*
 * An operand that is tested or chosen stands alone. Quotes then hold a string and not a variable's
 * name, and a field's name is that field even if a variable has it too.
 */
static bool settle(struct parser *parser, struct syntax *node, bool stands_alone)
{
	if (node->kind == SYNTAX_QUOTED)
		return stands_alone ? become_string(parser, node)
				    : become_name(parser, node, node->where + 1, node->size);
	if (node->kind == SYNTAX_LISTED && stands_alone)
		node->operands[0] = NULL;
	if (node->kind == SYNTAX_LISTED && !node->operands[0])
		node->category = parser->clauses->fields.items[node->number].value->category;
	return true;
}

/* ---- Categories ---- */

static bool need_number(struct parser *parser, const struct syntax *operand)
{
	if (operand->category != CATEGORY_TEXT)
		return true;
	return parser_fail(parser, operand->where,
			   "a number is needed here; a string must be outermost, or be compared");
}

static bool need_integer(struct parser *parser, const struct syntax *operand, const char *where,
			 const char *what)
{
	if (operand->category == CATEGORY_FLOAT)
		return parser_fail(parser, where, "%s must be an integer, not a float", what);
	return need_number(parser, operand);
}

static bool need_condition(struct parser *parser, const struct syntax *operand)
{
	if (operand->category != CATEGORY_TEXT)
		return true;
	return parser_fail(parser, operand->where,
			   "a string is no condition; compare it with ==, !=, ~ or !~");
}

static bool are_mixed(const struct syntax *a, const struct syntax *b)
{
	return a->category != CATEGORY_ANY && b->category != CATEGORY_ANY &&
	       (a->category == CATEGORY_TEXT) != (b->category == CATEGORY_TEXT);
}

static bool check_comparison(struct parser *parser, const struct syntax *node)
{
	const struct syntax *a = node->operands[0], *b = node->operands[1];
	bool orders = node->number != ORDER_EQUAL && node->number != ORDERS_UNEQUAL;

	if (node->kind == SYNTAX_GLOB && b->kind != SYNTAX_STRING)
		return parser_fail(parser, node->where,
				   "a pattern in double quotes must follow '~'");
	if (are_mixed(a, b))
		return parser_fail(
			parser, node->where,
			"this compares a number with a string; to read a string, write str(...)");
	if (orders && (a->category == CATEGORY_TEXT || b->category == CATEGORY_TEXT))
		return parser_fail(parser, node->where,
				   "strings are compared with ==, !=, ~ and !~ only");
	return true;
}

static bool check_arithmetic(struct parser *parser, struct syntax *node)
{
	for (size_t i = 0; i < 2; i++) {
		const struct syntax *operand = node->operands[i];

		if (node->number > IR_DIVIDE
			    ? !need_integer(parser, operand, node->where, "this operator's operand")
			    : !need_number(parser, operand))
			return false;
		if (operand->category == CATEGORY_FLOAT)
			node->category = CATEGORY_FLOAT;
	}
	return true;
}

static bool check_choice(struct parser *parser, struct syntax *node)
{
	const struct syntax *b = node->operands[1], *c = node->operands[2];

	if (are_mixed(b, c))
		return parser_fail(parser, node->where,
				   "this chooses between a number and a string; to read a string, "
				   "write str(...)");
	node->category = MAX(b->category, c->category);
	return need_condition(parser, node->operands[0]);
}

static bool check_data(struct parser *parser, struct syntax *node)
{
	const struct syntax *address = node->operands[0], *length = node->operands[1];

	node->category = CATEGORY_TEXT;
	if (length && length->kind == SYNTAX_NUMBER && length->number_kind == IR_SIGNED &&
	    (int64_t)length->number < 0)
		return parser_fail(parser, length->where, "a length cannot be negative");
	return need_integer(parser, address, address->where, "an address") &&
	       (!length || need_integer(parser, length, length->where, "a length"));
}

/* The node comes as a number, unless it is a leaf. */
static bool check(struct parser *parser, struct syntax *node)
{
	const struct syntax *a = node->operands[0], *b = node->operands[1];

	switch (node->kind) {
	case SYNTAX_MEMBER:
	case SYNTAX_ELEMENT:
		node->category = CATEGORY_ANY;
		return need_number(parser, a) &&
		       (!b || need_integer(parser, b, b->where, "an index"));
	case SYNTAX_READ:
		return need_integer(parser, a, node->where, "an address");
	case SYNTAX_SYMBOL:
		node->category = CATEGORY_TEXT;
		return need_integer(parser, a, a->where, "an address");
	case SYNTAX_COMPLEMENT:
		return need_integer(parser, a, node->where, "this operator's operand");
	case SYNTAX_NEGATE:
		node->category = MAX(a->category, CATEGORY_NUMBER);
		return need_number(parser, a);
	case SYNTAX_CAST:
		node->category =
			ir_kind_is_float(node->number_kind) ? CATEGORY_FLOAT : CATEGORY_NUMBER;
		return need_number(parser, a);
	case SYNTAX_ADDRESS:
	case SYNTAX_HEX:
		return need_number(parser, a);
	case SYNTAX_ARITHMETIC:
		return check_arithmetic(parser, node);
	case SYNTAX_COMPARE:
	case SYNTAX_GLOB:
		return check_comparison(parser, node);
	case SYNTAX_NOT:
	case SYNTAX_AND:
	case SYNTAX_OR:
		return need_condition(parser, a) && (!b || need_condition(parser, b));
	case SYNTAX_CHOICE:
		return check_choice(parser, node);
	case SYNTAX_STR:
	case SYNTAX_BUF:
		return check_data(parser, node);
	case SYNTAX_ENTRY:
		node->category = a->category;
		return true;
	default:
		return true;
	}
}

struct syntax *tree_add(struct parser *parser, struct syntax node)
{
	bool tests = node.kind >= SYNTAX_COMPARE && node.kind <= SYNTAX_CHOICE;

	node.is_in_entry = parser->is_in_entry;
	for (size_t i = 0; i < ARRAY_SIZE(node.operands) && node.operands[i]; i++) {
		if (!settle(parser, node.operands[i], tests))
			return NULL;
		node.height = (uint16_t)MAX(node.height, node.operands[i]->height + 1);
	}
	if (node.height > SYNTAX_MAX_HEIGHT)
		return parser_fail(parser, node.where,
				   "an expression may apply at most %d operations in a row",
				   SYNTAX_MAX_HEIGHT);
	if (node.kind >= SYNTAX_MEMBER)
		node.category = CATEGORY_NUMBER;

	struct syntax *added = check(parser, &node) ? take(parser, sizeof(node)) : NULL;

	if (added)
		*added = node;
	return added;
}

struct syntax *tree_add_name(struct parser *parser, const char *where, const char *name,
			     size_t length)
{
	struct syntax node = {.where = where};

	return become_name(parser, &node, name, length) ? tree_add(parser, node) : NULL;
}

/* ---- Whole trees ---- */

static bool survey(struct parser *parser, struct syntax *node)
{
	struct clauses *clauses = parser->clauses;

	if (node->kind == SYNTAX_LISTED)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(node->operands) && node->operands[i]; i++)
		if (!survey(parser, node->operands[i]))
			return false;
	clauses->reads_entry |= node->kind == SYNTAX_ENTRY;
	clauses->names_symbols |= node->kind == SYNTAX_SYMBOL;
	if (node->kind == SYNTAX_ARGUMENT && !parser->is_in_filter &&
	    (!clauses->last_argument || node->number > clauses->last_argument->number))
		clauses->last_argument = node;
	if (node->kind != SYNTAX_NAME && node->kind != SYNTAX_MEMBER &&
	    node->kind != SYNTAX_ELEMENT)
		return true;
	if (clauses->uses.count == SYNTAX_MAX_USES)
		return parser_fail(parser, node->where,
				   "a probe may name at most %d variables, members and elements",
				   SYNTAX_MAX_USES);
	node->use = (uint16_t)clauses->uses.count;
	if (!vec_push(&clauses->uses, node))
		parser->result = fail_memory(parser->scanner->err);
	return parser->result == 0;
}

struct syntax *tree_finish(struct parser *parser, struct syntax *root)
{
	return root && settle(parser, root, parser->is_in_filter) && survey(parser, root) ? root
											  : NULL;
}
