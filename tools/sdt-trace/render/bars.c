#include "sdt-trace/render/bars.h"

#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/render/units.h"

#define BAR_WIDTH 40
#define EMPTY_BARS_MAX 3 /* a longer run of them is left out */
#define EIGHTHS 8

struct chart {
	const struct sdtrace_row *row;
	bool is_time;
	uint64_t tallest;
	size_t edge_width;
};

static struct quantity edge_text(const struct chart *chart, double edge)
{
	return chart->is_time ? round_duration_text((uint64_t)edge) : power_text(edge);
}

static void add_bar(struct printer *printer, const struct chart *chart,
		    const struct sdtrace_bucket *bucket)
{
	static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	size_t steps = printer->unicode ? EIGHTHS : 1;
	/* Rounded up, so that a single outlier shows. */
	size_t length =
		(size_t)(((__int128)bucket->count * BAR_WIDTH * steps + chart->tallest - 1) /
			 chart->tallest);
	struct buffer *out = printer->out;

	text_add_right(out, edge_text(chart, bucket->low).text, GAP + chart->edge_width);
	buffer_add_text(out, " .. ");
	text_add_right(out, edge_text(chart, bucket->high).text, chart->edge_width);
	text_add_aligned(out, bucket->count, GAP + digits_of(chart->tallest));
	if (length) {
		text_add_spaces(out, GAP);
		text_paint(printer, GREEN);
		for (size_t i = 0; i < length / steps; i++)
			buffer_add_text(out, printer->unicode ? blocks[EIGHTHS] : "#");
		buffer_add_text(out, blocks[length % steps]);
		text_paint(printer, PLAIN);
	}
	buffer_add_text(out, "\n");
}

static void add_empty_bars(struct printer *printer, const struct chart *chart, double from,
			   double to)
{
	struct sdtrace_bucket empty[EMPTY_BARS_MAX] = {0};
	size_t count = 0;

	while (from < to && count < EMPTY_BARS_MAX) {
		empty[count] = sdtrace_row_bucket_of(chart->row, from);
		from = empty[count++].high;
	}
	if (from < to)
		add_bar(printer, chart, &(struct sdtrace_bucket){empty[0].low, to, 0});
	else
		for (size_t i = 0; i < count; i++)
			add_bar(printer, chart, &empty[i]);
}

void bars_add(struct printer *printer, const struct sdtrace_row *row)
{
	struct chart chart = {
		.row = row, .is_time = options_measure_time(printer->options), .tallest = 1};
	double reached = sdtrace_row_bucket(row, 0).low;
	struct sdtrace_bucket bucket;

	chart.edge_width = strlen(chart.is_time ? "500 us" : "512K");
	for (size_t i = 0; (bucket = sdtrace_row_bucket(row, i)).count; i++) {
		chart.tallest = MAX(chart.tallest, bucket.count);
		text_widen(&chart.edge_width, strlen(edge_text(&chart, bucket.low).text));
		text_widen(&chart.edge_width, strlen(edge_text(&chart, bucket.high).text));
	}
	for (size_t i = 0; (bucket = sdtrace_row_bucket(row, i)).count; i++) {
		add_empty_bars(printer, &chart, reached, bucket.low);
		add_bar(printer, &chart, &bucket);
		reached = bucket.high;
	}
}
