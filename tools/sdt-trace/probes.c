#include "probes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format.h"
#include "probe_text.h"
#include "shipped.h"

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
static void report_wrong_probe(const char *origin, const char *text, const char *message)
{
	static const char prefix[] = "column ";
	bool has_column = starts_with(message, prefix);
	size_t column = has_column ? strtoul(message + strlen(prefix), NULL, 10) : 0;

	report("%s%s", origin, message);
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

/* NULL if the library refuses the text. */
static struct probe_spec *add(struct probes *probes, const char *text, bool raise_only)
{
	struct probe_spec *probe = &probes->items[probes->count];

	if ((raise_only ? sdtrace_raise : sdtrace_add)(probes->tracer, text, &probe->handle) < 0)
		return NULL;
	probe->index = probes->count++;
	probe->raise_only = raise_only;
	probe->has_filter = probe_text_has_filter(text);
	probe->lists_fields = sdtrace_probe_lists_fields(probe->handle);
	sdtrace_probe_set_user(probe->handle, probe);
	return probe;
}

static bool add_all(struct probes *probes, const struct requests *list, bool raise_only)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct request *request = &list->items[i];
		const char *origin = request->origin ? request->origin : "";
		struct probe_spec *probe = add(probes, request->text, raise_only);

		if (!probe) {
			report_wrong_probe(origin, request->text, sdtrace_error(probes->tracer));
			return false;
		}
		probe->origin = origin;
		probe->shipped_file = request->shipped_file;
	}
	return true;
}

/* Their hits are taken for those of their probes. */
static bool add_variants(struct probes *probes, const struct requests *list)
{
	size_t first = probes->count;

	if (!add_all(probes, list, false))
		return false;
	for (size_t i = 0; i < list->count; i++) {
		struct probe_spec *variant = &probes->items[first + i];
		struct probe_spec *probe = &probes->items[list->items[i].variant_of];

		variant->start = probe;
		variant->implied = true;
		sdtrace_probe_set_user(variant->handle, probe);
	}
	return true;
}

static bool add_returns(struct probes *probes, struct probe_spec *entry, const char *fields)
{
	char *text = probe_text_of_returns(sdtrace_probe_text(entry->handle), fields);
	struct probe_spec *probe = add(probes, text, false);

	free(text);
	if (probe) {
		probe->index = entry->index;
		probe->origin = entry->origin;
		probe->start = entry;
		probe->implied = true;
	}
	return probe;
}

static bool pair_for_latency(struct probes *probes, const struct requests *list)
{
	struct probe_spec *items = probes->items;

	probes->needs_returns = true;
	for (size_t i = 0; i < list->count; i++) {
		items[i].start = &items[i - i % 2];
		if (i % 2)
			items[i - 1].is_call = probe_text_is_return_of(list->items[i].text,
								       list->items[i - 1].text);
	}
	if (list->count > 1)
		return true;
	items[0].is_call = true;
	if (add_returns(probes, &items[0], "()"))
		return true;
	report("%s--latency needs the returns too: %s", items[0].origin,
	       sdtrace_error(probes->tracer));
	return false;
}

/* Functions that never return are drawn all the same, so a failure here is none. */
static void pair_for_picture(struct probes *probes, const struct requests *list)
{
	for (size_t i = 0; i < list->count; i++) {
		bool wanted = probe_text_names_entries(list->items[i].text);

		for (size_t j = 0; wanted && j < list->count; j++)
			wanted = !probe_text_is_return_of(list->items[j].text, list->items[i].text);
		if (wanted)
			add_returns(probes, &probes->items[i], "");
	}
}

bool probes_add(struct probes *probes, struct sdtrace *tracer, const struct options *options)
{
	*probes = (struct probes){
		.tracer = tracer,
		.items = allocate(2 * options->probes.count + options->variants.count +
					  options->raises.count,
				  sizeof(struct probe_spec)),
		.verbose = options->verbose,
	};
	if (!add_all(probes, &options->probes, false) ||
	    (options->mode == MODE_LATENCY && !pair_for_latency(probes, &options->probes)))
		return false;
	if (options->format == &tree_format || options->format == &perfetto_format)
		pair_for_picture(probes, &options->probes);
	return add_variants(probes, &options->variants) && add_all(probes, &options->raises, true);
}

static bool has_failed(const struct probes *probes, const struct probe_spec *probe)
{
	/* If the entries match nothing, it is no news that the returns do not. */
	if (probe->implied && (!probes->needs_returns ||
			       sdtrace_probe_check(probes->tracer, probe->start->handle) < 0))
		return false;
	return !shipped_is_lacking(probes, probe) &&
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
		struct probe_spec *probe = &probes->items[i];
		const struct sdtrace_site *site;

		for (; (site = sdtrace_probe_site(probe->handle, probe->sites_told));
		     probe->sites_told++) {
			if (site->mechanism == SDTRACE_SITE_PENDING && !last_time)
				break;
			if (site->note && site->mechanism != SDTRACE_SITE_REFUSED)
				notes_add(&probes->notes, probe, site->name, site->note);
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
	shipped_tell_lacking(probes);
	notes_tell(&probes->notes, probes->verbose);
}

void probes_tell_targets(struct probes *probes)
{
	enum sdtrace_backend usual = sdtrace_get_stats(probes->tracer)->backend;
	struct buffer *told = &probes->backends_told;
	const struct sdtrace_target *target;

	for (size_t i = 0; probes->verbose && (target = sdtrace_get_target(probes->tracer, i));
	     i++) {
		if (i == told->size)
			buffer_add(told, "", 1);
		if ((!target->reason && target->backend == usual) ||
		    told->data[i] == (char)target->backend)
			continue;
		told->data[i] = (char)target->backend;
		report("process %d has the %s backend%s%s", target->pid,
		       sdtrace_backend_name(target->backend), target->reason ? ": " : "",
		       target->reason ? target->reason : "");
	}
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
	const char *backend = sdtrace_backend_name(sdtrace_get_stats(probes->tracer)->backend);
	struct buffer tally = {0};
	size_t unmatched = 0;
	char note[64] = "";

	add_tally(&tally, counts.jump, " jump", " jumps");
	add_tally(&tally, counts.breakpoint, " breakpoint", " breakpoints");
	add_tally(&tally, counts.uprobe, " uprobe", " uprobes");
	add_tally(&tally, counts.refused, " other refused", " others refused");
	buffer_add_text(&tally, tally.size ? ")" : "");
	for (size_t i = 0; i < probes->count; i++)
		unmatched += !probes->items[i].implied &&
			     !shipped_is_lacking(probes, &probes->items[i]) &&
			     !sdtrace_probe_site(probes->items[i].handle, 0);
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
	notes_free(&probes->notes);
	buffer_free(&probes->backends_told);
}
