/*
 * usage: lttng_target COUNT
 *
 * The loop of target.c, with an LTTng-UST tracepoint in place of the marker.
 */
#define _LGPL_SOURCE /* inlines the read side of RCU */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_tracepoint.h"

#include "../bench.h"
#include "../timing.h"

static NOINLINE long tracepoint_loop(long first, long end)
{
	long fired = 0;

	for (long i = first; i < end; i++) {
		if (lttng_ust_tracepoint_enabled(test, bench)) {
			lttng_ust_do_tracepoint(test, bench, i, second_argument(i));
			fired++;
		}
	}
	return fired;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	return run_timed(tracepoint_loop, argv[1], 1);
}
