#include "plan/plan.h"

#include "base/vec.h"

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

void plan_free(struct plan *plan)
{
	for (size_t i = 0; i < plan->field_count; i++) {
		free(plan->fields[i].name);
		free(plan->fields[i].unavailable);
	}
	free(plan->fields);
	*plan = (struct plan){0};
}

void site_free(struct site *site)
{
	free(site->name);
	free(site->function);
	free(site->refusal);
	plan_free(&site->plan);
	*site = (struct site){0};
}

void sites_free(struct sites *sites)
{
	vec_each(site, sites)
		site_free(site);
	vec_free(sites);
}
