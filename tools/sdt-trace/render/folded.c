#include "sdt-trace/render/folded.h"

#include "sdt-trace/render/text_parts.h"
#include "sdt-trace/tables/stack.h"

/* A semicolon would split the name into two frames. */
static void end_frame(struct buffer *out, size_t start)
{
	for (size_t at = start; at < out->count; at++)
		if (out->items[at] == ';')
			out->items[at] = ',';
	buffer_add_text(out, ";");
}

static void add_name(struct buffer *out, const char *name, size_t size)
{
	size_t start = out->count;

	text_add_escaped(out, name, size);
	end_frame(out, start);
}

static void add_frame(struct printer *printer, const struct sdtrace_frame *frame)
{
	struct buffer *name = &printer->scratch;
	size_t count = 0;

	while (sdtrace_frame_symbol(frame, count))
		count++;
	while (count--) {
		const struct sdtrace_symbol *symbol = sdtrace_frame_symbol(frame, count);

		name->count = 0;
		if (symbol->name)
			buffer_add_text(name, symbol->name);
		else
			frame_add_placeholder(name, frame);
		add_name(printer->out, name->items, name->count);
	}
}

static void before_rows(struct printer *printer, const struct table *table)
{
	for (size_t i = 1; i < table->count && !printer->several_probes; i++)
		printer->several_probes =
			strcmp(table->rows[i]->record->probe, table->rows[0]->record->probe) != 0;
}

static void print_row(struct printer *printer, const struct row *row)
{
	const struct record *record = row->record;
	amount weight = row->histogram ? histogram_sum(row->histogram) : (amount)row->count;
	struct buffer *out = printer->out;

	buffer_add_text(out, record->stack_cut ? "[cut];" : "");
	for (size_t i = record->frame_count; i--;)
		add_frame(printer, record->frames[i]);
	if (printer->several_probes || !record->frame_count)
		add_name(out, record->probe, strlen(record->probe));
	if (record->value_count) {
		size_t start = out->count;

		text_add_values(out, record, " ");
		end_frame(out, start);
	}
	buffer_add_text(out, row->overflow ? "[all other values];" : "");
	out->count--;
	buffer_print(out, " %.0Lf\n", weight > 0 ? weight : 0);
}

const struct format folded_format = {
	.before_rows = before_rows,
	.row = print_row,
};
