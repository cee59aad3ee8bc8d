#include "ir/plan.h"

#include <string.h>

#include "base/shared.h"

/* What the fields of a shared plan lie in. It is a block of base/shared.h. */
struct shared_fields {
	struct map longer; /* those that have been made by adding an own field, which it holds */
	uint32_t count;
	struct field fields[];
};

static struct shared_fields *shared_fields_of(const struct plan *plan)
{
	return container_of((void *)plan->fields, struct shared_fields, fields);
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

/* `to` is all zeroes. It can be freed even if memory ran out. */
static bool copy_fields(struct field *to, const struct plan *from, const char *unavailable)
{
	for (size_t i = 0; i < from->field_count; i++) {
		const char *reason = unavailable ? unavailable : from->fields[i].unavailable;

		to[i] = from->fields[i];
		to[i].name = strdup(to[i].name);
		to[i].unavailable = reason ? strdup(reason) : NULL;
		if (!to[i].name || (reason && !to[i].unavailable))
			return false;
	}
	return true;
}

static void free_strings(struct field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(fields[i].name);
		free(fields[i].unavailable);
	}
}

static bool copy_unshared(struct plan *to, const struct plan *from, const char *unavailable)
{
	*to = (struct plan){.filter_start = from->filter_start, .filter_count = from->filter_count};
	if (!from->field_count)
		return true;
	to->fields = calloc(from->field_count, sizeof(*to->fields));
	to->field_count = to->fields ? from->field_count : 0;
	return to->fields && copy_fields(to->fields, from, unavailable);
}

bool plan_copy(struct plan *to, const struct plan *from, const char *unavailable)
{
	if (!from->is_shared || unavailable)
		return copy_unshared(to, from, unavailable);
	shared_hold(shared_fields_of(from));
	*to = *from;
	to->stack = (struct stack_plan){0};
	return true;
}

static struct shared_fields *shared_fields_new(uint32_t count)
{
	size_t size = sizeof(struct shared_fields) + count * sizeof(struct field);
	struct shared_fields *shared = shared_new(size);

	if (shared) {
		memset(shared, 0, size);
		shared->count = count;
	}
	return shared;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than a plan has own fields. */
static void shared_fields_drop(struct shared_fields *shared)
{
	struct shared_fields *longer;

	if (shared && shared_has_one_owner(shared)) {
		map_each(longer, &shared->longer)
			shared_fields_drop(longer);
		map_free(&shared->longer);
		free_strings(shared->fields, shared->count);
	}
	shared_drop(shared);
}

void plan_free(struct plan *plan)
{
	if (plan->is_shared) {
		shared_fields_drop(shared_fields_of(plan));
	} else {
		free_strings(plan->fields, plan->field_count);
		free(plan->fields);
	}
	*plan = (struct plan){0};
}

/* Frees the plan's fields, and gives it those of `shared` in their place. */
static void use_shared(struct plan *plan, struct shared_fields *shared)
{
	struct plan old = *plan;

	shared_hold(shared);
	plan->fields = shared->fields;
	plan->field_count = shared->count;
	plan->is_shared = true;
	plan_free(&old);
}

static bool field_is_identical(const struct field *a, const struct field *b)
{
	return field_equal(a, b) && a->lookup == b->lookup && a->is_own == b->is_own &&
	       a->is_return_key == b->is_return_key;
}

static bool has_fields_of(const struct shared_fields *shared, const struct plan *plan)
{
	bool same = shared->count == plan->field_count;

	for (size_t i = 0; same && i < shared->count; i++)
		same = field_is_identical(&shared->fields[i], &plan->fields[i]);
	return same;
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return text ? hash_bytes(seed, text, strlen(text)) : seed;
}

static uint64_t hash_fields(const struct plan *plan)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < plan->field_count; i++) {
		const struct field *field = &plan->fields[i];

		hash = hash_text(hash_text(hash, field->name), field->unavailable);
		hash = hash_mix(hash + field->type + field->size, fetch_hash(&field->value));
		if (field->has_length)
			hash = hash_mix(hash, fetch_hash(&field->length));
	}
	return hash;
}

bool plan_share(struct plan *plan, struct plan_set *set)
{
	if (plan->is_shared)
		return true;

	uint64_t key = hash_fields(plan);
	struct shared_fields *shared;

	while ((shared = map_get(&set->by_hash, key)) && !has_fields_of(shared, plan))
		key++;
	if (!shared) {
		shared = shared_fields_new(plan->field_count);
		if (!shared || !copy_fields(shared->fields, plan, NULL) ||
		    !map_put(&set->by_hash, key, shared)) {
			shared_fields_drop(shared);
			return false;
		}
	}
	use_shared(plan, shared);
	return true;
}

bool plan_unshare(struct plan *plan)
{
	struct plan own = {0};

	if (!plan->is_shared)
		return true;
	if (!copy_unshared(&own, plan, NULL)) {
		plan_free(&own);
		return false;
	}
	own.stack = plan->stack;
	plan_free(plan);
	*plan = own;
	return true;
}

void plan_set_free(struct plan_set *set)
{
	struct shared_fields *shared;

	map_each(shared, &set->by_hash)
		shared_fields_drop(shared);
	map_free(&set->by_hash);
}

static bool make_own_field(struct field *out, const struct fetch *fetch, bool is_return_key)
{
	*out = (struct field){.name = strdup(""),
			      .type = SDTRACE_TYPE_UNSIGNED,
			      .size = sizeof(uint64_t),
			      .is_own = true,
			      .is_return_key = is_return_key,
			      .value = *fetch,
			      .length = fetch_constant(0)};
	return out->name;
}

/* All the plans that share a list of fields and get the same own field share the longer list. */
static bool add_to_shared(struct plan *plan, const struct fetch *fetch, bool is_return_key)
{
	struct shared_fields *shared = shared_fields_of(plan), *longer;
	uint64_t key = fetch_hash(fetch);

	while ((longer = map_get(&shared->longer, key)) &&
	       !(fetch_equal(&longer->fields[shared->count].value, fetch) &&
		 longer->fields[shared->count].is_return_key == is_return_key))
		key++;
	if (!longer) {
		longer = shared_fields_new(shared->count + 1);
		if (!longer || !copy_fields(longer->fields, plan, NULL) ||
		    !make_own_field(&longer->fields[shared->count], fetch, is_return_key) ||
		    !map_put(&shared->longer, key, longer)) {
			shared_fields_drop(longer);
			return false;
		}
	}
	use_shared(plan, longer);
	return true;
}

static bool add_to_unshared(struct plan *plan, const struct fetch *fetch, bool is_return_key)
{
	struct field *fields = reallocarray(plan->fields, plan->field_count + 1, sizeof(*fields));

	if (!fields)
		return false;
	plan->fields = fields;
	if (!make_own_field(&fields[plan->field_count], fetch, is_return_key))
		return false;
	plan->field_count++;
	return true;
}

bool plan_add_own_field(struct plan *plan, const struct fetch *fetch, bool is_return_key)
{
	return (plan->is_shared ? add_to_shared : add_to_unshared)(plan, fetch, is_return_key);
}
