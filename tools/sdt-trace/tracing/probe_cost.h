/* What a hit adds to its thread's time on this machine, measured by tracing sdt-trace itself. */
#pragma once

#include "sdtrace.h"

/* All zeroes is ready, and there is nothing to free. */
struct probe_costs {
	/*
	 * The caller sets this once more than one thread is traced, in one process or in several.
	 * Jumps then order their reading of the clock, which is dearer.
	 */
	bool several_threads;
	struct probe_cost {
		bool is_known;
		double nanoseconds;
	} jump, ordered_jump, breakpoint, uprobe;
};

/*
 * The nanoseconds of one hit with no fields: the mean of a function's entry and its return.
 * Negative if that cannot be measured. For jumps it is the least to expect: a hit costs more while
 * a ring's pages are new, or while the reader shares its cache lines.
 *
 * The first call for a mechanism takes tens of milliseconds, and over a hundred for uprobes. The
 * rings of another tracer fill meanwhile.
 */
double probe_cost_of(struct probe_costs *costs, enum sdtrace_mechanism mechanism);
