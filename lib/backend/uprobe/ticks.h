/* The kernel gives times in nanoseconds, but beside the monitor the session state takes them in
 * ticks. */
#pragma once

#include "backend/uprobe/kernel.h"

/* Call it before each batch of conversions. */
static inline void ticks_refresh(struct kernel *kernel)
{
	if (kernel->session->settings.use_counter)
		kernel->scale = kernel->session->read_scale(kernel->session);
}

static inline uint64_t ticks_at(struct kernel *kernel, uint64_t ns)
{
	const struct tick_scale *scale = &kernel->scale;

	if (!kernel->session->settings.use_counter)
		return ns;

	__int128 ahead = (__int128)(int64_t)(ns - scale->ns) * scale->ticks_per_ns;
	uint64_t ticks = scale->ticks + (uint64_t)(ahead / (INT64_C(1) << 32));

	/* Two scales differ a little, which must not put a hit before the mapping of its code. */
	if (ns < kernel->latest_ns)
		return MIN(ticks, kernel->latest_ticks);
	kernel->latest_ns = ns;
	return kernel->latest_ticks = MAX(ticks, kernel->latest_ticks);
}
