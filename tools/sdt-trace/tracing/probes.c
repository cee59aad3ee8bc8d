#include "sdt-trace/tracing/probes.h"

#include <stdlib.h>

#include "base/map.h"

#define CARET_CONTEXT 60 /* characters shown on each side of a mistake */

static const char *skip_characters(const char *text, size_t count)
{
	for (; *text; text++)
		if (((uint8_t)*text & 0xc0) != 0x80 && count-- == 0)
			break;
	return text;
}

/* Reports why the library has refused the text, with a caret under the mistake if it knows one. */
static void report_wrong_probe(const struct sdtrace *tracer, const char *origin, const char *text)
{
	size_t column = sdtrace_error_column(tracer);

	report("%s%s", origin, sdtrace_error(tracer));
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

/* ---- Adding ---- */

/* NULL if the library refuses the text. */
static struct probe *add(struct probes *probes, const char *text, bool raise_only)
{
	struct probe *probe = &probes->items[probes->count];

	if ((raise_only ? sdtrace_raise : sdtrace_add)(probes->tracer, text, &probe->handle) < 0)
		return NULL;
	probe->index = probes->count++;
	probe->raise_only = raise_only;
	probe->lists_fields = sdtrace_probe_lists_fields(probe->handle);
	sdtrace_probe_set_user(probe->handle, probe);
	return probe;
}

static bool add_all(struct probes *probes, const struct request_list *list, bool raise_only)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct request *request = &list->items[i];
		const char *origin = request->origin ? request->origin : "";
		struct probe *probe = add(probes, request->text, raise_only);

		if (!probe) {
			report_wrong_probe(probes->tracer, origin, request->text);
			return false;
		}
		probe->origin = origin;
		probe->name = request->outline->name;
		probe->has_filter = request->outline->has_filter;
		probe->shipped_file = request->shipped_file;
	}
	return true;
}

/* A variant's hits count as those of the probe that it varies. */
static bool add_variants(struct probes *probes, const struct request_list *list)
{
	size_t first = probes->count;

	if (!add_all(probes, list, false))
		return false;
	for (size_t i = 0; i < list->count; i++) {
		struct probe *variant = &probes->items[first + i];
		struct probe *probe = &probes->items[list->items[i].variant_of];

		variant->start = probe;
		variant->implied = true;
		sdtrace_probe_set_user(variant->handle, probe);
	}
	return true;
}

static bool add_returns(struct probes *probes, struct probe *entry, const struct request *request,
			const char *fields)
{
	char *text = print_text("uretprobe:%s%s", request->outline->place, fields);
	struct probe *probe = add(probes, text, false);

	free(text);
	if (probe) {
		probe->index = entry->index;
		probe->origin = entry->origin;
		probe->start = entry;
		probe->implied = true;
	}
	return probe;
}

static bool pair_for_latency(struct probes *probes, const struct request_list *list)
{
	struct probe *items = probes->items;

	probes->needs_returns = true;
	for (size_t i = 0; i < list->count; i++) {
		items[i].start = &items[i - i % 2];
		if (i % 2)
			items[i - 1].is_call =
				request_is_return_of(&list->items[i], &list->items[i - 1]);
	}
	if (list->count > 1)
		return true;
	items[0].is_call = true;
	if (add_returns(probes, &items[0], &list->items[0], "()"))
		return true;
	report("%s--latency needs the returns too: %s", items[0].origin,
	       sdtrace_error(probes->tracer));
	return false;
}

/*
 * A function that never returns is drawn all the same, so a failure to add its returns is ignored.
 */
static void pair_for_picture(struct probes *probes, const struct request_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		bool wanted = request_is_entry(&list->items[i]);

		for (size_t j = 0; wanted && j < list->count; j++)
			wanted = !request_is_return_of(&list->items[j], &list->items[i]);
		if (wanted)
			add_returns(probes, &probes->items[i], &list->items[i], "");
	}
}

bool probes_add(struct probes *probes, struct sdtrace *tracer, const struct options *options)
{
	const struct requests *requests = &options->requests;

	*probes = (struct probes){
		.tracer = tracer,
		.items = allocate(2 * requests->probes.count + requests->variants.count +
					  requests->raises.count,
				  sizeof(struct probe)),
		.verbose = options->verbose,
	};
	if (!add_all(probes, &requests->probes, false) ||
	    (options->mode == MODE_LATENCY && !pair_for_latency(probes, &requests->probes)))
		return false;
	if (options_draw_spans(options))
		pair_for_picture(probes, &requests->probes);
	return add_variants(probes, &requests->variants) &&
	       add_all(probes, &requests->raises, true);
}

/* ---- Checking ---- */

bool probe_shares_file(const struct probe *probe, const struct probe *other)
{
	return probe->shipped_file && other->shipped_file &&
	       strcmp(probe->shipped_file, other->shipped_file) == 0;
}

/* The sites of a file arrive one by one, but all of them before any is armed. */
static bool has_armed_site(const struct probe *probe)
{
	const struct sdtrace_site *site;

	for (size_t i = 0; (site = sdtrace_probe_site(probe->handle, i)); i++)
		if (site->mechanism != SDTRACE_SITE_PENDING &&
		    site->mechanism != SDTRACE_SITE_REFUSED)
			return true;
	return false;
}

bool probe_is_lacking(const struct probes *probes, const struct probe *probe)
{
	if (!probe->shipped_file || sdtrace_probe_site(probe->handle, 0))
		return false;
	for (size_t i = 0; i < probes->count; i++) {
		const struct probe *other = &probes->items[i];

		if (probe_shares_file(probe, other) && !other->raise_only && has_armed_site(other))
			return true;
	}
	return false;
}

static bool has_failed(const struct probes *probes, const struct probe *probe)
{
	/* If the entries match nothing, the returns need no message of their own. */
	if (probe->implied && (!probes->needs_returns ||
			       sdtrace_probe_check(probes->tracer, probe->start->handle) < 0))
		return false;
	return !probe_is_lacking(probes, probe) &&
	       sdtrace_probe_check(probes->tracer, probe->handle) < 0;
}

bool probes_all_match(const struct probes *probes)
{
	for (size_t i = 0; i < probes->count; i++)
		if (has_failed(probes, &probes->items[i]))
			return false;
	return true;
}

bool probes_check(const struct probes *probes)
{
	bool all_matched = true;

	for (size_t i = 0; i < probes->count; i++) {
		if (has_failed(probes, &probes->items[i])) {
			report("%s%s", probes->items[i].origin, sdtrace_error(probes->tracer));
			all_matched = false;
		}
	}
	return all_matched;
}

static void make_site_key(struct buffer *key, const struct sdtrace_site *site)
{
	key->count = 0;
	buffer_add(key, &site->file_offset, sizeof(site->file_offset));
	buffer_add(key, site->file, strlen(site->file) + 1);
	/* Two functions can share an instruction, where one is inlined or is a tail call. */
	buffer_add_text(key, site->name);
}

static const struct sdtrace_site *common_site(const struct probe *start, const struct probe *end)
{
	const struct sdtrace_site *site;
	struct bytes_map starts = {0};
	struct buffer key = {0};

	for (size_t i = 0; (site = sdtrace_probe_site(start->handle, i)); i++) {
		make_site_key(&key, site);
		if (!site->auxiliary)
			or_exit(bytes_map_obtain(&starts, key.items, key.count, 0));
	}
	for (size_t i = 0; (site = sdtrace_probe_site(end->handle, i)); i++) {
		make_site_key(&key, site);
		if (!site->auxiliary && bytes_map_get(&starts, key.items, key.count))
			break;
	}
	bytes_map_free(&starts);
	vec_free(&key);
	return site;
}

bool probes_check_pairs(const struct probes *probes)
{
	for (size_t i = 0; i < probes->count; i++) {
		const struct probe *end = &probes->items[i], *start = end->start;

		/* Filters can tell a start from an end at one site, as with a change of state. */
		if (!start || start == end || end->implied || start->has_filter || end->has_filter)
			continue;

		const struct sdtrace_site *site = common_site(start, end);

		if (site) {
			report("%s--latency has the same probe as a start and as its end: both "
			       "match %s in %s; name two places, or tell them apart with filters",
			       end->origin, site->name, site->file);
			return false;
		}
	}
	return true;
}

/* ---- Notes ---- */

void probes_add_note(struct probes *probes, const struct probe *probe, const char *site_name,
		     const char *text)
{
	const struct probe *start = probe->start ? probe->start : probe;
	bool on_all_rows = start != probe && !probe->implied && !start->is_call;

	notes_add(&probes->notes, start->index, on_all_rows ? NULL : site_name, site_name, text);
}

void probes_free(struct probes *probes)
{
	free(probes->items);
	notes_free(&probes->notes);
	vec_free(&probes->backends_told);
}
