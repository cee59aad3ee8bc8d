#include "lang/outline.h"

#include "lang/parsed.h"

static const enum sdtrace_kind site_kinds[] = {
	[PROBE_MARKER] = SDTRACE_KIND_MARKER,
	[PROBE_ENTRY] = SDTRACE_KIND_ENTRY,
	[PROBE_RETURN] = SDTRACE_KIND_RETURN,
	[PROBE_OFFSET] = SDTRACE_KIND_INSTRUCTION,
	[PROBE_EVERY_INSTRUCTION] = SDTRACE_KIND_INSTRUCTION,
	[PROBE_ADDRESS] = SDTRACE_KIND_INSTRUCTION,
	[PROBE_LINE] = SDTRACE_KIND_LINE,
};

static struct sdtrace_outline *outline_of(const struct probe_spec *probe, bool is_valid)
{
	size_t length = probe->name_end ? probe->name_end - probe->name_start : 0;
	const char *rest = length ? probe->text + probe->name_end : "";
	struct sdtrace_outline *outline = calloc(1, sizeof(*outline) + length + strlen(rest) + 2);

	if (!outline)
		return NULL;

	char *name = memcpy(outline + 1, probe->text + probe->name_start, length);

	*outline = (struct sdtrace_outline){
		.kind = site_kinds[probe->kind],
		.name = name,
		.place = name + (length ? probe->place_start - probe->name_start : 0),
		.rest = memcpy(name + length + 1, rest, strlen(rest) + 1),
		.has_filter = probe->has_filter,
		.is_valid = is_valid,
	};
	return outline;
}

struct sdtrace_outline *outline_of_text(const char *text)
{
	struct probe_spec *probe = calloc(1, sizeof(*probe));
	int result =
		probe && (probe->text = strdup(text)) ? probe_parse_in_place(probe, NULL) : -ENOMEM;
	struct sdtrace_outline *outline = result == -ENOMEM ? NULL : outline_of(probe, result == 0);

	probe_free(probe);
	return outline;
}
