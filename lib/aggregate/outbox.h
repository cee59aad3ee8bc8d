/* The events that tables have made and the host has yet to get. One hit can cause many. */
#pragma once

#include "base/vec.h"
#include "sdtrace.h"

struct letter {
	struct sdtrace_event event;
	struct sdtrace_span span;
	const void *blocks[2]; /* of base/shared.h, which it holds for what it points to; or NULL */
};

/* All zeroes is an empty one. */
struct outbox {
	VEC(struct letter) letters;
	size_t taken;
};

/* A zeroed letter at the end, or NULL if memory ran out. */
struct letter *outbox_add(struct outbox *outbox);

/* Lends the next event. After the last it frees them all, and returns NULL. */
const struct sdtrace_event *outbox_next(struct outbox *outbox);

/* Withdraws the events of a table that is about to be freed. */
void outbox_withdraw(struct outbox *outbox, const struct sdtrace_table *table);

void outbox_free(struct outbox *outbox);
