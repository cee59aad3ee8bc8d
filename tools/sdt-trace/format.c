#include "format.h"

static const struct format *const formats[] = {&text_format, &tree_format, &json_format,
					       &folded_format, &perfetto_format};

const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcmp(formats[i]->name, name))
			return formats[i];
	return NULL;
}

static struct label *label_new(const struct sdtrace_site *site, size_t index, label_writer *write)
{
	struct buffer text = {0};

	write(&text, site, index);

	struct label *label = allocate(1, sizeof(*label) + text.size);

	*label = (struct label){site, index, text.size, terminal_width(text.data, text.size)};
	memcpy(label->text, text.data, text.size);
	buffer_free(&text);
	return label;
}

const struct label *printer_label(struct printer *printer, const struct sdtrace_site *site,
				  size_t index, label_writer *write)
{
	uintptr_t key[] = {(uintptr_t)site, index};
	struct label *label = printer->last_label;

	if (label && label->site == site && label->index == index)
		return label;
	label = table_get(&printer->labels, key, sizeof(key));
	if (!label) {
		label = label_new(site, index, write);
		table_add(&printer->labels, key, sizeof(key), label);
	}
	printer->last_label = label;
	return label;
}

void printer_free(struct printer *printer)
{
	table_free(&printer->labels);
	table_free(&printer->names);
	buffer_free(&printer->scratch);
}
