#include "arch/operand_lexer.h"

#include "arch/dialect.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "arch/register_names.h"
#include "base/text.h"

void lex_refuse(struct lexer *lexer, const char *format, ...)
{
	struct operand *operand = lexer->operand;
	va_list args;

	lexer->at = lexer->end;
	if (operand->unreadable[0])
		return;
	va_start(args, format);
	vsnprintf(operand->unreadable, sizeof(operand->unreadable), format, args);
	va_end(args);
}

/* How much of a name goes into a message, so that the reason after it still fits. */
static int quoted_length(size_t length)
{
	return (int)MIN(length, 60);
}

void lex_refuse_syntax(struct lexer *lexer)
{
	if (lexer->at == lexer->end)
		lex_refuse(lexer, "the operand ends too soon");
	else
		lex_refuse(lexer, "'%.*s' is not understood in an operand for %s",
			   quoted_length((size_t)(lexer->end - lexer->at)), lexer->at,
			   dialect_name(lexer->dialect));
}

char lex_peek(struct lexer *lexer)
{
	while (lexer->at < lexer->end && (*lexer->at == ' ' || *lexer->at == '\t'))
		lexer->at++;
	if (lexer->at == lexer->end)
		return '\0';
	return *lexer->at;
}

bool lex_accept(struct lexer *lexer, const char *token)
{
	if (lex_peek(lexer) != token[0])
		return false;

	size_t length = strlen(token);

	if (length > (size_t)(lexer->end - lexer->at) || memcmp(lexer->at, token, length) != 0)
		return false;
	lexer->at += length;
	return true;
}

void lex_expect(struct lexer *lexer, const char *token)
{
	if (!lex_accept(lexer, token))
		lex_refuse_syntax(lexer);
}

bool lex_number(struct lexer *lexer, uint64_t *out)
{
	char first = lex_peek(lexer);
	unsigned base = first == '0' ? 8 : 10;

	if (!is_digit(first))
		return false;
	if (lex_accept(lexer, "0x") || lex_accept(lexer, "0X"))
		base = 16;

	const char *start = lexer->at;

	for (*out = 0; lexer->at < lexer->end && digit_value(*lexer->at) < base;)
		if (__builtin_mul_overflow(*out, base, out) ||
		    __builtin_add_overflow(*out, digit_value(*lexer->at++), out))
			lex_refuse(lexer, "a number in the operand is wider than 64 bits");
	if (lexer->at == start)
		lex_refuse_syntax(lexer);
	return true;
}

static bool is_name_byte(char c)
{
	return is_word_char(c) || c == '.' || c == '$' || (unsigned char)c >= 0x80;
}

static size_t name_length(struct lexer *lexer)
{
	size_t length = 0;

	lex_peek(lexer);
	while (lexer->at + length < lexer->end && is_name_byte(lexer->at[length]))
		length++;
	return length;
}

bool lex_register(struct lexer *lexer, struct named_register *out)
{
	size_t length = name_length(lexer);

	if (!dialect_find_register(lexer->dialect, lexer->at, length, out))
		return false;
	lexer->at += length;
	return true;
}

struct named_register lex_required_register(struct lexer *lexer)
{
	struct named_register reg = {FETCH_NO_REGISTER, lexer->dialect->word_size, 0};
	size_t length = name_length(lexer);

	if (length == 0)
		lex_refuse_syntax(lexer);
	else if (!lex_register(lexer, &reg))
		lex_refuse(lexer, "'%.*s' is not a register that can be read on %s",
			   quoted_length(length), lexer->at, lexer->dialect->name);
	return reg;
}

static enum symbol_use lex_modifier(struct lexer *lexer)
{
	if (!lex_accept(lexer, "@"))
		return SYMBOL_ADDRESS;

	size_t length = name_length(lexer);

	for (const struct modifier *known = lexer->dialect->modifiers; known && known->name;
	     known++) {
		if (strlen(known->name) == length &&
		    strncasecmp(known->name, lexer->at, length) == 0) {
			lexer->at += length;
			return known->use;
		}
	}
	lex_refuse(lexer, "only the linker knew the value of its @%.*s relocation",
		   quoted_length(length), lexer->at);
	return SYMBOL_ADDRESS;
}

static uint64_t lex_symbol(struct lexer *lexer, struct fetch *fetch)
{
	const struct symbol_source *symbols = lexer->symbols;
	size_t length = name_length(lexer);
	AUTO_FREE char *name = strndup(lexer->at, length);
	const char *problem = "cannot be looked up without the file's symbols";
	uint64_t value = 0;

	lexer->at += length;

	enum symbol_use use = lex_modifier(lexer);

	if (!name) {
		lex_refuse(lexer, "out of memory");
		return 0;
	}
	if (symbols && symbols->lookup)
		problem = symbols->lookup(symbols->context, name, use, &value);
	if (problem)
		lex_refuse(lexer, "symbol '%.*s' %s", quoted_length(length), name, problem);
	fetch->add_load_bias = use == SYMBOL_ADDRESS;
	return value;
}

void lex_expression(struct lexer *lexer, struct fetch *fetch)
{
	bool has_symbol = false;
	uint64_t sum = 0;

	do {
		bool negative = false;
		uint64_t term = 0;

		for (char sign; (sign = lex_peek(lexer)) == '+' || sign == '-'; lexer->at++)
			negative ^= sign == '-';
		if (lex_number(lexer, &term)) {
			sum += negative ? -term : term;
		} else if (name_length(lexer) == 0) {
			lex_refuse_syntax(lexer);
		} else if (has_symbol || negative) {
			lex_refuse(lexer,
				   "the operand combines symbols in a way that has no address");
		} else {
			sum += lex_symbol(lexer, fetch);
			has_symbol = true;
		}
	} while (lex_peek(lexer) == '+' || lex_peek(lexer) == '-');
	fetch->offset = (int64_t)sum;
}
