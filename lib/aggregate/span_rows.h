/* What the end of a span does to the rows of LATENCY, CALLS and OUTSTANDING. */
#pragma once

#include "aggregate/open_spans.h"

/* Takes any span but an enclosure, just before it is forgotten. */
void span_rows_take(struct tally *tally, struct open_span *span, const struct ending *end);

/* Counts a span of OUTSTANDING among `rows`, as one that is still open at that time. */
void span_rows_add_open(struct tally *tally, struct rows *rows, const struct open_span *span,
			uint64_t time);
