#include "sdt-trace/tables/pairing.h"

#include <stdlib.h>

/* The open spans of one scope. A group is freed with its last span. */
struct group {
	struct pair *pair;
	struct open_spans nested; /* oldest first; those that are not indexed yet come last */
	struct open_spans overtaken;
	struct bytes_map by_id;
	LIST_ENTRY(group) in_process;
	pid_t tid; /* of its latest start */
};

LIST_HEAD(groups, group);

/* A group's spans of one id. The next end takes the last. */
struct same_id {
	struct open_spans spans;
};

void pairing_init(struct pairing *pairing, abandon_handler *abandon, void *context)
{
	*pairing = (struct pairing){.abandon = abandon, .context = context};
	TAILQ_INIT(&pairing->by_age);
}

/* One probe may have a pointer's type from DWARF where the other reads a bare register. */
static struct value as_id(const struct value *value)
{
	struct value id = *value;

	if (id.type == SDTRACE_TYPE_POINTER)
		id.type = SDTRACE_TYPE_UNSIGNED;
	return id;
}

const struct value *span_disagreement(const struct span *span, const struct probe *end_probe,
				      const struct record *end)
{
	if (!span->probe->lists_fields || !end_probe->lists_fields)
		return NULL;
	for (size_t i = 0; i < end->value_count; i++) {
		const struct value *found = record_find(span->start, end->values[i].name);
		struct value ours = as_id(&end->values[i]), theirs = found ? as_id(found) : ours;

		if (value_compare(&ours, &theirs))
			return &end->values[i];
	}
	return NULL;
}

static void learn_id(struct pair *pair, const struct record *start, const struct record *end)
{
	size_t count = 0;

	pair->id = record_copy(end);
	for (size_t i = 0; i < end->value_count; i++) {
		if (!record_find(start, end->values[i].name))
			continue;
		pair->id->values[count++] = pair->id->values[i];
		pair->id_has_text |= end->values[i].type == SDTRACE_TYPE_STRING;
	}
	pair->id->value_count = count;
}

/* Leaves the id in pairing->key. */
static struct same_id *find_same_id(struct pairing *pairing, const struct group *group,
				    const struct record *record)
{
	const struct record *names = group->pair->id;
	struct buffer *key = &pairing->key;

	key->count = 0;
	for (size_t i = 0; i < names->value_count; i++) {
		const struct value *found = record_find(record, names->values[i].name);
		struct value id = found ? as_id(found) : (struct value){.error = "not listed"};

		value_add_to_key(key, &id);
	}
	return bytes_map_get(&group->by_id, key->items, key->count);
}

static void index_span(struct pairing *pairing, struct open_span *open)
{
	struct same_id *same_id = find_same_id(pairing, open->group, open->span.start);
	const struct buffer *key = &pairing->key;

	if (!same_id) {
		same_id = or_exit(bytes_map_add(&open->group->by_id, key->items, key->count,
						sizeof(*same_id)));
		TAILQ_INIT(&same_id->spans);
	}
	open->same_id = same_id;
	TAILQ_INSERT_TAIL(&same_id->spans, open, in_same_id);
}

/* Only an end tells which fields are the id, and spans that simply nest never need the index. */
static void index_group(struct pairing *pairing, struct group *group)
{
	struct open_span *first = NULL, *open = TAILQ_LAST(&group->nested, open_spans);

	for (; open && !open->same_id; open = TAILQ_PREV(open, open_spans, in_group))
		first = open;
	for (open = first; open; open = TAILQ_NEXT(open, in_group))
		index_span(pairing, open);
}

/* Leaves the group's key in pairing->key. */
static struct group *find_group(struct pairing *pairing, const struct scope *scope, pid_t pid)
{
	uint64_t words[] = {(uintptr_t)scope->pair, (uint64_t)pid << 32 | (uint32_t)scope->tid,
			    scope->call_key};
	struct buffer *key = &pairing->key;

	key->count = 0;
	buffer_add(key, words, sizeof(words));
	if (scope->function)
		buffer_add_text(key, scope->function);
	return bytes_map_get(&pairing->groups, key->items, key->count);
}

static struct group *obtain_group(struct pairing *pairing, const struct scope *scope, pid_t pid)
{
	struct group *group = find_group(pairing, scope, pid);
	const struct buffer *key = &pairing->key;

	if (group)
		return group;

	struct groups *groups =
		or_exit(map_obtain(&pairing->processes, (uint64_t)pid, sizeof(*groups)));

	group = or_exit(bytes_map_add(&pairing->groups, key->items, key->count, sizeof(*group)));
	group->pair = scope->pair;
	TAILQ_INIT(&group->nested);
	TAILQ_INIT(&group->overtaken);
	LIST_INSERT_HEAD(groups, group, in_process);
	return group;
}

/* The innermost of the nested spans, or else an overtaken one, or NULL. */
static struct open_span *any_span(const struct group *group)
{
	return TAILQ_LAST(&group->nested, open_spans) ?: TAILQ_LAST(&group->overtaken, open_spans);
}

/* Returns whether the span's group is still there. */
static bool remove_span(struct pairing *pairing, struct open_span *open)
{
	struct same_id *same_id = open->same_id;
	struct group *group = open->group;

	if (same_id) {
		TAILQ_REMOVE(&same_id->spans, open, in_same_id);
		if (TAILQ_EMPTY(&same_id->spans))
			bytes_map_remove(&group->by_id, same_id);
	}
	TAILQ_REMOVE(open->is_overtaken ? &group->overtaken : &group->nested, open, in_group);
	TAILQ_REMOVE(&pairing->by_age, open, by_age);
	pairing->count--;
	pairing->bytes -= open->size;
	free(open);
	if (any_span(group))
		return true;
	LIST_REMOVE(group, in_process);
	bytes_map_free(&group->by_id);
	bytes_map_remove(&pairing->groups, group);
	return false;
}

void pairing_remove(struct pairing *pairing, struct open_span *open)
{
	remove_span(pairing, open);
}

static bool abandon(struct pairing *pairing, struct open_span *open)
{
	pairing->abandon(pairing->context, open);
	return remove_span(pairing, open);
}

struct open_span *pairing_open(struct pairing *pairing, const struct scope *scope,
			       const struct sdtrace_event *event, const struct record *record)
{
	size_t size = sizeof(struct open_span) + record_size(record);
	struct open_span *open = allocate(1, size);

	while (pairing->count == PAIRING_MAX_SPANS ||
	       (pairing->count && pairing->bytes + size > PAIRING_MAX_BYTES)) {
		pairing->dropped++;
		abandon(pairing, TAILQ_FIRST(&pairing->by_age));
	}
	open->span = span_begun_by(event, record_copy_to(open + 1, record));
	open->pid = event->pid;
	open->tid = event->tid;
	open->size = size;
	open->serial = ++pairing->starts;
	open->group = obtain_group(pairing, scope, event->pid);
	open->group->tid = event->tid;
	TAILQ_INSERT_TAIL(&open->group->nested, open, in_group);
	TAILQ_INSERT_TAIL(&pairing->by_age, open, by_age);
	pairing->count++;
	pairing->bytes += size;
	return open;
}

struct open_span *pairing_latest(struct pairing *pairing, const struct scope *scope, pid_t pid)
{
	const struct group *group = find_group(pairing, scope, pid);

	return group ? any_span(group) : NULL;
}

/* A marker such as function__entry, whose id is the name of what was called. */
static bool is_interpreted_call(const struct open_span *open)
{
	const struct sdtrace_site *site = open->span.site;

	return open->group->pair->id_has_text && site->kind == SDTRACE_KIND_MARKER &&
	       !strcmp(marker_suffix(site->name), "entry");
}

/*
 * Where spans have names and have only ever nested, an overtaken one is most likely a recursive
 * call that an exception has ended. It must not take the end of the outer call of that name.
 */
static void yield_to_outer_span(struct open_span *open)
{
	const struct open_span *outer = TAILQ_PREV(open, open_spans, in_same_id);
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

	while ((open = TAILQ_LAST(&group->nested, open_spans)) && open->serial > ended->serial) {
		if (is_interpreted_call(open)) {
			abandon(pairing, open);
			continue;
		}
		yield_to_outer_span(open);
		TAILQ_REMOVE(&group->nested, open, in_group);
		TAILQ_INSERT_TAIL(&group->overtaken, open, in_group);
		open->is_overtaken = true;
	}
}

struct open_span *pairing_end(struct pairing *pairing, const struct scope *scope,
			      const struct sdtrace_event *event, const struct record *record)
{
	struct group *group = find_group(pairing, scope, event->pid);

	if (!group)
		return NULL;

	struct open_span *latest = any_span(group);
	bool agrees = !span_disagreement(&latest->span, event->user, record);

	if (agrees && !latest->same_id)
		return latest;
	if (!group->pair->id)
		learn_id(group->pair, latest->span.start, record);
	index_group(pairing, group);

	const struct same_id *same_id = find_same_id(pairing, group, record);

	/* A tree or a timeline can have a second probe on the end, which lists less than the id. */
	if (!same_id)
		return agrees ? latest : NULL;

	struct open_span *ended = TAILQ_LAST(&same_id->spans, open_spans);

	group->pair->has_overlapped |= ended->is_overtaken;
	overtake_later_spans(pairing, ended);
	return ended;
}

static void abandon_process(struct pairing *pairing, const struct groups *groups, pid_t tid)
{
	for (struct group *group = LIST_FIRST(groups), *next; group; group = next) {
		bool is_left = !tid || group->tid == tid;

		next = LIST_NEXT(group, in_process);
		while (is_left)
			is_left = abandon(pairing, any_span(group));
	}
}

void pairing_take_event(struct pairing *pairing, const struct sdtrace_event *event)
{
	const struct groups *groups = map_get(&pairing->processes, (uint64_t)event->pid);

	if (event->type == SDTRACE_EVENT_LOST && !event->pid) {
		pairing_clear(pairing);
	} else if (groups && event->type == SDTRACE_EVENT_LOST) {
		abandon_process(pairing, groups, event->tid);
	} else if (groups &&
		   (event->type == SDTRACE_EVENT_EXEC || event->type == SDTRACE_EVENT_EXIT)) {
		abandon_process(pairing, groups, 0);
		free(map_remove(&pairing->processes, (uint64_t)event->pid));
	}
}

void pairing_clear(struct pairing *pairing)
{
	while (pairing->count)
		abandon(pairing, TAILQ_FIRST(&pairing->by_age));
	bytes_map_free(&pairing->groups);
	map_free_values(&pairing->processes);
	vec_free(&pairing->key);
}
