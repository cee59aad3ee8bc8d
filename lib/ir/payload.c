#include "ir/payload.h"

#include <string.h>

#include "base/cursor.h"

bool payload_has_faults(const struct plan *plan)
{
	for (size_t i = 0; i < plan->field_count; i++) {
		const struct field *field = &plan->fields[i];

		if (!field->unavailable &&
		    (field_is_data(field) || fetch_reads_memory(&field->value)))
			return true;
	}
	return false;
}

bool payload_is_plain(const struct plan *plan)
{
	for (size_t i = 0; i < plan->field_count; i++) {
		const struct field *field = &plan->fields[i];

		if (field->unavailable || field_is_data(field) ||
		    (field->type == SDTRACE_TYPE_FLOAT && field->size != sizeof(double)))
			return false;
	}
	return !plan->stack.size;
}

static size_t stack_overhead(const struct stack_plan *plan)
{
	return 8 * ((size_t)plan->register_count + 1);
}

size_t payload_max_size(const struct plan *plan, size_t string_size)
{
	size_t size = payload_has_faults(plan) ? 8 : 0;

	for (size_t i = 0; i < plan->field_count; i++) {
		if (!plan->fields[i].unavailable)
			size += 8;
		if (!plan->fields[i].unavailable && field_is_data(&plan->fields[i]))
			size += align_up(string_size + 1, 8) + 8;
	}
	return plan->stack.size ? size + stack_overhead(&plan->stack) + plan->stack.size : size;
}

bool fetch_evaluate(const struct fetch *fetch, const struct capture_source *source, uint64_t *out)
{
	uint64_t value = (uint64_t)fetch->offset;

	if (fetch->base != FETCH_NO_REGISTER)
		value += source->get_register(source->context, fetch->base);
	if (fetch->index != FETCH_NO_REGISTER)
		value += source->get_register(source->context, fetch->index) * fetch->scale;
	if (fetch->add_load_bias)
		value += source->load_bias;
	if (fetch->add_thread_pointer)
		value += source->thread_pointer;

	for (size_t i = 0; i < fetch->step_count; i++) {
		const struct fetch_step *step = &fetch->steps[i];
		uint8_t bytes[8];
		struct cursor loaded = cursor_over(bytes, sizeof(bytes), HOST_BIG_ENDIAN);

		switch (step->op) {
		case FETCH_ADD:
			value += (uint64_t)step->amount;
			break;
		case FETCH_LOAD:
			*out = value;
			if (source->read(source->context, value, bytes, step->size) != step->size)
				return false;
			value = extend(cursor_unsigned(&loaded, step->size), step->size,
				       step->is_signed);
			break;
		case FETCH_NARROW:
			value = extend(value, step->size, step->is_signed);
			break;
		case FETCH_SHIFT_RIGHT:
			value >>= step->amount & 63;
			break;
		}
	}
	*out = value;
	return true;
}

/* Page by page, so that a short string costs no more than its own pages. */
static bool copy_data(const struct field *field, const struct capture_source *source,
		      uint64_t address, size_t limit, size_t string_size, uint64_t *out)
{
	char *data = (char *)(out + 1);
	size_t count = 0;

	while (count < limit) {
		uint64_t at = address + count;
		size_t wanted = MIN(limit - count, align_up(at + 1, 4096) - at);
		size_t got = source->read(source->context, at, data + count, wanted);
		size_t length =
			field->type == SDTRACE_TYPE_STRING ? strnlen(data + count, got) : got;

		count += length;
		if (length < got)
			break;
		if (got < wanted && count < string_size) {
			*out = address + count;
			return false;
		}
		if (got < wanted)
			count = limit; /* only the byte past the cut is missing */
	}
	*out = count;
	return true;
}

/* Returns the field's bit of the faults word, as for field 0. */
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
	       !copy_data(field, source, *out, limit, string_size, out);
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

bool payload_take_stack(const struct stack_plan *plan, const uint64_t *payload, size_t *size,
			struct stack_copy *out)
{
	if (*size < stack_overhead(plan))
		return false;
	out->size = ((const volatile uint64_t *)payload)[*size / 8 - 1];
	if (out->size % 8 || out->size > *size - stack_overhead(plan))
		return false;
	*size -= stack_overhead(plan) + out->size;
	out->registers = payload + *size / 8;
	out->bytes = (const uint8_t *)(out->registers + plan->register_count);
	return true;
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
		word += field_is_data(field) && !fault ? 1 + align_up(*word, 8) / 8 : 1;
	}
	if (has_faults)
		*out = faults;
	if (plan->stack.size)
		word = capture_stack(&plan->stack, source, word);
	return (size_t)(word - out) * 8;
}
