/*
 * The event that the host is lent, and decoding a record into it. A record is *plain* if each field
 * is one word that is its value, and none has faulted. Another plain record of the same site then
 * changes nothing but the values.
 */
#pragma once

#include "backend/session_state.h"
#include "consume/stack.h"

struct lent_event {
	struct sdtrace_event public;
	struct sdtrace_field fields[PLAN_MAX_FIELDS];
	char errors[PLAN_MAX_FIELDS][48];
	const struct session_site *plain_site; /* whose fields these are, if all are plain */
	struct bytes data;		       /* private copies of strings and bytes */
	char *text;			       /* of a sideband event */
	struct stack stack;
};

/* Fills in only the values. False if the site or this hit of it is not plain. */
static inline bool event_take_plain(struct lent_event *event, const struct session_site *site,
				    const struct ring_item *item)
{
	const volatile uint64_t *word = item->payload;

	if (item->payload_size != site->plain_size || (unlikely(site->has_faults) && *word++))
		return false;
	for (size_t i = 0, count = site->plan.field_count; i < count; i++)
		event->fields[i].value.u64 = word[i];
	return true;
}

/* Fills in all but the value. */
static inline void event_describe(const struct field *field, struct sdtrace_field *out)
{
	out->name = field->name;
	out->error = field->unavailable;
	out->type = field->type;
	out->truncated = false;
	out->size = field->size;
}

/* Decodes any record. This is the slow path of event_decode(). */
int event_decode_any(struct lent_event *event, const struct session_site *site,
		     const uint64_t *payload, size_t size, size_t string_size);

/* Fills in the fields. -EPROTO if the record does not fit the site's plan, or -ENOMEM. */
static ALWAYS_INLINE int event_decode(struct lent_event *event, const struct session_site *site,
				      const struct ring_item *item, size_t string_size)
{
	const struct plan *plan = &site->plan;

	if (!event_take_plain(event, site, item))
		return event_decode_any(event, site, item->payload, item->payload_size,
					string_size);
	if (event->plain_site != site)
		for (size_t i = 0; i < plan->field_count; i++)
			event_describe(&plan->fields[i], &event->fields[i]);
	event->plain_site = site;
	return 0;
}

void event_free(struct lent_event *event);
