/* LTTng-UST includes this several times, to make the tracepoint's probe. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER test
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "bench/peers/lttng_tracepoint.h"

#if !defined(LTTNG_TRACEPOINT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_TRACEPOINT_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(test, bench, LTTNG_UST_TP_ARGS(long, first, long, second),
			   LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, first, first)
						       lttng_ust_field_integer(long, second,
									       second)))

#endif

#include <lttng/tracepoint-event.h>
