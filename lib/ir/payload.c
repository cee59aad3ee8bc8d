#include "ir/payload.h"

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
