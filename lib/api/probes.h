/* Adding a probe, in two steps, between which its caller settles what it wants. */
#pragma once

#include "api/tracer.h"

/* Checks the text, and gives the tracer a probe that is not armed. */
int probe_prepare(struct sdtrace *tracer, const char *text, bool raise_only,
		  struct sdtrace_probe **out);

/* Arms it, if the tracer runs. After -ETIMEDOUT it stands, and is armed once the target stops. */
int probe_arm(struct sdtrace *tracer, struct sdtrace_probe *probe);

static inline bool probe_stands(int result)
{
	return result == 0 || result == -ETIMEDOUT;
}

/* Ends a call that has added probes, and returns its result. */
int probes_settle(struct sdtrace *tracer, int result);
