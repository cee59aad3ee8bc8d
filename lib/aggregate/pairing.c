#include "aggregate/pairing.h"

#include "backend/session_state.h"
#include "base/marker_names.h"
#include "base/shared.h"

/* The open spans of one scope. A group is freed with its last span. */
struct group {
	struct pair *pair;
	struct span_list nested; /* oldest first; those that are not indexed yet come last */
	struct span_list overtaken;
	struct bytes_map by_id;
	LIST_ENTRY(group) in_process;
	size_t count;
	pid_t tid; /* of its latest start; 0 if any thread may end its spans */
};

LIST_HEAD(groups, group);

/* A group's spans of one id. The next end takes the last. */
struct same_id {
	struct span_list spans;
};

void pairing_init(struct pairing *pairing, abandon_handler *abandon, void *context)
{
	*pairing = (struct pairing){.abandon = abandon, .context = context};
	TAILQ_INIT(&pairing->by_age);
}

/* One probe may have a pointer's type from DWARF where the other reads a bare register. */
static struct sdtrace_field as_id(const struct sdtrace_field *field)
{
	struct sdtrace_field id = *field;

	if (id.type == SDTRACE_TYPE_POINTER)
		id.type = SDTRACE_TYPE_UNSIGNED;
	return id;
}

const struct sdtrace_field *pairing_disagreement(const struct hit *start, const struct hit *end)
{
	if (!start->public.probe->lists_fields || !end->public.probe->lists_fields)
		return NULL;
	for (size_t i = 0; i < end->public.field_count; i++) {
		const struct sdtrace_field *found = hit_find(start, end->fields[i].name);
		struct sdtrace_field ours = as_id(&end->fields[i]);
		struct sdtrace_field theirs = found ? as_id(found) : ours;

		if (sdtrace_field_compare(&ours, &theirs))
			return &end->fields[i];
	}
	return NULL;
}

static bool learn_id(struct pair *pair, const struct hit *start, const struct hit *end)
{
	struct sdtrace_field fields[PLAN_MAX_VALUES];
	struct hit id = {.fields = fields};

	for (size_t i = 0; i < end->public.field_count; i++) {
		if (!hit_find(start, end->fields[i].name))
			continue;
		fields[id.public.field_count++] = end->fields[i];
		pair->id_has_text |= end->fields[i].type == SDTRACE_TYPE_STRING;
	}
	return (pair->id = hit_share(&id));
}

static void add_id(struct key *key, const struct sdtrace_field *field)
{
	struct sdtrace_field id =
		field ? as_id(field) : (struct sdtrace_field){.error = "not listed"};

	field_add_to_key(key, &id);
}

/* Leaves the id in pairing->key. */
static struct same_id *find_same_id(struct pairing *pairing, const struct group *group,
				    const struct hit *hit)
{
	const struct hit *names = group->pair->id;
	struct key *key = &pairing->key;

	key_clear(key);
	for (size_t i = 0; i < names->public.field_count; i++)
		add_id(key, hit_find(hit, names->fields[i].name));
	return bytes_map_get(&group->by_id, key->bytes.items, key->bytes.count);
}

static bool index_span(struct pairing *pairing, struct open_span *open)
{
	struct same_id *same_id = find_same_id(pairing, open->group, open->start);
	const struct bytes *key = &pairing->key.bytes;

	if (!same_id) {
		same_id = bytes_map_add(&open->group->by_id, key->items, key->count,
					sizeof(*same_id));
		if (!same_id)
			return false;
		TAILQ_INIT(&same_id->spans);
	}
	open->same_id = same_id;
	TAILQ_INSERT_TAIL(&same_id->spans, open, in_same_id);
	return true;
}

/* Only an end tells which fields are the id, and spans that simply nest never need the index. */
static bool index_group(struct pairing *pairing, struct group *group)
{
	struct open_span *first = NULL, *open = TAILQ_LAST(&group->nested, span_list);

	for (; open && !open->same_id; open = TAILQ_PREV(open, span_list, in_group))
		first = open;
	for (open = first; open; open = TAILQ_NEXT(open, in_group))
		if (!index_span(pairing, open))
			return false;
	return true;
}

/* Leaves the group's key in pairing->key. */
static struct group *find_group(struct pairing *pairing, const struct scope *scope)
{
	uint64_t words[] = {(uintptr_t)scope->pair,
			    (uint64_t)scope->pid << 32 | (uint32_t)scope->tid, scope->call_key,
			    scope->function};
	struct key *key = &pairing->key;

	key_clear(key);
	key_add(key, words, sizeof(words));
	if (scope->match)
		add_id(key, scope->match);
	return bytes_map_get(&pairing->groups, key->bytes.items, key->bytes.count);
}

static struct group *obtain_group(struct pairing *pairing, const struct scope *scope)
{
	struct group *group = find_group(pairing, scope);
	const struct bytes *key = &pairing->key.bytes;

	if (group)
		return group;

	struct groups *groups =
		map_obtain(&pairing->processes, (uint64_t)scope->pid, sizeof(*groups));

	group = groups ? bytes_map_add(&pairing->groups, key->items, key->count, sizeof(*group))
		       : NULL;
	if (!group)
		return NULL;
	group->pair = scope->pair;
	TAILQ_INIT(&group->nested);
	TAILQ_INIT(&group->overtaken);
	LIST_INSERT_HEAD(groups, group, in_process);
	return group;
}

/* The innermost of the nested spans, or else an overtaken one, or NULL. */
static struct open_span *any_span(const struct group *group)
{
	return TAILQ_LAST(&group->nested, span_list) ?: TAILQ_LAST(&group->overtaken, span_list);
}

void pairing_remove(struct pairing *pairing, struct open_span *span)
{
	struct same_id *same_id = take_pointer(span->same_id);
	struct group *group = take_pointer(span->group);

	if (!group)
		return;
	if (same_id) {
		TAILQ_REMOVE(&same_id->spans, span, in_same_id);
		if (TAILQ_EMPTY(&same_id->spans))
			bytes_map_remove(&group->by_id, same_id);
	}
	TAILQ_REMOVE(span->is_overtaken ? &group->overtaken : &group->nested, span, in_group);
	TAILQ_REMOVE(&pairing->by_age, span, by_age);
	pairing->count--;
	pairing->bytes -= span->size;
	if (--group->count)
		return;
	LIST_REMOVE(group, in_process);
	bytes_map_free(&group->by_id);
	bytes_map_remove(&pairing->groups, group);
}

void pairing_make_room(struct pairing *pairing, size_t size)
{
	while (pairing->count == SDTRACE_SPANS_MAX ||
	       (pairing->count && pairing->bytes + size > SDTRACE_SPAN_BYTES_MAX))
		pairing->abandon(pairing->context, TAILQ_FIRST(&pairing->by_age), CAUSE_LIMIT);
}

bool pairing_add(struct pairing *pairing, const struct scope *scope, struct open_span *span)
{
	span->group = obtain_group(pairing, scope);
	if (!span->group)
		return false;
	span->group->tid = scope->match ? 0 : span->start->tid;
	span->group->count++;
	TAILQ_INSERT_TAIL(&span->group->nested, span, in_group);
	TAILQ_INSERT_TAIL(&pairing->by_age, span, by_age);
	pairing->count++;
	pairing->bytes += span->size;
	return true;
}

struct open_span *pairing_latest(struct pairing *pairing, const struct scope *scope)
{
	const struct group *group = find_group(pairing, scope);

	return group ? any_span(group) : NULL;
}

/* A marker such as function__entry, whose id is the name of what was called. */
static bool is_interpreted_call(const struct open_span *open)
{
	const struct sdtrace_site *site = open->start->public.site;

	return open->group->pair->id_has_text && site->kind == SDTRACE_KIND_MARKER &&
	       !strcmp(marker_suffix(site->name), "entry");
}

/*
 * Where spans have names and have only ever nested, an overtaken one is most likely a recursive
 * call that an exception has ended. It must not take the end of the outer call of that name.
 */
static void yield_to_outer_span(struct open_span *open)
{
	const struct open_span *outer = TAILQ_PREV(open, span_list, in_same_id);
	const struct pair *pair = open->group->pair;

	if (!pair->id_has_text || pair->has_overlapped || !outer || outer->is_overtaken)
		return;
	TAILQ_REMOVE(&open->same_id->spans, open, in_same_id);
	TAILQ_INSERT_HEAD(&open->same_id->spans, open, in_same_id);
}

static void overtake_later_spans(struct pairing *pairing, const struct open_span *ended)
{
	struct group *group = ended->group;
	struct open_span *open;

	while ((open = TAILQ_LAST(&group->nested, span_list)) && open->serial > ended->serial) {
		if (is_interpreted_call(open)) {
			pairing->abandon(pairing->context, open, CAUSE_UNWOUND);
			continue;
		}
		yield_to_outer_span(open);
		TAILQ_REMOVE(&group->nested, open, in_group);
		TAILQ_INSERT_TAIL(&group->overtaken, open, in_group);
		open->is_overtaken = true;
	}
}

struct open_span *pairing_end(struct pairing *pairing, const struct scope *scope,
			      const struct hit *end)
{
	struct group *group = find_group(pairing, scope);

	if (!group)
		return NULL;

	struct open_span *latest = any_span(group);
	bool agrees = !pairing_disagreement(latest->start, end);

	if (agrees && !latest->same_id)
		return latest;
	if ((!group->pair->id && !learn_id(group->pair, latest->start, end)) ||
	    !index_group(pairing, group)) {
		pairing->key.out_of_memory = true;
		return NULL;
	}

	const struct same_id *same_id = find_same_id(pairing, group, end);

	/* A timeline can have a second probe on the end, which lists less than the id. */
	if (!same_id)
		return agrees ? latest : NULL;

	struct open_span *ended = TAILQ_LAST(&same_id->spans, span_list);

	group->pair->has_overlapped |= ended->is_overtaken;
	overtake_later_spans(pairing, ended);
	return ended;
}

void pairing_move(struct open_span *span, pid_t tid)
{
	span->group->tid = tid;
}

void pairing_abandon(struct pairing *pairing, pid_t pid, pid_t tid, enum cause cause)
{
	const struct groups *groups = map_get(&pairing->processes, (uint64_t)pid);
	struct groups ended = LIST_HEAD_INITIALIZER(ended);

	while (!pid && pairing->count)
		pairing->abandon(pairing->context, TAILQ_FIRST(&pairing->by_age), cause);
	if (!pid || !groups)
		return;
	for (struct group *group = LIST_FIRST(groups), *next; group; group = next) {
		next = LIST_NEXT(group, in_process);
		if (tid && group->tid && group->tid != tid)
			continue;
		LIST_REMOVE(group, in_process);
		LIST_INSERT_HEAD(&ended, group, in_process);
	}
	/* One span may take others with it, and their groups. */
	while (!LIST_EMPTY(&ended))
		pairing->abandon(pairing->context, any_span(LIST_FIRST(&ended)), cause);
	if (!tid)
		free(map_remove(&pairing->processes, (uint64_t)pid));
}

void pairing_free(struct pairing *pairing)
{
	bytes_map_free(&pairing->groups);
	map_free_values(&pairing->processes);
	vec_free(&pairing->key.bytes);
}
