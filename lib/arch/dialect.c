/* Looking things up in the architectures' tables. */
#include "arch/dialect.h"

#include <string.h>

static const struct dialect *const dialects[] = {
	&dialect_x86_64, &dialect_i386,	   &dialect_aarch64, &dialect_arm,
	&dialect_ppc64,	 &dialect_riscv64, &dialect_s390x,
};

const struct dialect *dialect_for(uint16_t elf_machine, bool is_64_bit)
{
	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++)
		if (dialects[i]->elf_machine == elf_machine &&
		    (dialects[i]->word_size == 8) == is_64_bit)
			return dialects[i];
	return NULL;
}

const char *dialect_name(const struct dialect *dialect)
{
	return dialect ? dialect->name : "an unknown architecture";
}

bool dialect_is_marker(const struct dialect *dialect, const uint8_t *code, size_t size)
{
	for (const struct nop *nop = dialect->nops; nop->size; nop++)
		if (nop->size <= size && memcmp(code, nop->bytes, nop->size) == 0)
			return true;
	return false;
}

/* The position of `name` among the registers of a row, or -1. */
static int position_in_row(const struct register_row *row, const char *name, size_t length)
{
	size_t prefix_length = 0;

	for (; row->name[prefix_length]; prefix_length++)
		if (prefix_length == length || name[prefix_length] != row->name[prefix_length])
			return -1;
	if (row->suffix && (length == prefix_length || name[length - 1] != row->suffix))
		return -1;

	const char *digits = name + prefix_length;
	size_t digit_count = length - prefix_length - (row->suffix ? 1 : 0);
	int number = 0;

	if (row->count == 0)
		return digit_count == 0 ? 0 : -1;
	if (digit_count == 0 || digit_count > 2 || (digit_count == 2 && digits[0] == '0'))
		return -1;
	for (size_t i = 0; i < digit_count; i++) {
		if (digits[i] < '0' || digits[i] > '9')
			return -1;
		number = number * 10 + (digits[i] - '0');
	}
	return number >= row->first && number < row->first + row->count ? number - row->first : -1;
}

bool dialect_find_register(const struct dialect *dialect, const char *name, size_t length,
			   struct named_register *out)
{
	for (const struct register_row *row = dialect->registers; row->name; row++) {
		int position = position_in_row(row, name, length);

		if (position < 0)
			continue;
		*out = (struct named_register){(uint16_t)(row->number + position), row->size,
					       row->shift};
		return true;
	}
	return false;
}

struct fetch fetch_named_register(struct named_register reg, size_t size, bool is_signed)
{
	struct fetch fetch = fetch_register(reg.number);

	if (reg.number == FETCH_NO_REGISTER)
		return fetch;
	if (reg.shift)
		fetch.steps[fetch.step_count++] =
			(struct fetch_step){.op = FETCH_SHIFT_RIGHT, .amount = reg.shift};
	if (size < sizeof(uint64_t))
		fetch.steps[fetch.step_count++] = (struct fetch_step){
			.op = FETCH_NARROW, .size = (uint8_t)size, .is_signed = is_signed};
	return fetch;
}

bool dialect_register(const struct dialect *dialect, const char *name, struct fetch *out)
{
	struct named_register reg;

	if (!dialect || !dialect_find_register(dialect, name, strlen(name), &reg))
		return false;
	*out = fetch_named_register(reg, reg.size, false);
	return true;
}

bool register_exists(const char *name)
{
	struct named_register reg;

	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++)
		if (dialect_find_register(dialects[i], name, strlen(name), &reg))
			return true;
	return false;
}

bool dialect_has_register(const struct dialect *dialect, uint64_t number)
{
	if (!dialect || number >= FETCH_NO_REGISTER)
		return false;
	for (const struct register_row *row = dialect->registers; row->name; row++)
		if (number >= row->number && number - row->number < MAX(row->count, 1U))
			return true;
	return false;
}

bool dialect_thread_block(const struct dialect *dialect, uint64_t size, uint64_t alignment,
			  uint64_t *out)
{
	if (!dialect || dialect->thread_block == THREAD_BLOCK_UNKNOWN)
		return false;
	*out = dialect->thread_block == THREAD_BLOCK_BELOW
		       ? -align_up(size, alignment)
		       : align_up(2 * (uint64_t)dialect->word_size, alignment);
	return true;
}
