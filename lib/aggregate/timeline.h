/*
 * Drawing spans as events that nest, for trees and timelines. Whatever opens is also closed.
 *
 * A span is the top of its lane both when it opens and when it closes. So a return that comes
 * before its callee's waits, and a marker's span that outlasts the one around it is *detached* from
 * the lane and closes by itself.
 *
 * With `slower`, a span opens only once it is known to be slow. That is at its end, or when
 * something inside it is shown. Hits inside it wait until then, and go with it if it was short.
 *
 * All these functions are for visible spans.
 */
#pragma once

#include "aggregate/open_spans.h"

/* Call this before a span comes into the lane, and the next once it has. */
void timeline_make_room(struct open_spans *open, struct lane *lane);
void timeline_open(struct open_spans *open, struct open_span *span, uint64_t time);

/* Closes and forgets the span, now or after its callees. `lane` is the end's, or NULL. */
void timeline_end(struct open_spans *open, struct open_span *span, const struct ending *end,
		  const struct lane *lane);

/* Closes a call, and takes it off its lane until it is resumed. */
void timeline_suspend(struct open_spans *open, struct open_span *span, uint64_t time);

/* A hit that opens and closes nothing. `lane` may be NULL. */
void timeline_point(struct open_spans *open, struct lane *lane, const struct hit *hit,
		    const struct sdtrace_event *event);
