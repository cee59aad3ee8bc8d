/* The model machine as a thread to capture from. One page in eight is not readable. */
#pragma once

#include "ir/payload.h"
#include "unit/model_machine.h"
#include "unit/plans.h"

static inline uint64_t model_get_register(void *context, uint16_t number)
{
	(void)context;
	return model_register(number);
}

static inline size_t model_read(void *context, uint64_t runtime_address, void *out, size_t size)
{
	(void)context;
	if (model_scramble(runtime_address >> 12) % 8 == 0)
		return 0;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)out)[i] =
			(uint8_t)(model_memory(runtime_address + i / 8 * 8) >> i % 8 * 8);
	return size;
}

static const struct capture_source model_source = {
	.get_register = model_get_register,
	.read = model_read,
	.load_bias = MODEL_BIAS,
	.thread_pointer = MODEL_THREAD,
};

/* Lowers a fetch, and interprets that. False if it meets a page that is not readable. */
static inline bool model_evaluate(const struct fetch *fetch, uint64_t *out)
{
	struct ir ir = {0};
	struct plan plan = plan_of(&ir, &(ir_ref){ir_fetch(&ir, fetch)}, 1);
	struct evaluation evaluation = {plan.program, .hit = &model_source};
	struct ir_value value = evaluate(&evaluation, plan.program->fields->value);

	plan_free(&plan);
	*out = value.word;
	return !value.fault;
}
