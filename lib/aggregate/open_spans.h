/* A table's open spans, and the three ways to find one: by its end, its lane or its call's id. */
#pragma once

#include "aggregate/lanes.h"
#include "aggregate/tally.h"
#include "base/shared.h"

struct open_spans {
	struct tally *tally;
	struct pairing pairing;
	struct lanes lanes;
	struct map by_call;
};

/* No later event will find the span, though it stays in its lane. */
static inline void open_spans_unlist(struct open_spans *open, struct open_span *span)
{
	pairing_remove(&open->pairing, span);
	if (span->call_id)
		map_remove(&open->by_call, span->call_id);
	span->call_id = 0;
}

static inline void open_spans_forget(struct open_spans *open, struct open_span *span)
{
	open_spans_unlist(open, span);
	lane_remove(span);
	shared_drop(span);
}
