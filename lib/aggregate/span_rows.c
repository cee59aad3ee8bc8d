#include "aggregate/span_rows.h"

#include "base/marker_names.h"

void span_rows_add_open(struct tally *tally, struct rows *rows, const struct open_span *span,
			uint64_t time)
{
	const struct sdtrace_field *value = hit_find(span->start, tally->options.value);
	uint64_t age = time - MIN(time, span->time);
	struct backlog one = {0};

	if (!span->is_kept || age < tally->options.slower)
		return;
	if (value && field_why_no_number(value))
		value = NULL;
	backlog_add(&one, age, span->time <= doubts_until(&tally->doubts, span->start->pid),
		    value ? field_amount(value) : 0, value && value->type == SDTRACE_TYPE_FLOAT);

	struct row *row = tally_row(tally, rows, span->start, NULL);

	if (row)
		row_add_backlog(row, &one);
}

/* Returns the span's row, or NULL if it gets none. */
static struct row *keep(struct tally *tally, const struct open_span *span, const struct ending *end)
{
	if (tally_has_flag(tally, SDTRACE_TABLE_EVENTS) && tally_has_had_enough(tally))
		return NULL;

	struct letter *letter = tally_has_flag(tally, SDTRACE_TABLE_EVENTS)
					? tally_post_span(tally, span, ending_step(end), end->time)
					: NULL;

	if (letter) {
		if (end->hit)
			tally_add_end(tally, letter, end);
		letter->span.duration = end->duration;
		letter->span.has_duration = true;
	}
	if (tally_has_flag(tally, SDTRACE_TABLE_NO_ROWS)) {
		tally->totals.kept += letter != NULL;
		return NULL;
	}
	tally->totals.kept++;

	struct row *row = tally_row(tally, &tally->rows, span->start, end->hit);

	if (!row || !tally_check(tally, rows_measure(&tally->rows, row, end->duration, false)))
		return NULL;
	tally->totals.overflow += row->public.is_overflow;
	return row;
}

/* A call that never returns is a call all the same, and its time is known up to the last hit. */
static bool counts_as_call(const struct open_span *span, enum cause cause)
{
	const struct feed *end = span->feed->partner;

	if (cause == CAUSE_END || cause == CAUSE_TAIL_CALL)
		return true;
	/* A marker's start may just lack an end, as that of a query that fails does. */
	if (!span->is_call && strcmp(marker_suffix(span->start->public.name), "entry") != 0)
		return false;
	/* A filter on the ends hides those that it rejects. */
	return cause != CAUSE_LOSS && cause != CAUSE_LIMIT && !(end && end->has_filter) &&
	       (span->lane || span->is_suspended);
}

static void take_call(struct tally *tally, struct open_span *span, const struct ending *given)
{
	struct ending end = *given;

	/* A span that any thread may end is in no lane, and so has nothing inside it. */
	if (span->lane || span->is_suspended)
		end.duration = lane_time_of(span);
	else
		span->timed.total.time = span->timed.self.time = end.duration;
	if (end.duration < tally->options.slower)
		return;
	lane_claim(span);

	struct row *row = keep(tally, span, &end);

	if (!row)
		return;
	effort_add(&row->profile->total, &span->timed.total);
	effort_add(&row->profile->self, &span->timed.self);
	row->profile->unfinished += end.cause != CAUSE_END;
}

/* A request that times out and then throws, or that still hangs, is the slowest of all. */
static void take_unfinished(struct tally *tally, const struct open_span *span,
			    const struct ending *given)
{
	struct ending end = *given;

	if (!end.hit)
		end.duration = (end.cause == CAUSE_UNWOUND ? span->lane->last_time : end.time) -
			       span->time;
	if (span->is_kept && end.duration >= tally->options.slower)
		keep(tally, span, &end);
}

void span_rows_take(struct tally *tally, struct open_span *span, const struct ending *end)
{
	enum sdtrace_table_kind kind = tally->options.kind;

	if (kind == SDTRACE_TABLE_CALLS && counts_as_call(span, end->cause)) {
		if (span->is_kept)
			take_call(tally, span, end);
	} else if (kind == SDTRACE_TABLE_OUTSTANDING && end->cause == CAUSE_EXIT) {
		span_rows_add_open(tally, &tally->rows, span, end->time);
	} else if (kind == SDTRACE_TABLE_LATENCY && tally->options.slower &&
		   end->cause != CAUSE_END && span->is_call && span->lane &&
		   counts_as_call(span, end->cause)) {
		take_unfinished(tally, span, end);
	} else if (end->cause != CAUSE_END) {
		tally->totals.unmatched++;
	} else if (kind == SDTRACE_TABLE_LATENCY && span->is_kept &&
		   end->duration >= tally->options.slower) {
		keep(tally, span, end);
	}
}
