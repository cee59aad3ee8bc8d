#include "probes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "buffer.h"
#include "table.h"

#define CARET_CONTEXT 60 /* characters shown on each side of a mistake */
#define REFUSALS_SHOWN 5

static const char *skip_characters(const char *text, size_t count)
{
	for (; *text; text++)
		if (((uint8_t)*text & 0xc0) != 0x80 && count-- == 0)
			break;
	return text;
}

/* The library's sentence about wrong text starts with the column. */
static void report_wrong_probe(const char *text, const char *message)
{
	static const char prefix[] = "column ";
	bool has_column = !strncmp(message, prefix, strlen(prefix));
	size_t column = has_column ? strtoul(message + strlen(prefix), NULL, 10) : 0;

	report("%s", message);
	if (!column)
		return;

	size_t hidden = column > CARET_CONTEXT + 1 ? column - CARET_CONTEXT - 1 : 0;
	const char *start = skip_characters(text, hidden);
	const char *mistake = skip_characters(text, column - 1);
	const char *end = skip_characters(mistake, CARET_CONTEXT);
	const char *margin = hidden ? "  ..." : "  ";
	char *shown = allocate(TERMINAL_TEXT_MAX(end - start), 1);
	size_t indent = strlen(margin) + terminal_width(start, (size_t)(mistake - start));

	terminal_put(shown, start, (size_t)(end - start));
	fprintf(stderr, "%s%s%s\n%*s^\n", margin, shown, *end ? "..." : "", (int)indent, "");
	free(shown);
}

static bool add(struct probes *probes, const char *text, bool raise_only)
{
	struct probe *probe = &probes->items[probes->count];

	if ((raise_only ? sdtrace_raise : sdtrace_add)(probes->tracer, text, &probe->handle) < 0) {
		report_wrong_probe(text, sdtrace_error(probes->tracer));
		return false;
	}
	probe->index = probes->count++;
	probe->raise_only = raise_only;
	probe->lists_fields = sdtrace_probe_lists_fields(probe->handle);
	sdtrace_probe_set_user(probe->handle, probe);
	return true;
}

bool probes_add(struct probes *probes, struct sdtrace *tracer, const struct options *options)
{
	*probes = (struct probes){
		.tracer = tracer,
		.items =
			allocate(options->probe_count + options->raise_count, sizeof(struct probe)),
		.verbose = options->verbose,
	};
	for (size_t i = 0; i < options->probe_count; i++)
		if (!add(probes, options->probes[i], false))
			return false;
	for (size_t i = 0; i < options->raise_count; i++)
		if (!add(probes, options->raises[i], true))
			return false;
	return true;
}

bool probes_all_match(const struct probes *probes)
{
	for (size_t i = 0; i < probes->count; i++)
		if (sdtrace_probe_check(probes->tracer, probes->items[i].handle) < 0)
			return false;
	return true;
}

bool probes_check(const struct probes *probes)
{
	bool all_matched = true;

	for (size_t i = 0; i < probes->count; i++) {
		if (sdtrace_probe_check(probes->tracer, probes->items[i].handle) < 0) {
			report("%s", sdtrace_error(probes->tracer));
			all_matched = false;
		}
	}
	return all_matched;
}

static const char *mechanism_name(enum sdtrace_mechanism mechanism)
{
	switch (mechanism) {
	case SDTRACE_SITE_JUMP:
		return "jump";
	case SDTRACE_SITE_BREAKPOINT:
		return "breakpoint";
	case SDTRACE_SITE_UPROBE:
		return "uprobe";
	case SDTRACE_SITE_RAISED:
		return "raised";
	case SDTRACE_SITE_REFUSED:
		return "refused";
	default:
		return "never armed";
	}
}

static void tell_site(const struct sdtrace_site *site)
{
	report("%s at 0x%" PRIx64 "%s%s%s in %s: %s%s%s%s", site->name, site->link_address,
	       site->function ? " (" : "", site->function ? site->function : "",
	       site->function ? ")" : "", site->file, site->auxiliary ? "auxiliary, " : "",
	       mechanism_name(site->mechanism), site->reason ? ": " : "",
	       site->reason ? site->reason : "");
}

void probes_tell_sites(struct probes *probes, bool last_time)
{
	for (size_t i = 0; i < probes->count; i++) {
		struct probe *probe = &probes->items[i];
		const struct sdtrace_site *site;

		for (; (site = sdtrace_probe_site(probe->handle, probe->sites_told));
		     probe->sites_told++) {
			if (site->mechanism == SDTRACE_SITE_PENDING && !last_time)
				break;
			if (probes->verbose) {
				tell_site(site);
			} else if (site->mechanism == SDTRACE_SITE_REFUSED &&
				   probes->refusals++ < REFUSALS_SHOWN) {
				tell_site(site);
				probes->refusals_told++;
			}
		}
	}

	size_t untold = probes->refusals - probes->refusals_told;

	if (untold)
		report("%zu more site%s refused; -v names each with its reason", untold,
		       untold == 1 ? " was" : "s were");
	probes->refusals_told = probes->refusals;
}

/* Counts the sites with this mechanism that `seen` does not hold yet. */
static size_t count_new(const struct probes *probes, enum sdtrace_mechanism mechanism,
			struct table *seen)
{
	size_t before = seen->count;
	struct buffer key = {0};
	const struct sdtrace_site *site;

	for (size_t i = 0; i < probes->count && !probes->items[i].raise_only; i++) {
		for (size_t j = 0; (site = sdtrace_probe_site(probes->items[i].handle, j)); j++) {
			if (site->mechanism != mechanism || site->auxiliary)
				continue;
			key.size = 0;
			buffer_add(&key, &site->file_offset, sizeof(site->file_offset));
			buffer_add_text(&key, site->file);
			if (!table_get(seen, key.data, key.size))
				table_add(seen, key.data, key.size, allocate(1, 1));
		}
	}
	buffer_free(&key);
	return seen->count - before;
}

struct site_counts probes_count_sites(const struct probes *probes)
{
	struct table seen = {0};
	struct site_counts counts;

	/* Where probes disagree about a site, it counts as armed, and by the dearer mechanism. */
	counts.breakpoint = count_new(probes, SDTRACE_SITE_BREAKPOINT, &seen);
	counts.uprobe = count_new(probes, SDTRACE_SITE_UPROBE, &seen);
	counts.jump = count_new(probes, SDTRACE_SITE_JUMP, &seen);
	counts.refused = count_new(probes, SDTRACE_SITE_REFUSED, &seen);
	table_free(&seen);
	return counts;
}

static void add_tally(struct buffer *text, size_t count, const char *one, const char *several)
{
	if (!count)
		return;
	buffer_add_text(text, text->size ? ", " : " (");
	buffer_add_unsigned(text, count);
	buffer_add_text(text, count == 1 ? one : several);
}

void probes_announce(const struct probes *probes)
{
	struct site_counts counts = probes_count_sites(probes);
	size_t armed = counts.jump + counts.breakpoint + counts.uprobe;
	const char *backend = sdtrace_backend_name(sdtrace_stats(probes->tracer)->backend);
	struct buffer tally = {0};
	size_t unmatched = 0;
	char note[64] = "";

	add_tally(&tally, counts.jump, " jump", " jumps");
	add_tally(&tally, counts.breakpoint, " breakpoint", " breakpoints");
	add_tally(&tally, counts.uprobe, " uprobe", " uprobes");
	add_tally(&tally, counts.refused, " other refused", " others refused");
	buffer_add_text(&tally, tally.size ? ")" : "");
	for (size_t i = 0; i < probes->count; i++)
		unmatched += !sdtrace_probe_site(probes->items[i].handle, 0);
	if (unmatched)
		snprintf(note, sizeof(note), "; %zu probe%s no match yet", unmatched,
			 unmatched == 1 ? " has" : "s have");
	report("tracing %zu site%s%.*s with the %s backend%s", armed, plural(armed),
	       (int)tally.size, tally.data, backend, note);
	buffer_free(&tally);
}

size_t probes_name_width(const struct probes *probes)
{
	const struct sdtrace_site *site;
	size_t widest = 0;

	for (size_t i = 0; i < probes->count && !probes->items[i].raise_only; i++) {
		for (size_t j = 0; (site = sdtrace_probe_site(probes->items[i].handle, j)); j++) {
			size_t width = terminal_width(site->name, strlen(site->name));

			if (width > widest && !site->auxiliary)
				widest = width;
		}
	}
	return widest;
}

void probes_free(struct probes *probes)
{
	free(probes->items);
}
