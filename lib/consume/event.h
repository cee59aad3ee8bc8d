/*
 * The event that the host is lent, and decoding a record into it. A record is *plain* if each field
 * is one word that is its value, and none has failed. Another plain record of the same site then
 * changes nothing but the values.
 *
 * Any other record is decoded in two steps. The first gives only the fields that pair calls, since
 * the filter and the others may need what the pairing finds.
 */
#pragma once

#include "backend/session_state.h"
#include "consume/stack.h"
#include "ir/operators.h"
#include "ir/payload.h"

/* What a call's entry has kept for its return. It is a block of base/shared.h. */
struct entry_values {
	size_t count;
	struct ir_value values[];
};

struct lent_event {
	struct sdtrace_event public;
	struct sdtrace_field fields[PLAN_MAX_VALUES];
	const struct session_site *plain_site; /* whose fields these are, if all are plain */
	char *text;			       /* of a sideband event */
	struct stack stack;
	uint64_t held; /* for how long the tracer has kept the thread waiting, since its last hit */
	uint32_t silent_hits[HIT_MECHANISMS]; /* its hits since then that have made no event */

	/* The rest is for a record that is not plain. */
	const struct session_site *site;
	struct host_source host; /* its `symbol` and `context` are the owner's to set */
	struct evaluation evaluation;
	struct bytes data; /* private copies of strings and bytes */
	struct ir_value captures[PLAN_MAX_CAPTURES];
	char errors[PLAN_MAX_VALUES][48];
};

/* Fills in only the values. False if the site or this hit of it is not plain. */
static inline bool event_take_plain(struct lent_event *event, const struct session_site *site,
				    const struct ring_item *item)
{
	const volatile uint64_t *word = item->payload;

	if (item->payload_size != site->plain_size || (unlikely(site->has_faults) && *word++))
		return false;
	for (size_t i = 0, count = site->field_count; i < count; i++)
		event->fields[i].value.u64 = word[i];
	return true;
}

/* Fills in all but the value. */
static inline void event_describe(const struct site_program *program, size_t index,
				  struct sdtrace_field *out)
{
	const struct field *field = &program->fields[index];

	out->name = field_name(program, field);
	out->error = out->label = NULL;
	out->type = field->type;
	out->truncated = false;
	out->size = field->size;
}

/* Decodes any record. This is the slow path of event_decode(). */
int event_decode_any(struct lent_event *event, const struct session_site *site,
		     const uint64_t *payload, size_t size, size_t string_size);

/*
 * The first step, for an event that has its thread. -EPROTO if the record does not fit the site's
 * plan, or -ENOMEM.
 */
static ALWAYS_INLINE int event_decode(struct lent_event *event, const struct session_site *site,
				      const struct ring_item *item, size_t string_size)
{
	if (!event_take_plain(event, site, item))
		return event_decode_any(event, site, item->payload, item->payload_size,
					string_size);
	if (event->plain_site != site)
		for (size_t i = 0; i < site->field_count; i++)
			event_describe(site->plan.program, i, &event->fields[i]);
	event->plain_site = site;
	return 0;
}

/* After the first step at a call's entry, gives what its return needs. NULL if memory ran out. */
struct entry_values *event_keep_entry_values(struct lent_event *event);

/*
 * The second step, which only a record that is not plain has. It judges the filter, and fills in
 * the fields if that says yes. `entry` may be NULL. Calls that end in one return each take this
 * step.
 */
enum verdict event_complete(struct lent_event *event, const struct entry_values *entry);

void event_free(struct lent_event *event);
