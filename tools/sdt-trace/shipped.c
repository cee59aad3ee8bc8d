#include "shipped.h"

#include <string.h>

#include "probe_text.h"

static bool share_a_file(const struct probe_spec *probe, const struct probe_spec *other)
{
	return probe->shipped_file && other->shipped_file &&
	       strcmp(probe->shipped_file, other->shipped_file) == 0;
}

/* The sites of a file arrive one by one, but all of them before any is armed. */
static bool has_armed_site(const struct probe_spec *probe)
{
	const struct sdtrace_site *site;

	for (size_t i = 0; (site = sdtrace_probe_site(probe->handle, i)); i++)
		if (site->mechanism != SDTRACE_SITE_PENDING &&
		    site->mechanism != SDTRACE_SITE_REFUSED)
			return true;
	return false;
}

bool shipped_is_lacking(const struct probes *probes, const struct probe_spec *probe)
{
	if (!probe->shipped_file || sdtrace_probe_site(probe->handle, 0))
		return false;
	for (size_t i = 0; i < probes->count; i++) {
		const struct probe_spec *other = &probes->items[i];

		if (share_a_file(probe, other) && !other->raise_only && has_armed_site(other))
			return true;
	}
	return false;
}

/* A marker that is only raised gives no hits, so nobody misses it. */
static bool is_news(const struct probes *probes, const struct probe_spec *probe)
{
	return !probe->told_lacking && !probe->raise_only && shipped_is_lacking(probes, probe);
}

static void tell_of_file(struct probes *probes, const struct probe_spec *first)
{
	struct buffer names = {0};

	for (size_t i = 0; i < probes->count; i++) {
		struct probe_spec *probe = &probes->items[i];
		const char *text = sdtrace_probe_text(probe->handle);

		if (!share_a_file(first, probe) || !is_news(probes, probe))
			continue;
		probe->told_lacking = true;
		buffer_add_text(&names, names.size ? ", " : "");
		buffer_add(&names, text, strcspn(text, SPACES "("));
	}
	report("%s: the target lacks %.*s; its other markers are traced", first->shipped_file,
	       (int)names.size, names.data);
	buffer_free(&names);
}

void shipped_tell_lacking(struct probes *probes)
{
	for (size_t i = 0; i < probes->count; i++)
		if (is_news(probes, &probes->items[i]))
			tell_of_file(probes, &probes->items[i]);
}
