/* The figures of a row, as the formats need them. */
#pragma once

#include "sdt-trace/render/printer.h"

static inline __int128 amount_exact(struct sdtrace_amount amount)
{
	return (__int128)amount.high * ((__int128)1 << 64) + amount.low;
}

/* This type holds every 64-bit integer and every double exactly. */
static inline long double amount_of(const struct sdtrace_row *row, struct sdtrace_amount amount)
{
	return row->has_floats ? amount.value : (long double)amount_exact(amount);
}

/* For the figures that are times or counts. */
static inline uint64_t figure_of(const struct sdtrace_row *row, enum sdtrace_figure figure)
{
	struct sdtrace_amount amount = sdtrace_row_figure(row, figure);

	return amount.high ? UINT64_MAX : amount.low;
}

/*
 * The nanoseconds of a call's SUM or SELF that are the probes' own, and at most all of them.
 * Negative if the cost of a hit cannot be measured.
 */
double figure_cost(struct printer *printer, const struct sdtrace_row *row,
		   enum sdtrace_figure figure);
