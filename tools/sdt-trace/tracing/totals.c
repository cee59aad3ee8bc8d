#include "sdt-trace/tracing/totals.h"

#include <inttypes.h>

static void tell_limits(const struct options *options, const struct sdtrace_totals *totals,
			uint64_t overflow)
{
	overflow = MAX(overflow, totals->overflow);
	if (overflow)
		report("a report keeps at most %zu keys or %zu MiB, so %" PRIu64
		       " hit%s counted by probe alone; list fewer fields, or add a filter",
		       SDTRACE_ROWS_MAX, SDTRACE_ROW_BYTES_MAX >> 20, overflow,
		       overflow == 1 ? " was" : "s were");
	if (totals->dropped && options->mode == MODE_LEAKS)
		report("at most %zu blocks are followed at once, so %" PRIu64
		       " later ones were dropped; use --sample or --under",
		       SDTRACE_BLOCKS_MAX, totals->dropped);
	else if (totals->dropped && !options_draw_spans(options))
		report("at most %zu spans or %zu MiB stay open, so the oldest %" PRIu64
		       " were dropped and count as unmatched; if starts never end, filter them out",
		       SDTRACE_SPANS_MAX, SDTRACE_SPAN_BYTES_MAX >> 20, totals->dropped);
}

static bool tell_skips(const struct options *options, const struct sdtrace_totals *totals)
{
	if (!totals->skipped)
		return true;
	if (options->hist_field)
		report("--hist %s: %" PRIu64 " hit%s had no such number, and %s left out",
		       options->hist_field, totals->skipped, plural(totals->skipped),
		       totals->skipped == 1 ? "was" : "were");
	else
		report("%" PRIu64 " hit%s had no usable value", totals->skipped,
		       plural(totals->skipped));
	return options->hist_field ? totals->kept > 0 : totals->skipped < totals->hits;
}

bool totals_tell_gaps(const struct options *options, const struct summary *summary,
		      uint64_t overflow)
{
	const struct sdtrace_totals *totals = summary->totals;

	if (summary->filter_errors)
		report("%" PRIu64 " filter error%s: a hit is rejected if its filter meets a value "
		       "that is unavailable or cut short; list the value as a field to see why",
		       summary->filter_errors, plural(summary->filter_errors));
	if (!totals)
		return true;
	tell_limits(options, totals, overflow);
	if (totals->disagreement && !options_draw_spans(options))
		report("an end found no start with the same value of '%s'; if the two need not "
		       "agree, name them differently",
		       totals->disagreement);
	if (options->under && !totals->entered)
		report("--under %s: no call of it began while it was traced%s", options->under,
		       options->command ? "" : "; one that was already running does not count");
	return tell_skips(options, totals);
}

void totals_tell(const struct options *options, const struct summary *summary)
{
	AUTO_VEC struct buffer line = {0};

	buffer_print(&line, "%" PRIu64 " hit%s, %" PRIu64 " lost%s", summary->hits,
		     plural(summary->hits), summary->lost,
		     summary->lost_exact || !summary->lost ? "" : " (not exact)");
	if (options_have_spans(options) && !options_draw_spans(options))
		buffer_print(&line, ", %" PRIu64 " unmatched", summary->totals->unmatched);
	if (options->sample)
		buffer_print(&line, "; 1 in %" PRIu64 " kept", options->sample);
	if (summary->lost && !(options->tracer.flags & SDTRACE_LOSSLESS))
		buffer_add_text(&line, "; a larger --buffer, or --lossless, keeps more");
	report("%.*s", (int)line.count, line.items);
}
