/* What all kinds of table share: the options, the rows, the totals, and the steps from hit to row.
 */
#pragma once

#include "aggregate/doubts.h"
#include "aggregate/feed.h"
#include "aggregate/outbox.h"
#include "aggregate/rows.h"
#include "aggregate/stack_keys.h"
#include "consume/merge.h"

#define TALLY_MAX_KEYS 32
#define TALLY_TAIL_CALL_NOTE                                                                      \
	"some calls left by a tail call that could not be followed, as in Go or under generated " \
	"code, and have no result or duration"

struct tally {
	struct sdtrace_table *table;
	struct sdtrace_table_options options; /* its strings live as long as the tracer */
	const char *keys[TALLY_MAX_KEYS + 1];
	struct merge *merge;
	struct outbox *outbox;
	struct rows rows;
	struct sdtrace_totals totals;
	struct doubts doubts;
	struct stack_keys stack_keys;
	struct map names; /* by site */
	struct map noted; /* a set: the sites that have had a note */
	struct sdtrace_field key_fields[PLAN_MAX_VALUES];
	bool has_told_skip;
	bool out_of_memory; /* the table is wrong from then on */
};

static inline bool tally_has_flag(const struct tally *tally, enum sdtrace_table_flag flag)
{
	return tally->options.flags & flag;
}

/* Whether a span's stack is taken at its end, once it has turned out slow. */
static inline bool tally_has_stacks_of_ends(const struct tally *tally)
{
	return tally->options.slower && (tally->options.kind == SDTRACE_TABLE_LATENCY ||
					 tally->options.kind == SDTRACE_TABLE_CALLS);
}

static inline bool tally_has_had_enough(const struct tally *tally)
{
	uint64_t count = tally_has_flag(tally, SDTRACE_TABLE_EVENTS) ? tally->totals.kept
								     : tally->totals.hits;

	return tally->options.max_hits && count >= tally->options.max_hits;
}

/* Returns `ok`, and remembers if it is false. */
static inline bool tally_check(struct tally *tally, bool ok)
{
	tally->out_of_memory |= !ok;
	return ok;
}

/* The merge's event as a hit of that feed, with no stack. It is lent with the event. */
struct hit tally_view(struct tally *tally, const struct feed *feed);

/* Unwinds the stack of that event, if it has one, and leaves out the first `skipped` frames. */
void tally_add_stack(struct tally *tally, struct hit *hit, size_t skipped);

/* Whether `sample` lets this one of a feed's hits or spans in. */
bool tally_samples(const struct tally *tally, struct feed *feed);

/* Whether a key of this name needs no field. */
static inline bool tally_makes_key(const char *name)
{
	return !strcmp(name, "$pid") || !strcmp(name, "$tid");
}

/* The key of a hit, or of a span, whose end may be NULL. It is lent until the next call. */
struct hit tally_key(struct tally *tally, const struct hit *start, const struct hit *end);

/* That key's row among `rows`. NULL if memory ran out. */
struct row *tally_row(struct tally *tally, struct rows *rows, const struct hit *start,
		      const struct hit *end);

/* A field that has a value. If the hit has none of that name, it is skipped, and this is NULL. */
const struct sdtrace_field *tally_field(struct tally *tally, const struct hit *hit,
					const char *name);

/* Likewise for a finite number. */
const struct sdtrace_field *tally_number(struct tally *tally, const struct hit *hit,
					 const char *name);

/* Returns why a field is not a finite number, or NULL if it is. */
const char *field_why_no_number(const struct sdtrace_field *field);
amount field_amount(const struct sdtrace_field *field);

/* A new event about a hit. NULL if memory ran out. */
struct letter *tally_post(struct tally *tally, enum sdtrace_event_type type, const struct hit *hit,
			  uint64_t time);

/* A new event about a span, which it holds. It is at the span's thread, and has no duration. */
struct letter *tally_post_span(struct tally *tally, const struct open_span *span,
			       enum sdtrace_span_step step, uint64_t time);

/* Gives such an event the end that was seen. */
void tally_add_end(struct tally *tally, struct letter *letter, const struct ending *end);

/* Tells the host once for each site. `text` is a literal. */
void tally_note(struct tally *tally, const struct hit *hit, const char *text);

void tally_free(struct tally *tally);
