/* An imaginary process, in which every register and every address holds a value of its own. */
#pragma once

#include "arch/operand.h"
#include "base/cursor.h"

#define MODEL_BIAS UINT64_C(0x7f1200000000)
#define MODEL_THREAD UINT64_C(0x7e3400000740)

/* Every byte has its top bit set, so that a wrong sign extension always shows. */
static inline uint64_t model_scramble(uint64_t value)
{
	value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return (value ^ value >> 29) | UINT64_C(0x8080808080808080);
}

static inline uint64_t model_register(unsigned number)
{
	return number == FETCH_NO_REGISTER ? 0 : model_scramble(~(uint64_t)number);
}

static inline uint64_t model_memory(uint64_t runtime_address)
{
	return model_scramble(runtime_address);
}

static inline uint64_t model_fetch(const struct fetch *fetch)
{
	uint64_t value = model_register(fetch->base) + model_register(fetch->index) * fetch->scale +
			 (uint64_t)fetch->offset + (fetch->add_load_bias ? MODEL_BIAS : 0) +
			 (fetch->add_thread_pointer ? MODEL_THREAD : 0);

	for (const struct fetch_step *step = fetch->steps; step < fetch->steps + fetch->step_count;
	     step++) {
		if (step->op == FETCH_ADD)
			value += (uint64_t)step->amount;
		else if (step->op == FETCH_SHIFT_RIGHT)
			value >>= step->amount;
		else
			value = extend(step->op == FETCH_LOAD ? model_memory(value) : value,
				       step->size, step->is_signed);
	}
	return value;
}
