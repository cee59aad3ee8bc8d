#include "sdt-trace/tracing/sites.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/ranges.h"

#define REFUSALS_SHOWN 5

/* A marker that is only raised gives no hits, so nobody misses it. */
static bool is_untold_lack(const struct probes *probes, const struct probe *probe)
{
	return !probe->told_lacking && !probe->raise_only && probe_is_lacking(probes, probe);
}

static void tell_of_file(struct probes *probes, const struct probe *first)
{
	struct buffer names = {0};

	for (size_t i = 0; i < probes->count; i++) {
		struct probe *probe = probes->items[i];

		if (!probe_shares_file(first, probe) || !is_untold_lack(probes, probe))
			continue;
		probe->told_lacking = true;
		buffer_add_text(&names, names.count ? ", " : "");
		buffer_add_text(&names, probe->name);
	}
	report("%s: the target lacks %.*s; its other markers are traced", first->shipped_file,
	       (int)names.count, names.items);
	vec_free(&names);
}

static void tell_lacking(struct probes *probes)
{
	for (size_t i = 0; i < probes->count; i++)
		if (is_untold_lack(probes, probes->items[i]))
			tell_of_file(probes, probes->items[i]);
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

void sites_tell(struct probes *probes, bool last_time)
{
	for (size_t i = 0; i < probes->count; i++) {
		struct probe *probe = probes->items[i];
		const struct sdtrace_site *site;

		for (; (site = sdtrace_probe_site(probe->handle, probe->sites_told));
		     probe->sites_told++) {
			if (site->mechanism == SDTRACE_SITE_PENDING && !last_time)
				break;
			if (site->note && site->mechanism != SDTRACE_SITE_REFUSED)
				probes_add_note(probes, probe, site->name, site->note);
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
	tell_lacking(probes);
	notes_tell(&probes->notes, probes->verbose);
}

void sites_tell_targets(struct probes *probes)
{
	enum sdtrace_backend usual = sdtrace_get_stats(probes->tracer)->backend;
	struct buffer *told = &probes->backends_told;
	const struct sdtrace_target *target;

	for (size_t i = 0; probes->verbose && (target = sdtrace_get_target(probes->tracer, i));
	     i++) {
		if (i == told->count)
			buffer_add(told, "", 1);
		if ((!target->reason && target->backend == usual) ||
		    told->items[i] == (char)target->backend)
			continue;
		told->items[i] = (char)target->backend;
		report("process %d has the %s backend%s%s", target->pid,
		       sdtrace_backend_name(target->backend), target->reason ? ": " : "",
		       target->reason ? target->reason : "");
	}
}

/* Where probes disagree about a site, it counts as armed, and by the dearer mechanism. */
static const enum sdtrace_mechanism counted[] = {SDTRACE_SITE_BREAKPOINT, SDTRACE_SITE_UPROBE,
						 SDTRACE_SITE_JUMP, SDTRACE_SITE_REFUSED};

#define KINDS (sizeof(counted) / sizeof(counted[0]))

/* Each is a file offset times KINDS, plus a position in `counted`. */
struct file_places {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

struct places {
	struct bytes_map files; /* their places, by name */
	const char *last_file;
	struct file_places *last;
};

static void add_place(struct places *places, const struct sdtrace_site *site)
{
	uint32_t kind = 0;

	while (kind < KINDS && counted[kind] != site->mechanism)
		kind++;
	if (kind == KINDS || site->auxiliary)
		return;
	if (!places->last || site->file != places->last_file) {
		places->last_file = site->file;
		places->last = or_exit(bytes_map_obtain(&places->files, site->file,
							strlen(site->file), sizeof(*places->last)));
	}
	if (!vec_push(places->last, site->file_offset * KINDS + kind))
		or_exit(NULL);
}

struct site_counts sites_count(const struct probes *probes)
{
	struct places places = {0};
	const struct sdtrace_site *site;
	struct file_places *file;
	size_t counts[KINDS] = {0};

	for (size_t i = 0; i < probes->count && !probes->items[i]->raise_only; i++)
		for (size_t j = 0; (site = sdtrace_probe_site(probes->items[i]->handle, j)); j++)
			add_place(&places, site);
	bytes_map_each(file, &places.files) {
		ranges_sort(file);
		vec_each(place, file)
			counts[*place % KINDS] +=
				place == file->items || place[-1] / KINDS != *place / KINDS;
		vec_free(file);
	}
	bytes_map_free(&places.files);
	return (struct site_counts){.breakpoint = counts[0],
				    .uprobe = counts[1],
				    .jump = counts[2],
				    .refused = counts[3]};
}

static void add_tally(struct buffer *text, size_t count, const char *one, const char *several)
{
	if (!count)
		return;
	buffer_add_text(text, text->count ? ", " : " (");
	buffer_add_unsigned(text, count);
	buffer_add_text(text, count == 1 ? one : several);
}

void sites_announce(const struct probes *probes)
{
	struct site_counts counts = sites_count(probes);
	size_t armed = counts.jump + counts.breakpoint + counts.uprobe;
	const char *backend = sdtrace_backend_name(sdtrace_get_stats(probes->tracer)->backend);
	struct buffer tally = {0};
	size_t unmatched = 0;
	char note[64] = "";

	add_tally(&tally, counts.jump, " jump", " jumps");
	add_tally(&tally, counts.breakpoint, " breakpoint", " breakpoints");
	add_tally(&tally, counts.uprobe, " uprobe", " uprobes");
	add_tally(&tally, counts.refused, " other refused", " others refused");
	buffer_add_text(&tally, tally.count ? ")" : "");
	for (size_t i = 0; i < probes->count; i++)
		unmatched += !probes->items[i]->implied &&
			     !probe_is_lacking(probes, probes->items[i]) &&
			     !sdtrace_probe_site(probes->items[i]->handle, 0);
	if (unmatched)
		snprintf(note, sizeof(note), "; %zu probe%s no match yet", unmatched,
			 unmatched == 1 ? " has" : "s have");
	report("tracing %zu site%s%.*s with the %s backend%s", armed, plural(armed),
	       (int)tally.count, tally.items, backend, note);
	vec_free(&tally);
}

size_t sites_name_width(const struct probes *probes)
{
	const struct sdtrace_site *site;
	size_t widest = 0;

	for (size_t i = 0; i < probes->count && !probes->items[i]->raise_only; i++) {
		if (probes->items[i]->index == PROBE_OF_TABLE)
			continue;
		for (size_t j = 0; (site = sdtrace_probe_site(probes->items[i]->handle, j)); j++) {
			size_t width = terminal_width(site->name, strlen(site->name));

			if (width > widest && !site->auxiliary)
				widest = width;
		}
	}
	return widest;
}
