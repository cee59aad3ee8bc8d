/*
 * Which start does an end belong to? The fields that both hits list under one name are a span's id,
 * and an end belongs to the latest open start with its id. So spans may overlap, as the requests of
 * an event loop do, and those of one id nest.
 *
 * An end *overtakes* the spans that began after its own start and are still open. They stay open,
 * unless they are an interpreter's calls: those always nest, so they have missed their ends.
 */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "sdt-trace/support/buffer.h"
#include "sdt-trace/tables/span.h"

/* Past either limit, the oldest open span is dropped. */
#define PAIRING_MAX_SPANS 250000
#define PAIRING_MAX_BYTES ((size_t)128 << 20)

/* What is known of one kind of start and its end. All zeroes is ready for use. */
struct pair {
	struct record *id;   /* its values name the fields of the id; NULL until that is needed */
	bool id_has_text;    /* the id may be a function's name, which recursion repeats */
	bool has_overlapped; /* a span has ended after it was overtaken */
};

/* Where a hit looks for its partner: in one process, and there in one thread or one frame. */
struct scope {
	struct pair *pair;
	pid_t tid;	      /* or 0 */
	uint64_t call_key;    /* or 0 */
	const char *function; /* or NULL */
};

struct open_span {
	struct span span;
	pid_t pid, tid;
	uint64_t serial; /* counts the starts, from 1 */
	bool is_nested;	 /* for the caller: the span has a place in its thread's lane */

	bool is_overtaken;
	size_t size;
	struct group *group;
	struct same_id *same_id; /* NULL until it is indexed */
	TAILQ_ENTRY(open_span) by_age, in_group, in_same_id;
};

TAILQ_HEAD(open_spans, open_span);

/* Told of each span that goes without its end, just before it is freed. */
typedef void abandon_handler(void *context, const struct open_span *open);

struct pairing {
	struct bytes_map groups; /* by process and scope */
	struct map processes;	 /* each one's list of groups */
	struct open_spans by_age;
	struct buffer key;
	size_t count, bytes; /* of the open spans */
	uint64_t starts;
	uint64_t dropped; /* spans that were abandoned to keep within the limits */
	abandon_handler *abandon;
	void *context;
};

void pairing_init(struct pairing *pairing, abandon_handler *abandon, void *context);

struct open_span *pairing_open(struct pairing *pairing, const struct scope *scope,
			       const struct sdtrace_event *event, const struct record *record);

/* One of the scope's open spans, which is the latest if none was overtaken; or NULL. */
struct open_span *pairing_latest(struct pairing *pairing, const struct scope *scope, pid_t pid);

/* The span that this hit ends, or NULL. The caller then removes it. */
struct open_span *pairing_end(struct pairing *pairing, const struct scope *scope,
			      const struct sdtrace_event *event, const struct record *record);

/* Frees a span, without telling the handler. */
void pairing_remove(struct pairing *pairing, struct open_span *open);

/* Abandons what a loss, an exec or an exit leaves without a certain end. */
void pairing_take_event(struct pairing *pairing, const struct sdtrace_event *event);

/* Abandons all spans, and frees what the pairing holds. */
void pairing_clear(struct pairing *pairing);

/* The first field of the id in which this end differs from the span's start, or NULL. */
const struct value *span_disagreement(const struct span *span, const struct probe *end_probe,
				      const struct record *end);
