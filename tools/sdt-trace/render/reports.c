#include "sdt-trace/render/reports.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "sdt-trace/render/caveats.h"
#include "sdt-trace/render/units.h"

#define STATUS_PERIOD_NS (NS_PER_SECOND / 2)
#define LEAKS_ON_TERMINAL 10 /* a large program has thousands of stacks, and the first matter */
#define VIEW_MARGIN 4	     /* lines: the totals, the interval, the header and "(N more rows)" */

void reports_init(struct reports *reports, int fd)
{
	const struct options *options = reports->printer->options;
	bool has_view = options->interval && options->format == FORMAT_TEXT &&
			!options->prints_spans && live_is_possible(fd);
	/* Intervals show progress by themselves, and may reach this terminal through a pipe. */
	bool has_status = options->has_rows && !options->prints_spans && !options->interval &&
			  live_is_possible(STDERR_FILENO);
	uint64_t now = monotonic_ns();

	reports->table = options->has_rows ? reports->printer->probes->table : NULL;
	reports->most_rows = options->top ?: SIZE_MAX;
	if (!options->top && options->mode == MODE_LEAKS && options->format == FORMAT_TEXT &&
	    isatty(fd))
		reports->most_rows = LEAKS_ON_TERMINAL;
	reports->view_fd = has_view ? fd : -1;
	reports->shares_terminal = has_status && isatty(fd);
	reports->interval_start = reports->printer->start_time;
	reports->next_report = options->interval ? now + options->interval : UINT64_MAX;
	reports->next_status = has_status ? now + STATUS_PERIOD_NS : UINT64_MAX;
}

static enum sdtrace_figure figure_to_sort_by(const struct options *options)
{
	bool has_sum =
		options_measure_time(options) || options->mode == MODE_LEAKS || options->sum_field;

	switch (options->sort) {
	case SORT_USUAL:
		return has_sum ? SDTRACE_FIGURE_SUM : SDTRACE_FIGURE_COUNT;
	case SORT_TOTAL:
		return SDTRACE_FIGURE_SUM;
	case SORT_SELF:
		return SDTRACE_FIGURE_SELF;
	case SORT_MAX:
		return options_show_open(options) ? SDTRACE_FIGURE_OLDEST : SDTRACE_FIGURE_MAX;
	default:
		return SDTRACE_FIGURE_COUNT;
	}
}

/* `end` is that of the interval, or 0. At most `limit` rows are printed. */
static void print_report(struct reports *reports, struct sdtrace_snapshot *snapshot, uint64_t end,
			 size_t limit)
{
	struct printer *printer = reports->printer;
	const struct format *format = reports->format;
	const struct sdtrace_totals *totals = sdtrace_snapshot_totals(snapshot);
	struct report report = {
		.snapshot = snapshot,
		.totals = totals,
		.count = MIN(totals->row_count, MIN(reports->most_rows, limit)),
		.start = end ? reports->interval_start : 0,
		.end = end,
	};

	reports->overflow = MAX(reports->overflow, totals->overflow);
	sdtrace_snapshot_sort(snapshot, figure_to_sort_by(printer->options));
	format->before_rows(printer, &report);
	for (size_t i = 0; i < report.count; i++) {
		format->row(printer, &report, report_row(&report, i));
		reports->drain(reports->context);
	}
	if (format->after_rows)
		format->after_rows(printer, &report);
}

static void add_totals(struct buffer *text, const struct reports *reports, uint64_t now)
{
	const struct sdtrace_totals *totals = sdtrace_table_totals(reports->table);

	buffer_print(text, "sdt-trace: %" PRIu64 " s, %" PRIu64 " hit%s, %" PRIu64 " lost",
		     (now - reports->printer->start_time) / NS_PER_SECOND, totals->hits,
		     plural(totals->hits), totals->lost);
}

static size_t count_lines(const struct buffer *text)
{
	size_t count = 0;

	vec_each(c, text)
		count += *c == '\n';
	return count;
}

static void show_view(struct reports *reports, struct sdtrace_snapshot *snapshot, uint64_t now)
{
	struct printer *printer = reports->printer;
	struct buffer view = {0}, caveats = {0}, *out = printer->out;
	const struct sdtrace_totals *totals = sdtrace_snapshot_totals(snapshot);
	size_t height = live_height(reports->view_fd);

	printer->started = false;
	printer->compact = true;
	/* What the table lacks must stay in view, so it is measured first. */
	printer->out = &caveats;
	caveats_add(printer, &(struct report){.snapshot = snapshot,
					      .totals = totals,
					      .count = totals->row_count});

	size_t margin = VIEW_MARGIN + count_lines(&caveats);

	printer->out = &view;
	add_totals(&view, reports, now);
	buffer_add_text(&view, totals->lost ? "; this view lacks " : "");
	buffer_add_text(&view, totals->lost ? share_text(totals->lost_share).text : "");
	buffer_add_text(&view, "\n");
	print_report(reports, snapshot, now, height > margin ? height - margin : 1);
	printer->compact = false;
	printer->out = out;
	live_show(reports->view_fd, view.items, view.count);
	vec_free(&view);
	vec_free(&caveats);
}

static void show_status(struct reports *reports, uint64_t now)
{
	size_t rows = sdtrace_table_totals(reports->table)->row_count;
	struct buffer line = {0};

	add_totals(&line, reports, now);
	if (!options_show_open(reports->printer->options))
		buffer_print(&line, ", %zu row%s", rows, plural(rows));
	buffer_add_text(&line, "; Ctrl-C prints the result ");
	live_show(STDERR_FILENO, line.items, line.count);
	vec_free(&line);
}

/* The rows since the last call. NULL after a failure. */
static struct sdtrace_snapshot *take_rows(struct reports *reports)
{
	struct sdtrace_snapshot *snapshot = NULL;

	if (!reports->has_failed &&
	    sdtrace_table_read(reports->table, SDTRACE_READ_RESET, &snapshot) < 0) {
		report("%s", sdtrace_error(reports->printer->probes->tracer));
		reports->has_failed = true;
	}
	return snapshot;
}

/* Takes over the snapshot. One of open spans replaces those before it. */
static void add_to_whole(struct reports *reports, struct sdtrace_snapshot *snapshot)
{
	if (reports->whole && !options_show_open(reports->printer->options))
		exit_unless(sdtrace_snapshot_add(reports->whole, snapshot) == 0);
	else
		SWAP(reports->whole, snapshot);
	sdtrace_snapshot_free(snapshot);
}

static void print_interval(struct reports *reports, uint64_t now)
{
	struct sdtrace_snapshot *snapshot = take_rows(reports);

	if (snapshot && reports->view_fd >= 0) {
		show_view(reports, snapshot, now);
		add_to_whole(reports, snapshot);
	} else if (snapshot) {
		print_report(reports, snapshot, now, SIZE_MAX);
		sdtrace_snapshot_free(snapshot);
	}
	reports->interval_start = now;
}

uint64_t reports_update(struct reports *reports)
{
	uint64_t interval = reports->printer->options->interval;
	uint64_t now = monotonic_ns();

	if (now >= reports->next_report) {
		print_interval(reports, now);
		/* Missed intervals are skipped, or slow output would keep us from reading. */
		reports->next_report +=
			((monotonic_ns() - reports->next_report) / interval + 1) * interval;
	}
	if (now >= reports->next_status) {
		show_status(reports, now);
		reports->next_status = now + STATUS_PERIOD_NS;
	}
	return MIN(reports->next_report, reports->next_status);
}

void reports_finish(struct reports *reports)
{
	const struct options *options = reports->printer->options;
	struct sdtrace_snapshot *snapshot = reports->table ? take_rows(reports) : NULL;
	const struct sdtrace_totals *totals = sdtrace_snapshot_totals(snapshot);
	bool is_interval = options->interval && reports->view_fd < 0;

	live_erase();
	if (reports->view_fd >= 0)
		reports->printer->started = false;
	if (snapshot &&
	    (!is_interval || totals->row_count || totals->lost || options_show_open(options))) {
		add_to_whole(reports, take_pointer(snapshot));
		print_report(reports, reports->whole, is_interval ? monotonic_ns() : 0, SIZE_MAX);
	}
	sdtrace_snapshot_free(snapshot);
	sdtrace_snapshot_free(take_pointer(reports->whole));
}
