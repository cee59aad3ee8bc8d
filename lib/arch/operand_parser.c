#include "arch/operand_parser.h"

#include "arch/dialect.h"

#include <string.h>

#include "arch/operand_lexer.h"
#include "arch/register_names.h"
#include "base/cursor.h"
#include "base/text.h"

#define BLANKS " \t\n"
#define MAX_OPERAND_SIZE 65536

/* The length of the "-4@" or "8f@" that starts the text, or 0. */
static size_t prefix_length(const char *text, size_t length)
{
	size_t first_digit = length > 0 && text[0] == '-', at = first_digit;

	while (at < length && is_digit(text[at]))
		at++;
	if (at == first_digit)
		return 0;
	if (at < length && text[at] == 'f')
		at++;
	return at < length && text[at] == '@' ? at + 1 : 0;
}

/* Whether the blanks at `end` lie inside the operand, as in "[sp, 8]" or "DWORD PTR [rax]". */
static bool continues(const char *start, const char *end, int depth)
{
	const char *next = end + strspn(end, BLANKS);

	/* A size always starts an operand, so an unclosed bracket swallows no neighbour. */
	if (!*next || prefix_length(next, strcspn(next, BLANKS)))
		return false;
	return depth > 0 || strncmp(next, "PTR ", 4) == 0 || ends_with(start, end, " PTR") ||
	       ends_with(start, end, "@OFFSET") || ends_with(start, end, ",");
}

bool operand_next(const char **text, const char **start, size_t *length)
{
	const char *first = *text + strspn(*text, BLANKS), *end = first;
	int depth = 0;

	if (!*first)
		return false;
	do {
		for (end += strspn(end, BLANKS); *end && !strchr(BLANKS, *end); end++)
			depth += (*end == '[' || *end == '(') - (*end == ']' || *end == ')');
	} while (continues(first, end, depth));
	*start = first;
	*length = (size_t)(end - first);
	*text = end;
	return true;
}

/* False if the operand declares no size, as in the oldest notes. */
static bool lex_prefix(struct lexer *lexer)
{
	struct operand *operand = lexer->operand;
	uint64_t size = 0;

	if (!prefix_length(lexer->at, (size_t)(lexer->end - lexer->at)))
		return false;
	operand->type = lex_accept(lexer, "-") ? SDTRACE_TYPE_SIGNED : SDTRACE_TYPE_UNSIGNED;
	lex_number(lexer, &size);
	operand->size = (size_t)size;
	if (lex_accept(lexer, "f"))
		operand->type = SDTRACE_TYPE_FLOAT;
	lex_expect(lexer, "@");

	if (size > MAX_OPERAND_SIZE)
		lex_refuse(lexer, "it is %zu bytes wide, and at most %d can be read", operand->size,
			   MAX_OPERAND_SIZE);
	else if (size == 0 || (size < sizeof(uint64_t) && (size & (size - 1))) ||
		 (size == 1 && operand->type == SDTRACE_TYPE_FLOAT))
		lex_refuse(lexer, "no number of its type is %zu bytes wide", operand->size);
	return true;
}

static struct fetch fetch_place(struct lexer *lexer, const struct place *place)
{
	uint8_t size = (uint8_t)MIN(lexer->operand->size, sizeof(uint64_t));
	bool is_signed = lexer->operand->type == SDTRACE_TYPE_SIGNED;
	struct fetch fetch = place->fetch;

	switch (place->kind) {
	case PLACE_REGISTER:
		if (size > place->reg.size && size > lexer->dialect->word_size)
			lex_refuse(lexer, "it spans two registers, and the note names only one");
		/* A register narrower than the declared size has junk in the bits above it. */
		return fetch_named_register(place->reg, MIN(size, place->reg.size), is_signed);
	case PLACE_MEMORY:
		if (place->address_size < sizeof(uint64_t))
			fetch.steps[fetch.step_count++] = (struct fetch_step){
				.op = FETCH_NARROW, .size = place->address_size};
		lexer->operand->is_address = lexer->operand->size > sizeof(uint64_t);
		if (!lexer->operand->is_address)
			fetch.steps[fetch.step_count++] = (struct fetch_step){
				.op = FETCH_LOAD, .size = size, .is_signed = is_signed};
		break;
	case PLACE_CONSTANT:
		if (!fetch.add_load_bias)
			fetch.offset = (int64_t)extend((uint64_t)fetch.offset, size, is_signed);
		else if (size < sizeof(uint64_t))
			fetch.steps[fetch.step_count++] = (struct fetch_step){
				.op = FETCH_NARROW, .size = size, .is_signed = is_signed};
		break;
	}
	return fetch;
}

void operand_parse(const struct dialect *dialect, const char *text, size_t length,
		   const struct symbol_source *symbols, struct operand *out)
{
	uint8_t word_size = dialect ? dialect->word_size : sizeof(uint64_t);
	struct lexer lexer = {text, text + length, dialect, symbols, out};
	struct place place = {.fetch = fetch_constant(0), .address_size = word_size};

	/* Without a size, an operand is a C long. */
	*out = (struct operand){
		.type = SDTRACE_TYPE_SIGNED, .size = word_size, .fetch = fetch_constant(0)};

	bool sized = lex_prefix(&lexer);

	if (!dialect) {
		lex_refuse(&lexer, "the operands of this architecture are not known");
		return;
	}
	dialect->parse(&lexer, &place);
	if (lex_peek(&lexer) || lexer.at != lexer.end)
		lex_refuse_syntax(&lexer);
	if (out->unreadable[0])
		return;
	if (!sized && place.kind == PLACE_REGISTER)
		out->size = place.reg.size;

	struct fetch fetch = fetch_place(&lexer, &place);

	if (!out->unreadable[0])
		out->fetch = fetch;
}
