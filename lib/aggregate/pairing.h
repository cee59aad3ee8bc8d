/*
 * Which start does an end belong to? The fields that both hits list under one name are a span's id,
 * and an end belongs to the latest open start with its id. So spans may overlap, as the requests of
 * an event loop do, and those of one id nest.
 *
 * An end *overtakes* the spans that began after its own start and are still open. They stay open,
 * unless they are an interpreter's calls: those always nest, so they have missed their ends.
 */
#pragma once

#include "aggregate/span.h"

/* What is known of one kind of start and its end. All zeroes is ready for use. */
struct pair {
	struct hit *id;	     /* its fields name those of the id; NULL until that is needed */
	bool id_has_text;    /* the id may be a function's name, which recursion repeats */
	bool has_overlapped; /* a span has ended after it was overtaken */
};

/*
 * Where a hit looks for its partner: in one process, and there in one thread, in one function's
 * frame, or among the spans with one value of a field. What does not apply is zero.
 */
struct scope {
	struct pair *pair;
	pid_t pid, tid;
	uint64_t call_key, function;
	const struct sdtrace_field *match;
};

/* Told of a span that has to go without its end. It removes the span. */
typedef void abandon_handler(void *context, struct open_span *span, enum cause cause);

struct pairing {
	struct bytes_map groups; /* by scope */
	struct map processes;	 /* each one's list of groups */
	struct span_list by_age;
	struct key key;	     /* its `out_of_memory` stands for the whole pairing's */
	size_t count, bytes; /* of the open spans */
	abandon_handler *abandon;
	void *context;
};

void pairing_init(struct pairing *pairing, abandon_handler *abandon, void *context);

/* Drops the oldest spans until one of this size keeps within the limits. */
void pairing_make_room(struct pairing *pairing, size_t size);

/* False if memory ran out. */
MUST_CHECK bool pairing_add(struct pairing *pairing, const struct scope *scope,
			    struct open_span *span);

/* One of the scope's open spans, which is the latest if none was overtaken; or NULL. */
struct open_span *pairing_latest(struct pairing *pairing, const struct scope *scope);

/* The span that this hit ends by its id, or NULL. The caller then removes it. */
struct open_span *pairing_end(struct pairing *pairing, const struct scope *scope,
			      const struct hit *end);

/* Takes a span out, if it is in. */
void pairing_remove(struct pairing *pairing, struct open_span *span);

/* A call goes on in another thread. */
void pairing_move(struct open_span *span, pid_t tid);

/* Abandons the spans that a thread may have ended. An id of 0 stands for all. */
void pairing_abandon(struct pairing *pairing, pid_t pid, pid_t tid, enum cause cause);

/* The pairing must be empty. */
void pairing_free(struct pairing *pairing);

/* The first field of the id in which an end differs from a start, or NULL. */
const struct sdtrace_field *pairing_disagreement(const struct hit *start, const struct hit *end);
