#include "sdt-trace/render/caveats.h"

#include <inttypes.h>

#include "sdt-trace/render/figures.h"
#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/units.h"

#define add_line(printer, colour, format, ...)                               \
	do {                                                                 \
		text_paint(printer, colour);                                 \
		buffer_print((printer)->out, "(" format ")", ##__VA_ARGS__); \
		text_paint(printer, PLAIN);                                  \
		buffer_add_text((printer)->out, "\n");                       \
	} while (0)

/* Of all rows, printed or not. */
static uint64_t sum_of(const struct report *report, enum sdtrace_figure figure)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < report->totals->row_count; i++)
		sum += figure_of(report_row(report, i), figure);
	return sum;
}

static void add_gaps(struct printer *printer, const struct sdtrace_totals *totals)
{
	bool is_leaks = printer->options->mode == MODE_LEAKS;

	/* Where records are paired or filtered, more are lost than would have been hits. */
	if (totals->lost && !sdtrace_get_stats(printer->probes->tracer)->lost_exact)
		add_line(printer, YELLOW, "this table lacks %s of the hits, which were lost",
			 share_text(totals->lost_share).text);
	else if (totals->lost)
		add_line(printer, YELLOW, "this table lacks %s of the hits: %" PRIu64 " %s lost",
			 share_text(totals->lost_share).text, totals->lost,
			 totals->lost == 1 ? "was" : "were");
	if (totals->lost && printer->options->under)
		add_line(printer, YELLOW,
			 "a loss can also hide where a call of the function of --under begins or "
			 "ends");
	if (totals->is_partial)
		add_line(printer, YELLOW,
			 "this table may lack hits that were never seen; standard error says why");
	if (totals->skipped)
		add_line(printer, YELLOW, "%" PRIu64 " hit%s had no usable value", totals->skipped,
			 plural(totals->skipped));
	if (totals->dropped)
		add_line(printer, YELLOW, "%" PRIu64 " %s%s dropped: too many were %s at once",
			 totals->dropped, is_leaks ? "block" : "span", plural(totals->dropped),
			 is_leaks ? "in use" : "open");
}

static void add_for_calls(struct printer *printer, const struct report *report)
{
	uint64_t unfinished = sum_of(report, SDTRACE_FIGURE_UNFINISHED);

	if (unfinished)
		add_line(printer, PLAIN,
			 "%" PRIu64
			 " call%s had no return, as after an exception or at the end, and "
			 "count%s until then",
			 unfinished, plural(unfinished), unfinished == 1 ? "s" : "");
	if (report->count && !printer->compact)
		add_line(printer, PLAIN,
			 "COST estimates how much of the time before it is the probes' own");
}

static void add_for_open(struct printer *printer, const struct report *report)
{
	bool is_leaks = printer->options->mode == MODE_LEAKS;
	uint64_t count = sum_of(report, SDTRACE_FIGURE_COUNT);
	uint64_t doubtful = sum_of(report, SDTRACE_FIGURE_DOUBTFUL);
	char age[sizeof(" after ") + PUT_NUMBER_MAX] = "";

	if (printer->options->slower)
		snprintf(age, sizeof(age), " after %s",
			 duration_text(printer->options->slower).text);
	/* If no allocator was traced, standard error is about to say so. */
	if (is_leaks && (count || sdtrace_table_check(printer->probes->table) == 0))
		buffer_print(printer->out, "%" PRIu64 " bytes in %" PRIu64 " block%s not freed%s\n",
			     sum_of(report, SDTRACE_FIGURE_SUM), count, plural(count), age);
	else if (!is_leaks && !count)
		buffer_print(printer->out, "nothing is outstanding%s\n", age);
	if (doubtful)
		add_line(printer, YELLOW,
			 "%" PRIu64 " %s UNSURE: a hit that is missing may have %s", doubtful,
			 doubtful == 1 ? "is" : "are", is_leaks ? "freed them" : "ended them");
}

void caveats_add(struct printer *printer, const struct report *report)
{
	const struct options *options = printer->options;
	size_t hidden = report->totals->row_count - report->count;

	if (hidden)
		add_line(printer, PLAIN, "%zu more row%s%s", hidden, plural(hidden),
			 options->top || printer->compact ? "" : "; --top N shows more");
	if (options->mode == MODE_CALLS)
		add_for_calls(printer, report);
	if (options_show_open(options))
		add_for_open(printer, report);
	add_gaps(printer, report->totals);
	text_add_sampling(printer);
}
