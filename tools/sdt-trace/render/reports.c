#include "sdt-trace/render/reports.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define STATUS_PERIOD_NS (NS_PER_SECOND / 2)
#define VIEW_MARGIN 4 /* lines: the totals, the interval, the header and "(N more rows)" */

void reports_init(struct reports *reports, int fd)
{
	const struct options *options = reports->printer->options;
	bool has_view = options->interval && options->format == FORMAT_TEXT && live_is_possible(fd);
	/* Intervals show progress by themselves, and may reach this terminal through a pipe. */
	bool has_status =
		options->mode != MODE_HITS && !options->interval && live_is_possible(STDERR_FILENO);
	uint64_t now = monotonic_ns();

	tally_init(&reports->tally, options, has_view);
	reports->view_fd = has_view ? fd : -1;
	reports->shares_terminal = has_status && isatty(fd);
	reports->interval_start = reports->printer->start_time;
	reports->next_report = options->interval ? now + options->interval : UINT64_MAX;
	reports->next_status = has_status ? now + STATUS_PERIOD_NS : UINT64_MAX;
}

/* `end` is that of the interval, or 0. At most `limit` rows are printed. */
static void print_table(struct reports *reports, const struct counts *counts, uint64_t end,
			size_t limit)
{
	struct printer *printer = reports->printer;
	const struct format *format = reports->format;
	size_t top = printer->options->top;
	struct table table = {
		.rows = counts_sorted(counts),
		.count = counts_size(counts),
		.dropped = reports->tally.latency.pairing.dropped,
		.start = end ? reports->interval_start : 0,
		.end = end,
	};

	if (top && top < limit)
		limit = top;
	if (table.count > limit) {
		table.hidden = table.count - limit;
		table.count = limit;
	}
	format->before_rows(printer, &table);
	for (size_t i = 0; i < table.count; i++) {
		format->row(printer, table.rows[i]);
		reports->drain(reports->context);
	}
	if (format->after_rows)
		format->after_rows(printer, &table);
	free(table.rows);
}

static void add_totals(struct buffer *text, const struct reports *reports, uint64_t now,
		       uint64_t hits, uint64_t lost)
{
	buffer_print(text, "sdt-trace: %" PRIu64 " s, %" PRIu64 " hit%s, %" PRIu64 " lost",
		     (now - reports->printer->start_time) / NS_PER_SECOND, hits, plural(hits),
		     lost);
}

static void show_view(struct reports *reports, uint64_t now, uint64_t hits, uint64_t lost)
{
	struct printer *printer = reports->printer;
	struct buffer view = {0}, *out = printer->out;
	size_t height = live_height(reports->view_fd);

	add_totals(&view, reports, now, hits, lost);
	buffer_add_text(&view, "\n");
	printer->out = &view;
	printer->started = false;
	printer->compact = true;
	print_table(reports, &reports->tally.recent, now,
		    height > VIEW_MARGIN ? height - VIEW_MARGIN : 1);
	printer->compact = false;
	printer->out = out;
	live_show(reports->view_fd, view.items, view.count);
	vec_free(&view);
}

static void show_status(struct reports *reports, uint64_t now, uint64_t hits, uint64_t lost)
{
	size_t rows = counts_size(&reports->tally.recent);
	struct buffer line = {0};

	add_totals(&line, reports, now, hits, lost);
	buffer_print(&line, ", %zu row%s; Ctrl-C prints the result ", rows, plural(rows));
	live_show(STDERR_FILENO, line.items, line.count);
	vec_free(&line);
}

uint64_t reports_update(struct reports *reports, uint64_t hits, uint64_t lost)
{
	uint64_t interval = reports->printer->options->interval;
	uint64_t now = monotonic_ns();

	if (now >= reports->next_report) {
		if (reports->view_fd >= 0)
			show_view(reports, now, hits, lost);
		else
			print_table(reports, &reports->tally.recent, now, SIZE_MAX);
		tally_start_interval(&reports->tally);
		reports->interval_start = now;
		/* Missed intervals are skipped, or slow output would keep us from reading. */
		reports->next_report +=
			((monotonic_ns() - reports->next_report) / interval + 1) * interval;
	}
	if (now >= reports->next_status) {
		show_status(reports, now, hits, lost);
		reports->next_status = now + STATUS_PERIOD_NS;
	}
	return reports->next_report < reports->next_status ? reports->next_report
							   : reports->next_status;
}

void reports_finish(struct reports *reports)
{
	const struct options *options = reports->printer->options;
	struct tally *tally = &reports->tally;

	live_erase();
	pairing_clear(&tally->latency.pairing);
	if (tally->keeps_whole)
		print_table(reports, &tally->whole, 0, SIZE_MAX);
	else if (options->mode != MODE_HITS && (counts_size(&tally->recent) || !options->interval))
		print_table(reports, &tally->recent, options->interval ? monotonic_ns() : 0,
			    SIZE_MAX);
}
