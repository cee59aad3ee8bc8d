/* The operands of a note. An input is an architecture's name, a newline and the note's text. */
#include <string.h>

#include "arch/dialect.h"
#include "arch/operand_parser.h"
#include "fuzz/fuzz.h"
#include "fuzz/model_source.h"

#define BLANKS " \t\n"

static const struct dialect *dialect_named(const char *name)
{
	static const struct dialect *const all[] = {
		&dialect_aarch64, &dialect_arm,	  &dialect_i386,   &dialect_ppc64,
		&dialect_riscv64, &dialect_s390x, &dialect_x86_64,
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (strcmp(all[i]->name, name) == 0)
			return all[i];
	return NULL;
}

static const char *look_up(void *context, const char *name, enum symbol_use use, uint64_t *out)
{
	(void)context;
	INVARIANT(name[0]);
	*out = model_scramble(strlen(name) + use);
	return name[0] == 'z' ? "is not defined in this file" : NULL;
}

static struct operand parse(const struct dialect *dialect, const char *text, size_t length)
{
	struct operand operand;

	operand_parse(dialect, text, length, &(struct symbol_source){look_up, NULL}, &operand);
	INVARIANT(memchr(operand.unreadable, 0, sizeof(operand.unreadable)));
	return operand;
}

/* The size and the sign, as the C library reads them. */
static void check_declaration(const struct operand *operand, const char *text)
{
	char *end;
	long declared = strtol(text, &end, 10);

	if (end == text || (*end != '@' && strncmp(end, "f@", 2) != 0))
		return;
	INVARIANT((long)operand->size == labs(declared));
	if (*end == 'f')
		INVARIANT(operand->type == SDTRACE_TYPE_FLOAT);
	else
		INVARIANT(operand->type ==
			  (declared < 0 ? SDTRACE_TYPE_SIGNED : SDTRACE_TYPE_UNSIGNED));
}

static bool check_operand(const struct dialect *dialect, const char *text, size_t length)
{
	AUTO_FREE char *alone = fuzz_copy(text, length, false);
	struct operand operand = parse(dialect, alone, length),
		       in_place = parse(dialect, text, length);
	uint64_t value;

	/* What follows an operand has no bearing on it. */
	INVARIANT(strcmp(operand.unreadable, in_place.unreadable) == 0);
	INVARIANT(fetch_equal(&operand.fetch, &in_place.fetch));
	if (operand.unreadable[0]) {
		INVARIANT(!fetch_reads_memory(&operand.fetch));
		return false;
	}
	INVARIANT(dialect && (operand.size > 8 || __builtin_popcountl(operand.size) == 1));
	INVARIANT(operand.size > 8 || !operand.is_address);
	check_declaration(&operand, text);
	check_fetch(&operand.fetch, dialect);
	if (!model_evaluate(&operand.fetch, &value)) {
		INVARIANT(fetch_reads_memory(&operand.fetch));
		return true;
	}
	INVARIANT(value == model_fetch(&operand.fetch));
	INVARIANT(value ==
		  extend(value, MIN(operand.size, 8), operand.type == SDTRACE_TYPE_SIGNED));
	return true;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	AUTO_FREE char *input = fuzz_copy(data, size, true);
	char *newline = strchr(input, '\n');

	if (!newline)
		return false;
	*newline = '\0';

	const struct dialect *dialect = dialect_named(input);
	const char *rest = newline + 1, *done = rest, *text;
	bool readable = false;
	size_t length;

	/* The operands are all of the text but its blanks, each byte once. */
	while (operand_next(&rest, &text, &length)) {
		INVARIANT(text == done + strspn(done, BLANKS));
		INVARIANT(length > 0 && !strchr(BLANKS, text[length - 1]));
		readable |= check_operand(dialect, text, length);
		done = text + length;
	}
	INVARIANT(!done[strspn(done, BLANKS)]);
	return readable;
}
