#include "ir/plan.h"

#include "base/text.h"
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

static bool field_equal(const struct field *a, const struct field *b)
{
	return strcmp(a->name, b->name) == 0 &&
	       strcmp(a->unavailable ? a->unavailable : "", b->unavailable ? b->unavailable : "") ==
		       0 &&
	       a->type == b->type && a->size == b->size && fetch_equal(&a->value, &b->value) &&
	       a->has_length == b->has_length &&
	       (!a->has_length ||
		(a->length_signed == b->length_signed && fetch_equal(&a->length, &b->length)));
}

bool plan_equal(const struct plan *a, const struct plan *b)
{
	bool equal = a->field_count == b->field_count && a->filter_count == b->filter_count;

	for (size_t i = 0; equal && i < a->field_count; i++)
		equal = field_equal(&a->fields[i], &b->fields[i]);
	return equal;
}

bool plan_copy(struct plan *to, const struct plan *from, const char *unavailable)
{
	*to = (struct plan){.filter_start = from->filter_start,
			    .filter_count = from->filter_count,
			    .fields = from->field_count
					      ? calloc(from->field_count, sizeof(*to->fields))
					      : NULL};
	while (to->fields && to->field_count < from->field_count) {
		struct field *field = &to->fields[to->field_count];
		const char *reason =
			unavailable ? unavailable : from->fields[to->field_count].unavailable;

		*field = from->fields[to->field_count++];
		field->name = strdup(field->name);
		field->unavailable = reason ? strdup(reason) : NULL;
		if (!field->name || (reason && !field->unavailable))
			return false;
	}
	return to->field_count == from->field_count;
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

bool site_add_own_field(struct site_spec *site, struct fetch fetch)
{
	struct plan *plan = &site->plan;
	struct field *fields = reallocarray(plan->fields, plan->field_count + 1, sizeof(*fields));

	if (!fields)
		return false;
	plan->fields = fields;
	fields[plan->field_count] = (struct field){.name = strdup(""),
						   .type = SDTRACE_TYPE_UNSIGNED,
						   .size = sizeof(uint64_t),
						   .is_own = true,
						   .value = fetch,
						   .length = fetch_constant(0)};
	site->flow.own_fields++;
	return fields[plan->field_count++].name;
}

bool site_add_note(struct site_spec *site, char *note)
{
	AUTO_FREE char *old = take_pointer(site->note);

	site->note = old && note ? format_new("%s; %s", old, note) : take_pointer(note);
	free(note);
	return site->note;
}

void site_free(struct site_spec *site)
{
	free(site->name);
	free(site->function);
	free(site->refusal);
	free(site->note);
	plan_free(&site->plan);
	*site = (struct site_spec){0};
}

static size_t count_fields(const struct sites *sites)
{
	return sites->settled_fields +
	       (sites->count ? sites->items[sites->count - 1].plan.field_count : 0);
}

bool sites_are_too_many(const struct sites *sites)
{
	return sites->overflowed || sites->count > SITES_MAX ||
	       count_fields(sites) > SITES_MAX_FIELDS;
}

bool sites_push(struct sites *sites, struct site_spec site)
{
	size_t fields = count_fields(sites);

	sites->overflowed = sites_are_too_many(sites);
	if (sites->overflowed || !vec_push(sites, site))
		return false;
	sites->settled_fields = fields;
	return true;
}

void sites_free(struct sites *sites)
{
	vec_each(site, sites)
		site_free(site);
	free(sites->items);
	*sites = (struct sites){0};
}
