#include "sdt-trace/tables/tally.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void tally_init(struct tally *tally, const struct options *options, bool keeps_whole)
{
	*tally = (struct tally){
		.options = options,
		.keeps_whole = keeps_whole,
		.stacks.by_name = options->format == FORMAT_FOLDED,
	};
	tally->recent.is_time = tally->whole.is_time = options->mode == MODE_LATENCY;
	latency_init(&tally->latency, options->requests.probes.count);
}

static void measure(struct tally *tally, const struct record *key, amount value, bool is_float)
{
	counts_measure(&tally->recent, key, value, is_float);
	if (tally->keeps_whole)
		counts_measure(&tally->whole, key, value, is_float);
}

/* Returns why a histogram cannot hold the value, or NULL if it can. */
static const char *why_no_number(const struct value *value)
{
	if (value->error)
		return value->error;
	if (value_has_data(value))
		return "it is not a number";
	if (value_has_members(value))
		return value->type == SDTRACE_TYPE_ARRAY
			       ? "it is an array; list one of its elements as a field"
			       : "it is a struct; list one of its members as a field";
	return value->type == SDTRACE_TYPE_FLOAT && !isfinite(value->f64) ? "it is not finite"
									  : NULL;
}

/* The first skip is reported at once, so that nobody waits an hour on a misspelt field. */
static void report_first_skip(const char *field, const struct record *record,
			      const struct value *value)
{
	struct buffer names = {0};

	if (value) {
		report("--hist %s skips a hit of %s: %s", field, record->probe,
		       why_no_number(value));
		return;
	}
	for (size_t i = 0; i < record->value_count; i++) {
		buffer_add_text(&names, i ? ", " : "");
		buffer_add_text(&names, record->values[i].name);
	}
	buffer_add_text(&names, names.count ? "" : "none");
	report("--hist %s: %s has no such field (it has %.*s); list one, as in (%s=arg0)", field,
	       record->probe, (int)names.count, names.items, field);
	vec_free(&names);
}

static void measure_field(struct tally *tally, const struct probe *probe, struct record *record)
{
	const struct value *found = record_find(record, tally->options->hist_field);

	if (!found || why_no_number(found)) {
		if (!tally->skipped++)
			report_first_skip(tally->options->hist_field, record, found);
		return;
	}

	struct value value = *found;
	size_t at = (size_t)(found - record->values);
	bool is_float = value.type == SDTRACE_TYPE_FLOAT;
	amount number = value.type == SDTRACE_TYPE_SIGNED ? (amount)value.i64 : (amount)value.u64;

	memmove(&record->values[at], found + 1, (--record->value_count - at) * sizeof(value));
	if (!probe->lists_fields)
		record->value_count = 0;
	tally->measured++;
	measure(tally, record, is_float ? value.f64 : number, is_float);
}

static void measure_time(struct tally *tally, const struct sdtrace_event *event,
			 const struct record *record)
{
	const struct probe *probe = event->user;
	uint64_t duration;
	struct open_span *open = latency_take_hit(&tally->latency, event, record, &duration);

	if (!open)
		return;
	open->span.start->end_probe = probe->implied ? NULL : record->probe;
	measure(tally, open->span.start, duration, false);
	pairing_remove(&tally->latency.pairing, open);
}

void tally_hit(struct tally *tally, const struct sdtrace_event *event, struct record *record)
{
	const struct probe *probe = event->user;
	enum mode mode = tally->options->mode;

	record->value_count = 0;
	if (probe->lists_fields || mode == MODE_HIST)
		record_read_values(record, event);
	if (record->frame_count)
		stacks_unify(&tally->stacks, record);
	if (mode == MODE_COUNT) {
		counts_add(&tally->recent, record);
		if (tally->keeps_whole)
			counts_add(&tally->whole, record);
	} else if (mode == MODE_HIST) {
		measure_field(tally, probe, record);
	} else {
		measure_time(tally, event, record);
	}
}

void tally_start_interval(struct tally *tally)
{
	tally->overflow += tally->recent.overflow;
	counts_clear(&tally->recent);
}

bool tally_report_gaps(const struct tally *tally)
{
	const struct latency *latency = &tally->latency;
	uint64_t overflow = tally->keeps_whole ? tally->whole.overflow
					       : tally->overflow + tally->recent.overflow;

	if (overflow)
		report("a report keeps at most %d keys or %zu MiB, so %" PRIu64
		       " hit%s counted by probe alone; list fewer fields, or add a filter",
		       COUNT_MAX_KEYS, COUNT_MAX_BYTES >> 20, overflow,
		       overflow == 1 ? " was" : "s were");
	if (latency->pairing.dropped)
		report("at most %d spans or %zu MiB stay open, so the oldest %" PRIu64
		       " were dropped and count as unmatched; if starts never end, filter them out",
		       PAIRING_MAX_SPANS, PAIRING_MAX_BYTES >> 20, latency->pairing.dropped);
	if (latency->disagreement)
		report("an end found no start with the same value of '%s'; if the two need not "
		       "agree, name them differently",
		       latency->disagreement);
	if (tally->skipped)
		report("--hist %s: %" PRIu64 " hit%s had no such number, and %s left out",
		       tally->options->hist_field, tally->skipped, plural(tally->skipped),
		       tally->skipped == 1 ? "was" : "were");
	return tally->measured || !tally->skipped;
}

void tally_free(struct tally *tally)
{
	counts_clear(&tally->recent);
	counts_clear(&tally->whole);
	stacks_free(&tally->stacks);
	latency_free(&tally->latency);
}
