/* --count, --hist and --latency: turning hits into rows. */
#pragma once

#include "sdt-trace/tables/count.h"
#include "sdt-trace/tables/latency.h"
#include "sdt-trace/tables/stack.h"

struct tally {
	const struct options *options;
	struct counts recent; /* since the last report */
	struct counts whole;  /* since the start, if keeps_whole */
	bool keeps_whole;
	struct stacks stacks;
	struct latency latency;
	uint64_t overflow; /* of the reports so far */
	uint64_t measured; /* --hist: hits with a number in that field */
	uint64_t skipped;  /* --hist: hits without one */
};

void tally_init(struct tally *tally, const struct options *options, bool keeps_whole);

/* `record` comes filled in except for its values, and is changed. */
void tally_hit(struct tally *tally, const struct sdtrace_event *event, struct record *record);

/* Empties `recent`. */
void tally_start_interval(struct tally *tally);

/* Tells what the rows leave out. Returns false if --hist never found a number. */
bool tally_report_gaps(const struct tally *tally);

void tally_free(struct tally *tally);
