#include "nest.h"

#include <stdlib.h>

#include "format.h"

/* Where stacks do not move, a call's key is its place on one. No stack is taken to be larger. */
#define STACK_REACH ((uint64_t)8 << 20)

static const struct {
	const char *start, *end;
} suffixes[] = {{"entry", "return"}, {"start", "done"}, {"begin", "end"}, {"start", "end"}};

enum role {
	ROLE_UNKNOWN,
	ROLE_POINT,
	ROLE_START,
	ROLE_END,
};

size_t marker_stem(const char *name)
{
	size_t length = strlen(name);

	while (length && !strchr(":_-", name[length - 1]))
		length--;
	while (length && strchr(":_-", name[length - 1]))
		length--;
	return length;
}

static const char *suffix_of(const char *name)
{
	name += marker_stem(name);
	return name + strspn(name, ":_-");
}

static bool are_partners(const char *start, const char *end)
{
	size_t stem = marker_stem(start);

	if (strncmp(start, end, stem) != 0 || marker_stem(end) != stem)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (!strcmp(suffix_of(start), suffixes[i].start) &&
		    !strcmp(suffix_of(end), suffixes[i].end))
			return true;
	return false;
}

/* The highest address of an auxiliary site in this site's function. */
static uint64_t *last_auxiliary(struct printer *printer, const struct sdtrace_site *site)
{
	struct buffer *key = &printer->scratch;

	key->size = 0;
	buffer_add(key, site->file, strlen(site->file) + 1);
	buffer_add_text(key, site->function);
	return table_obtain(&printer->nest.jumps, key->data, key->size, sizeof(uint64_t));
}

static void learn_site(struct printer *printer, const struct sdtrace_site *site)
{
	if (site->kind == SDTRACE_KIND_MARKER) {
		table_obtain(&printer->nest.markers, site->name, strlen(site->name), 1);
	} else if (site->auxiliary && site->function) {
		uint64_t *last = last_auxiliary(printer, site);

		if (site->link_address > *last)
			*last = site->link_address;
	}
}

static void learn_new_sites(struct printer *printer)
{
	const struct probes *probes = printer->probes;
	struct nest *nest = &printer->nest;
	const struct sdtrace_site *site;

	if (!nest->sites_seen)
		nest->sites_seen = allocate(probes->count, sizeof(*nest->sites_seen));
	for (size_t i = 0; i < probes->count && !probes->items[i].raise_only; i++)
		for (; (site = sdtrace_probe_site(probes->items[i].handle, nest->sites_seen[i]));
		     nest->sites_seen[i]++)
			learn_site(printer, site);
}

/* A probe on returns has an auxiliary site at the entry, and one at each tail call. */
static bool may_tail_call(struct printer *printer, const struct sdtrace_site *entry)
{
	learn_new_sites(printer);
	return !entry->function || *last_auxiliary(printer, entry) > entry->link_address;
}

/* Whether `name` ends in `own`, and the same with `other` in its place is traced too. */
static bool has_partner(struct printer *printer, const char *name, const char *own,
			const char *other)
{
	struct buffer *key = &printer->scratch;

	if (strcmp(suffix_of(name), own) != 0)
		return false;
	key->size = 0;
	buffer_add(key, name, strlen(name) - strlen(own));
	buffer_add_text(key, other);
	return table_get(&printer->nest.markers, key->data, key->size);
}

static enum role find_role(struct printer *printer, const char *name)
{
	learn_new_sites(printer);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (has_partner(printer, name, suffixes[i].start, suffixes[i].end))
			return ROLE_START;
		if (has_partner(printer, name, suffixes[i].end, suffixes[i].start))
			return ROLE_END;
	}
	return ROLE_POINT;
}

static enum role role_of(struct printer *printer, const struct sdtrace_site *site)
{
	if (site->kind == SDTRACE_KIND_ENTRY)
		return ROLE_START;
	if (site->kind != SDTRACE_KIND_MARKER)
		return site->kind == SDTRACE_KIND_RETURN ? ROLE_END : ROLE_POINT;

	uintptr_t key = (uintptr_t)site;
	enum role *role = table_obtain(&printer->nest.roles, &key, sizeof(key), sizeof(*role));

	if (*role == ROLE_UNKNOWN)
		*role = find_role(printer, site->name);
	return *role;
}

static void close_unseen(void *context, struct lane *lane)
{
	struct printer *printer = context;

	printer->nest.picture->close(printer, lane, NULL, NULL);
}

/*
 * How many spans can still be running when a function is entered. An exception or a longjmp has
 * ended the calls further down the stack, and one in the same frame unless it made a tail call.
 */
static size_t surviving_depth(struct printer *printer, const struct lane *lane,
			      const struct sdtrace_event *event)
{
	size_t surviving = lane->depth;

	for (size_t depth = lane->depth; depth; depth--) {
		const struct span *span = &lane->spans[depth - 1];

		if (span->site->kind != SDTRACE_KIND_ENTRY)
			continue;
		if (event->call_key - span->call_key >= STACK_REACH)
			break;
		if (span->call_key != event->call_key || surviving < lane->depth ||
		    (span->site == event->site && span->probe == event->user) ||
		    !may_tail_call(printer, span->site))
			surviving = depth - 1;
	}
	return surviving;
}

static bool is_ended_by(const struct span *span, const struct sdtrace_event *event,
			const struct record *record)
{
	if (event->site->kind == SDTRACE_KIND_RETURN)
		return span_is_call_of(span, event);
	return span->site->kind == SDTRACE_KIND_MARKER &&
	       are_partners(span->site->name, event->site->name) &&
	       !span_disagreement(span, event->user, record);
}

static bool close_span(struct printer *printer, struct lane *lane,
		       const struct sdtrace_event *event, const struct record *record)
{
	size_t depth = lane->depth;

	while (depth && !is_ended_by(&lane->spans[depth - 1], event, record))
		depth--;
	if (!depth)
		return event->call_key && event->call_key == lane->ended_key;

	/* Tail calls end in one return, which their probes report in any order. */
	size_t chain = depth;

	while (event->call_key && chain < lane->depth &&
	       lane->spans[chain].call_key == event->call_key)
		chain++;
	if (chain > depth)
		lane->ended_key = event->call_key;
	spans_unwind(&printer->nest.spans, lane, chain);
	while (lane->depth >= depth) {
		printer->nest.picture->close(printer, lane, event, record);
		lane_pop(lane);
	}
	return true;
}

void nest_hit(struct printer *printer, const struct picture *picture,
	      const struct sdtrace_event *event, const struct record *record)
{
	const struct probe *probe = event->user;
	struct nest *nest = &printer->nest;
	struct lane *lane = spans_lane(&nest->spans, event, &event->tid, sizeof(event->tid));
	enum role role = role_of(printer, event->site);

	nest->picture = picture;
	nest->spans.abandon = close_unseen;
	nest->spans.context = printer;
	if (role == ROLE_START) {
		if (event->site->kind == SDTRACE_KIND_ENTRY)
			spans_unwind(&nest->spans, lane, surviving_depth(printer, lane, event));
		lane->ended_key = 0;
		spans_push(&nest->spans, lane, event, record);
		picture->open(printer, lane);
	} else if (role == ROLE_POINT || !close_span(printer, lane, event, record)) {
		if (!probe->implied)
			picture->point(printer, lane, event, record);
	}
}

void nest_finish(struct nest *nest)
{
	spans_clear(&nest->spans);
	table_free(&nest->roles);
	table_free(&nest->markers);
	table_free(&nest->jumps);
	free(nest->sites_seen);
}
