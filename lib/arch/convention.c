#include "arch/convention.h"

struct fetch convention_integer_argument(const struct convention *convention, size_t index)
{
	if (index < convention->integers.count)
		return fetch_register(convention->integers.numbers[index]);

	struct fetch fetch = fetch_register(convention->stack_pointer);
	size_t slot = index - convention->integers.count;

	fetch.offset = (int64_t)(convention->argument_offset + slot * CONVENTION_WORD);
	fetch.steps[fetch.step_count++] =
		(struct fetch_step){.op = FETCH_LOAD, .size = CONVENTION_WORD};
	return fetch;
}

bool register_list_has(const struct register_list *list, uint16_t number)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->numbers[i] == number)
			return true;
	return false;
}

uint16_t place_first_register(const struct argument_place *place)
{
	return !place->in_memory && place->piece_count > 0 && place->pieces[0].offset == 0
		       ? place->pieces[0].number
		       : FETCH_NO_REGISTER;
}

void place_in_register(uint16_t number, uint64_t offset, uint64_t size, struct argument_place *out)
{
	out->pieces[out->piece_count++] = (struct value_piece){
		.number = number, .offset = (uint8_t)offset, .size = (uint8_t)size};
}

void place_in_memory(uint64_t size, uint64_t alignment, struct call_state *call,
		     struct argument_place *out)
{
	out->in_memory = true;
	out->offset = align_up(call->stack, MAX(alignment, CONVENTION_WORD));
	call->stack = out->offset + align_up(size, CONVENTION_WORD);
}
