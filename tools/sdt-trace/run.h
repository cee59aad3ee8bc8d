/* The event loop, from the start of tracing to the totals. */
#pragma once

#include "sdt-trace/render/output.h"
#include "sdt-trace/tracing/probes.h"

struct outcome {
	bool failed;	    /* and this has been reported */
	bool command_ended; /* while it was traced, so that the library reaped it */
	int command_status; /* as a shell gives it */
};

/* Prints events until the targets are gone or a limit is met, and leaves the tracer stopped. */
struct outcome run_trace(const struct options *options, struct probes *probes,
			 struct output *output, uint64_t start_time);
