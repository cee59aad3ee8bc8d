#include "ir/fetch.h"

#include "base/map.h"

static int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

bool fetch_append(struct fetch *fetch, struct fetch_step step)
{
	struct fetch_step *last = fetch->step_count ? &fetch->steps[fetch->step_count - 1] : NULL;

	if (step.op == FETCH_NARROW && step.size >= sizeof(uint64_t))
		return true;
	if (step.op == FETCH_ADD && !last) {
		fetch->offset = wrapping_add(fetch->offset, step.amount);
		return true;
	}
	if (step.op == FETCH_ADD && last->op == FETCH_ADD) {
		last->amount = wrapping_add(last->amount, step.amount);
		return true;
	}
	if (fetch->step_count == FETCH_MAX_STEPS)
		return false;
	fetch->steps[fetch->step_count++] = step;
	return true;
}

bool fetch_reads_memory(const struct fetch *fetch)
{
	for (size_t i = 0; i < fetch->step_count; i++)
		if (fetch->steps[i].op == FETCH_LOAD)
			return true;
	return false;
}

bool fetch_equal(const struct fetch *a, const struct fetch *b)
{
	bool equal = a->base == b->base && a->index == b->index && a->scale == b->scale &&
		     a->add_load_bias == b->add_load_bias &&
		     a->add_thread_pointer == b->add_thread_pointer && a->offset == b->offset &&
		     a->step_count == b->step_count;

	for (size_t i = 0; equal && i < a->step_count; i++)
		equal = a->steps[i].op == b->steps[i].op && a->steps[i].size == b->steps[i].size &&
			a->steps[i].is_signed == b->steps[i].is_signed &&
			a->steps[i].amount == b->steps[i].amount;
	return equal;
}

uint64_t fetch_hash(const struct fetch *fetch)
{
	uint64_t hash = hash_mix((uint64_t)fetch->base << 48 | (uint64_t)fetch->index << 32 |
					 (uint64_t)fetch->scale << 24,
				 (uint64_t)fetch->offset);

	for (size_t i = 0; i < fetch->step_count; i++)
		hash = hash_mix(hash + fetch->steps[i].op + 1, (uint64_t)fetch->steps[i].amount);
	return hash;
}
