#include "sdt-trace/tracing/probes.h"

#include <stdlib.h>

#include "base/map.h"
#include "sdt-trace/options/answer.h"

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

static struct probe *append(struct probes *probes, struct probe model)
{
	struct probe *probe = allocate(1, sizeof(*probe));

	*probe = model;
	exit_unless(vec_push(probes, probe));
	return probe;
}

static struct probe *append_request(struct probes *probes, const struct request *request)
{
	return append(probes, (struct probe){.index = probes->count,
					     .origin = request->origin ?: "",
					     .name = request->outline->name,
					     .has_filter = request->outline->has_filter,
					     .shipped_file = request->shipped_file});
}

static bool refuse(const struct probes *probes, const struct request *request)
{
	report_wrong_probe(probes->tracer, request->origin ?: "", request->text);
	return false;
}

/* Two bare functions more likely mean the calls of each than the time from one to the other. */
static void warn_of_two_functions(const struct request *start, const struct request *end)
{
	if (request_is_entry(start) && request_is_entry(end) && !*end->outline->rest)
		report("note: a span runs from %s to %s; add --calls for the calls of each",
		       start->outline->name, end->outline->name);
}

/* Gives the probe at that position to the tracer, with its end or its returns if it has any. */
static bool add_probe(struct probes *probes, const struct options *options, size_t index)
{
	const struct request *request = &options->requests.probes.items[index];
	struct probe *probe = probes->items[index];
	struct sdtrace_probe_options how = {
		.size = sizeof(how),
		.flags = options->stacks || request->wants_stack ? SDTRACE_PROBE_STACKS : 0,
		.table = probes->table,
		.end = request->has_end ? request[1].text : NULL,
	};

	if (sdtrace_add_with(probes->tracer, request->text, &how, &probe->handle) < 0)
		return refuse(probes, probe->handle ? request + 1 : request);
	sdtrace_probe_set_user(probe->handle, probe);
	if (!sdtrace_probe_end(probe->handle))
		return true;

	struct probe *end = request->has_end
				    ? probes->items[index + 1]
				    : append(probes, (struct probe){.index = index,
								    .origin = probe->origin,
								    .implied = true});

	probe->is_call = !request->has_end || request_is_return_of(request + 1, request);
	end->start = probe;
	if (request->has_end && !options_asks(options, MODE_LATENCY))
		warn_of_two_functions(request, request + 1);
	end->handle = sdtrace_probe_end(probe->handle);
	sdtrace_probe_set_user(end->handle, end);
	return true;
}

/* A picture's returns go first, so that they close the calls in place of the implied ones. */
static bool add_listed(struct probes *probes, const struct options *options)
{
	const struct request_list *list = &options->requests.probes;
	bool ok = true;

	vec_each(request, list)
		append_request(probes, request);
	for (size_t i = 0; ok && options_draw_spans(options) && i < list->count; i++)
		if (list->items[i].outline->kind == SDTRACE_KIND_RETURN)
			ok = add_probe(probes, options, i);
	for (size_t i = 0; ok && i < list->count; i++)
		if (!probes->items[i]->handle)
			ok = add_probe(probes, options, i);
	return ok;
}

/* A variant's hits count as those of the probe that it varies. */
static bool add_variants(struct probes *probes, const struct options *options)
{
	vec_each(request, &options->requests.variants) {
		struct probe *variant = append_request(probes, request);
		struct probe *probe = probes->items[request->variant_of];
		struct sdtrace_probe_options how = {.size = sizeof(how)};

		if (probes->table)
			how.alias_of = probe->handle;
		else if (options->stacks)
			how.flags = SDTRACE_PROBE_STACKS;
		if (sdtrace_add_with(probes->tracer, request->text, &how, &variant->handle) < 0)
			return refuse(probes, request);
		variant->start = probe;
		variant->implied = true;
		sdtrace_probe_set_user(variant->handle, probe);
	}
	return true;
}

static void list_own(struct probes *probes)
{
	struct sdtrace_probe *handle;

	for (size_t i = 0; (handle = sdtrace_table_probe(probes->table, i)); i++)
		sdtrace_probe_set_user(handle,
				       append(probes, (struct probe){.handle = handle,
								     .index = PROBE_OF_TABLE,
								     .implied = true}));
}

static bool add_raises(struct probes *probes, const struct request_list *list)
{
	vec_each(request, list) {
		struct probe *probe = append_request(probes, request);

		probe->raise_only = true;
		if (sdtrace_raise(probes->tracer, request->text, &probe->handle) < 0)
			return refuse(probes, request);
	}
	return true;
}

bool probes_add(struct probes *probes, struct sdtrace *tracer, const struct options *options)
{
	struct sdtrace_table_options table;

	*probes = (struct probes){.tracer = tracer,
				  .verbose = options->verbose,
				  .needs_returns = options->mode == MODE_LATENCY};
	if (answer_describe_table(options, &table) &&
	    sdtrace_table_new(tracer, &table, &probes->table) < 0) {
		report("%s%s", options->under ? "--under: " : "", sdtrace_error(tracer));
		return false;
	}
	if (!add_listed(probes, options) || !add_variants(probes, options))
		return false;
	list_own(probes);
	return add_raises(probes, &options->requests.raises);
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
		const struct probe *other = probes->items[i];

		if (probe_shares_file(probe, other) && !other->raise_only && has_armed_site(other))
			return true;
	}
	return false;
}

static bool has_failed(const struct probes *probes, const struct probe *probe)
{
	/* If the entries match nothing, the returns need no message of their own. */
	if (probe->implied && (!probes->needs_returns || !probe->start ||
			       sdtrace_probe_check(probes->tracer, probe->start->handle) < 0))
		return false;
	return !probe_is_lacking(probes, probe) &&
	       sdtrace_probe_check(probes->tracer, probe->handle) < 0;
}

bool probes_all_match(const struct probes *probes)
{
	for (size_t i = 0; i < probes->count; i++)
		if (has_failed(probes, probes->items[i]))
			return false;
	return !probes->table || sdtrace_table_check(probes->table) == 0;
}

bool probes_check(const struct probes *probes)
{
	bool all_matched = true;

	for (size_t i = 0; i < probes->count; i++) {
		if (has_failed(probes, probes->items[i])) {
			report("%s%s", probes->items[i]->origin, sdtrace_error(probes->tracer));
			all_matched = false;
		}
	}
	if (probes->table && sdtrace_table_check(probes->table) < 0) {
		report("%s", sdtrace_error(probes->tracer));
		all_matched = false;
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
		const struct probe *end = probes->items[i], *start = end->start;

		/* Filters can tell a start from an end at one site, as with a change of state. */
		if (!start || end->implied || start->has_filter || end->has_filter)
			continue;

		const struct sdtrace_site *site = common_site(start, end);

		if (site) {
			report("%sa span has the same probe as a start and as its end: both "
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
	vec_each(probe, probes)
		free(*probe);
	vec_free(probes);
	notes_free(&probes->notes);
	vec_free(&probes->backends_told);
}
