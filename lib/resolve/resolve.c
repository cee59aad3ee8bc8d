#include "resolve/resolve.h"

#include "analysis/function_exits.h"
#include "base/shared.h"
#include "base/shortage.h"
#include "base/text.h"
#include "elf/go.h"
#include "elf/instructions.h"
#include "elf/rseq.h"
#include "elf/xray.h"
#include "resolve/caller_sites.h"
#include "resolve/code_sites.h"
#include "resolve/entries.h"
#include "resolve/ifunc.h"
#include "resolve/inlined.h"
#include "resolve/instructions.h"
#include "resolve/lines.h"
#include "resolve/markers.h"
#include "resolve/namesakes.h"
#include "resolve/returns.h"
#include "resolve/unknown_names.h"
#include "resolve/unseen_copies.h"

/* At one address, a function that was named for itself comes before an IFUNC's candidate. */
static int compare_subjects(const void *a, const void *b)
{
	const struct subject *left = a, *right = b;

	return left->start != right->start ? COMPARE(left->start, right->start)
					   : COMPARE(left->resolver, right->resolver);
}

static int gather_subjects(struct code_search *search, const struct function_matches *matches)
{
	struct subjects *subjects = &search->subjects;
	uint64_t last = UINT64_MAX;
	bool has_ifuncs = false;

	vec_each(match, matches) {
		struct subject subject = {match->name, match->link_address, match->size, 0};
		int result = 0;

		has_ifuncs |= match->is_ifunc;
		if (match->is_ifunc)
			result =
				ifunc_expand(search, match->name, match->link_address, match->size);
		else if (!vec_push(subjects, subject))
			result = fail_memory(search->err);
		if (result < 0)
			return result;
	}
	if (has_ifuncs)
		vec_sort(subjects, compare_subjects);
	vec_keep(subject, subjects, subject->start != last && (last = subject->start, true));
	return subjects_drop_wrappers(search);
}

/*
 * The sites that show an IFUNC's choice go last. A reader may meet a site's record before it has
 * heard of the later sites in the list, and it needs the implementations' sites to judge a choice.
 */
static int append_choices(struct sites *out, struct sites *choices, struct error *err)
{
	out->overflowed |= choices->overflowed;
	vec_each(site, choices) {
		if (!sites_push(out, *site))
			return fail_memory(err);
		*site = (struct site_spec){0};
	}
	return 0;
}

/* Go reuses the descriptor of a goroutine that has ended, but never its number. */
static bool add_goroutine_ids(const struct object *object, struct sites *sites)
{
	struct fetch id = flow_goroutine_stack_top();

	id.offset = object_goroutine_id_offset(object);
	vec_each(site, sites) {
		struct flow *flow = &site->flow;

		flow->has_goroutine_id = id.offset && flow->moving_stack && flow->role < ROLE_HIT &&
					 flow->own_fields < PLAN_OWN_FIELDS;
		if (flow->has_goroutine_id && !site_add_own_field(site, id))
			return false;
	}
	return true;
}

/*
 * Notes the sites that XRay may overwrite. An entry's site lies past its sled, but a return is the
 * first instruction of a sled.
 */
static bool note_sleds(const struct object *object, struct sites *sites)
{
	AUTO_VEC VEC(uint64_t) sleds = {0};
	uint64_t sled;

	for (size_t at = 0; object_next_sled(object, &at, &sled);)
		if (!vec_push(&sleds, sled))
			return false;
	vec_sort(&sleds, compare_u64);
	vec_each(site, sites)
		if (sleds.count &&
		    bsearch(&site->link_address, sleds.items, sleds.count, sizeof(sled),
			    compare_u64) &&
		    !site_add_note(site, strdup("XRay overwrites this site if it is switched on, "
						"and later hits are missed")))
			return false;
	return true;
}

static int resolve_code(const struct probe_spec *probe, struct object *object,
			struct matched_code *matched, struct sites *out, struct error *err)
{
	struct sites choices = {0};
	const struct function_matches *matches = &matched->symbols;
	AUTO_INLINED struct inlined_matches inlined = {0};
	uint32_t group = FIRST_INLINED_GROUP;
	int result = matched_code_find(matched, probe, object, err);

	if (result == 0)
		result = inlined_match(probe, object, matches, &inlined, err);
	if (result < 0 || (probe->kind != PROBE_ADDRESS && matches->count == 0 &&
			   !inlined_matches_exist(&inlined)))
		return result;

	struct code_search search = {probe, object, matched->functions, .out = &choices,
				     .err = err};

	if (!search.functions.decoder)
		result = functions_open(&search.functions, err);
	if (result == 0)
		result = gather_subjects(&search, matches);
	search.out = out;
	if (result == 0 && probe->kind == PROBE_ENTRY)
		result = resolve_entries(&search);
	else if (result == 0 && probe->kind == PROBE_RETURN)
		result = resolve_returns(&search);
	else if (result == 0)
		result = resolve_instructions(&search);
	if (result == 0 && !probe->symbols_only)
		result = sites_note_folding(&search, &matched->folding);
	if (result == 0 && inlined.name)
		result = resolve_unseen_copies(&search, &inlined, &group);
	if (result == 0 && inlined.name)
		result = resolve_copies(&search, &inlined, &group);
	if (result == 0)
		result = append_choices(out, &choices, err);
	if (result == 0 && !(add_goroutine_ids(object, out) && note_sleds(object, out)))
		result = fail_memory(err);
	sites_free(&choices);
	matched->functions = search.functions;
	code_search_free(&search);
	return result;
}

static int resolve_places(const struct probe_spec *probe, struct object *object, struct sites *out,
			  struct error *err)
{
	int result = (probe->kind == PROBE_LINE ? resolve_line : resolve_markers)(probe, object,
										  out, err);

	vec_each(site, out)
		site->kind = probe->kind == PROBE_LINE ? SDTRACE_KIND_LINE : SDTRACE_KIND_MARKER;
	return result;
}

static const char *why_untouchable(struct object *object, uint64_t link_address)
{
	struct code_context place;

	return object_code_context(object, link_address, &place) ? code_why_no_probe(place) : NULL;
}

/* False if memory ran out. */
static bool refuse(struct site_spec *site, const char *reason)
{
	return !reason || site->refusal || (site->refusal = strdup(reason));
}

static int refuse_in_sequences(struct object *object, struct site_spec *sites, size_t count,
			       struct error *err)
{
	struct code_range sequence;
	bool ok = true;

	for (size_t at = 0; object_next_sequence(object, &at, &sequence);)
		for (size_t i = 0; ok && i < count; i++)
			if (code_range_has(&sequence, sites[i].link_address))
				ok = refuse(&sites[i],
					    "it is inside a restartable sequence, which a "
					    "probe would break");
	for (size_t i = 0; ok && i < count; i++)
		ok = refuse(&sites[i], why_untouchable(object, sites[i].link_address));
	return ok ? 0 : fail_memory(err);
}

/* Replaces too many sites by one refused site, so that the user is told as of any other refusal. */
static int refuse_all(const struct object *object, struct sites *sites, struct error *err)
{
	const struct site_spec *first = sites->items;
	struct site_spec site = {
		.name = shared_hold(first->name),
		.refusal = format_new("the probe has more than %d sites, or %d fields at its sites "
				      "together, in %s; narrow the pattern or list fewer fields",
				      SITES_MAX, SITES_MAX_FIELDS, object_path(object)),
		.link_address = first->link_address,
		.file_offset = first->file_offset,
		.kind = first->kind,
	};

	sites_free(sites);
	if (site.name && site.refusal && sites_push(sites, site))
		return 0;
	site_free(&site);
	return fail_memory(err);
}

static int finish(struct object *object, int result, struct sites *sites, struct error *err)
{
	if (result == 0 && sites->count)
		result = refuse_in_sequences(object, sites->items, sites->count, err);
	result = object_vouch(object, result, err);
	if (result < 0)
		sites_free(sites);
	return result;
}

int probe_resolve_next(const struct probe_spec *probe, struct object *object,
		       struct matched_code *matched, struct sites *out, struct error *err)
{
	if (!probe_matches_file(probe, object))
		return 0;
	shortage_watch();

	int result = probe->kind == PROBE_MARKER || probe->kind == PROBE_LINE
			     ? resolve_places(probe, object, out, err)
			     : resolve_code(probe, object, matched, out, err);

	if (sites_are_too_many(out))
		result = refuse_all(object, out, err);
	if (result == 0 && probe_has_open_names(probe))
		result = unknown_names_explain(probe, object, out, err);

	uint64_t file = hash_bytes(0, object_path(object), strlen(object_path(object)));

	vec_each(site, out)
		site->flow.scope = hash_mix(file, site->flow.group);
	result = finish(object, result, out, err);
	if (result < 0)
		matched_code_free(matched);
	return result;
}

int probe_resolve(const struct probe_spec *probe, struct object *object, struct sites *out,
		  struct error *err)
{
	struct matched_code matched = {0};
	int result = probe_resolve_next(probe, object, &matched, out, err);

	matched_code_free(&matched);
	return result;
}

int probe_resolve_caller(const struct probe_spec *probe, struct object *origin,
			 const struct site_spec *departure, struct object *object,
			 uint64_t return_address, struct sites *out, struct error *err)
{
	struct code_search search = {.probe = probe,
				     .object = object,
				     .functions.object = object,
				     .out = out,
				     .err = err};

	shortage_watch();

	int result = functions_open(&search.functions, err);

	if (result == 0)
		result = resolve_caller(&search, origin, departure, return_address);
	functions_close(&search.functions);
	code_search_free(&search);
	return finish(object, result, out, err);
}
