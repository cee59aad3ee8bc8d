#include "format.h"

static const struct format *const formats[] = {&text_format, &json_format};

const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcmp(formats[i]->name, name))
			return formats[i];
	return NULL;
}

const struct label *printer_label(struct printer *printer, const struct sdtrace_site *site,
				  size_t index, label_writer *write)
{
	uintptr_t key[] = {(uintptr_t)site, index};
	struct label *label = table_get(&printer->labels, key, sizeof(key));
	struct buffer text = {0};

	if (label)
		return label;
	write(&text, site, index);
	label = allocate(1, sizeof(*label) + text.size);
	label->size = text.size;
	label->width = terminal_width(text.data, text.size);
	memcpy(label->text, text.data, text.size);
	buffer_free(&text);
	table_add(&printer->labels, key, sizeof(key), label);
	return label;
}
