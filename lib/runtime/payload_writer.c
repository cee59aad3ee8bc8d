#include "runtime/payload_writer.h"

#include <string.h>

#include "runtime/data_field.h"

static enum piece_end copy_piece(const void *context, uint64_t runtime_address, uint8_t *out,
				 uint64_t *size, bool is_string)
{
	const struct capture_source *source = context;
	size_t wanted = *size, got = source->read(source->context, runtime_address, out, wanted);

	*size = is_string ? strnlen((const char *)out, got) : got;
	if (*size < got)
		return PIECE_AT_NUL;
	return got < wanted ? PIECE_UNREADABLE : PIECE_WHOLE;
}

/* Returns what the field adds to the word of faults, before that is shifted by its index. */
static uint64_t capture_data(const struct field *field, size_t string_size,
			     const struct capture_source *source, uint64_t *out)
{
	size_t limit = string_size + 1;

	if (field->has_length) {
		if (!fetch_evaluate(&field->length, source, out))
			return 1;
		if (field->length_signed && (int64_t)*out < 0)
			return UINT64_C(1) << PAYLOAD_NEGATIVE_LENGTH_SHIFT;
		limit = MIN(limit, *out);
	}
	return !fetch_evaluate(&field->value, source, out) ||
	       !data_field_copy((struct data_source){copy_piece, source, &string_size},
				field->type == SDTRACE_TYPE_STRING, *out, limit,
				(uint8_t *)(out + 1), 0, out);
}

static uint64_t *capture_stack(const struct stack_plan *plan, const struct capture_source *source,
			       uint64_t *word)
{
	uint64_t sp = source->get_register(source->context, plan->stack_pointer);

	for (uint16_t number = 0; number < plan->register_count; number++)
		*word++ = source->get_register(source->context, number);

	size_t count =
		source->read(source->context, sp, word, MIN(plan->size, source->stack_end - sp)) /
		8;

	word[count] = count * 8;
	return word + count + 1;
}

size_t payload_capture(const struct plan *plan, size_t string_size,
		       const struct capture_source *source, uint64_t *out)
{
	bool has_faults = payload_has_faults(plan);
	uint64_t *word = out + has_faults;
	uint64_t faults = 0;

	for (size_t i = 0; i < plan->field_count; i++) {
		const struct field *field = &plan->fields[i];

		if (field->unavailable)
			continue;

		uint64_t fault = field_is_data(field)
					 ? capture_data(field, string_size, source, word)
					 : !fetch_evaluate(&field->value, source, word);

		if (field->is_return_key && !fault)
			*word = source->look_up(source->context, *word);
		faults |= fault << i;
		word += field_is_data(field) && !fault ? data_field_words(*word) : 1;
	}
	if (has_faults)
		*out = faults;
	if (plan->stack.size)
		word = capture_stack(&plan->stack, source, word);
	return (size_t)(word - out) * 8;
}
