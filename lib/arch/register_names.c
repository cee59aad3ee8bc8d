#include "arch/register_names.h"

#include <string.h>

#include "arch/dialect.h"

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

bool dialect_has_register(const struct dialect *dialect, uint64_t number)
{
	if (!dialect || number >= FETCH_NO_REGISTER)
		return false;
	for (const struct register_row *row = dialect->registers; row->name; row++)
		if (number >= row->number && number - row->number < MAX(row->count, 1U))
			return true;
	return false;
}

const char *dialect_name(const struct dialect *dialect)
{
	return dialect ? dialect->name : "an unknown architecture";
}
