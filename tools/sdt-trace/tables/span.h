/* A span is a call, or a marker that starts something and the marker that ends it. */
#pragma once

#include "sdt-trace/tables/record.h"
#include "sdt-trace/tracing/probes.h"

enum ending_kind {
	ENDING_UNSEEN,
	ENDING_SEEN,
	ENDING_TAIL_CALL, /* by a tail call that cannot be followed */
	ENDING_SUSPENDED, /* it may go on later */
};

struct ending {
	enum ending_kind kind;
	uint64_t time;
	uint64_t duration; /* this and the record are set if the end was seen */
	const struct record *record;
};

struct span {
	struct record *start; /* owned */
	const struct probe *probe;
	const struct sdtrace_site *site;
	uint64_t time;
	uint64_t call_id;
	uint64_t resumed_at;	 /* or 0 */
	struct ending end;	 /* of a call whose return has come before its callee's */
	struct record *end_copy; /* owned */
	bool has_overtaken;	 /* as it closes: spans that began after it are still open */
	struct open_span *open;	 /* in a lane, a marker's span as its pairing knows it; else NULL */
};

static inline struct span span_begun_by(const struct sdtrace_event *event, struct record *start)
{
	return (struct span){.start = start,
			     .probe = event->user,
			     .site = event->site,
			     .time = event->time,
			     .call_id = event->call_id};
}

static inline uint64_t span_shown_at(const struct span *span)
{
	return span->resumed_at ? span->resumed_at : span->time;
}

/* "malloc" for a site named "uprobe:malloc" or "uretprobe:malloc". */
const char *function_of(const struct sdtrace_site *site);

/* The length of what a span's two markers have in common: "python:gc" of "python:gc__start". */
size_t marker_stem(const char *name);

/* The last word of a marker's name: "start" of "python:gc__start". */
const char *marker_suffix(const char *name);
