#include "sdt-trace/render/printer.h"

static struct label *add_label(struct printer *printer, const uintptr_t key[2],
			       const struct sdtrace_site *site, size_t index, label_writer *write)
{
	struct buffer text = {0};

	write(&text, site, index);

	struct label *label = or_exit(bytes_map_add(&printer->labels, key, 2 * sizeof(*key),
						    sizeof(*label) + text.count));

	*label = (struct label){site, index, text.count, terminal_width(text.items, text.count)};
	memcpy(label->text, text.items, text.count);
	vec_free(&text);
	return label;
}

const struct label *printer_label(struct printer *printer, const struct sdtrace_site *site,
				  size_t index, label_writer *write)
{
	uintptr_t key[] = {(uintptr_t)site, index};
	struct label *label = printer->last_label;

	if (label && label->site == site && label->index == index)
		return label;
	label = bytes_map_get(&printer->labels, key, sizeof(key));
	if (!label)
		label = add_label(printer, key, site, index, write);
	printer->last_label = label;
	return label;
}

void printer_free(struct printer *printer)
{
	bytes_map_free(&printer->labels);
	map_free_values(&printer->names);
	vec_free(&printer->scratch);
}
