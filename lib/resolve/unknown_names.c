#include "resolve/unknown_names.h"

#include "base/text.h"
#include "dwarf/globals.h"
#include "dwarf/locals.h"
#include "dwarf/variables.h"
#include "lang/parsed.h"
#include "resolve/ranking.h"

#define SITES_SEARCHED 64

static size_t request_count(const struct probe_spec *probe)
{
	return probe->fields.count + probe->filter_fields.count;
}

static const struct field_request *request_at(const struct probe_spec *probe, size_t index)
{
	return index < probe->fields.count
		       ? &probe->fields.items[index]
		       : &probe->filter_fields.items[index - probe->fields.count];
}

/* A program has a lookup for each listed field, and then for each of the filter's. */
static const struct lookup *lookup_at(const struct plan *plan, size_t index)
{
	return &plan->program->lookups[index];
}

void probe_close_names(struct probe_spec *probe)
{
	probe->names_are_found = true;
}

bool probe_has_open_names(const struct probe_spec *probe)
{
	for (size_t i = 0; !probe->names_are_found && i < request_count(probe); i++)
		if (request_at(probe, i)->value.source == SOURCE_VARIABLE ||
		    request_at(probe, i)->length.source == SOURCE_VARIABLE)
			return true;
	return false;
}

/* A site that only serves pairing lacks the probe's fields, and so may one that is refused. */
static bool has_fields(const struct probe_spec *probe, struct name_witness site)
{
	return request_count(probe) &&
	       plan_program(site.plan)->counts.lookups == request_count(probe);
}

void name_tally_add(struct name_tally *tally, const struct probe_spec *probe,
		    struct name_witness site)
{
	if (!has_fields(probe, site))
		return;
	tally->has_sites = true;
	for (size_t i = 0; i < request_count(probe); i++) {
		struct name_witness *witness = &tally->witnesses[i];
		enum name_lookup lookup = lookup_at(site.plan, i)->outcome;

		/* A site with DWARF has more to say than one without. */
		if (lookup == NAME_FOUND)
			tally->found |= UINT32_C(1) << i;
		else if (!witness->plan || lookup > lookup_at(witness->plan, i)->outcome)
			*witness = site;
	}
}

static bool is_unknown(const struct name_tally *tally, size_t index)
{
	return tally->witnesses[index].plan && !(tally->found >> index & 1);
}

int name_tally_check(const struct name_tally *tally, const struct probe_spec *probe,
		     struct error *err)
{
	for (size_t i = 0; i < request_count(probe); i++)
		if (is_unknown(tally, i))
			return fail(err, ENOENT, "%s: %s", tally->witnesses[i].name,
				    tally->witnesses[i].plan->program->code.texts +
					    lookup_at(tally->witnesses[i].plan, i)->reason);
	return 0;
}

/* ---- The nearest names ---- */

struct search {
	struct glob wanted;
	struct ranking nearest;
};

static struct code_place place_of(const struct probe_spec *probe, const struct site_spec *site)
{
	bool is_entry = probe->kind == PROBE_ENTRY && site->flow.function;

	return (struct code_place){
		.link_address = is_entry ? site->flow.function : site->link_address,
		.line = probe->kind == PROBE_LINE ? (uint32_t)probe->number : 0,
		.at_start = is_entry,
	};
}

/* Among thousands of globals some are always nearest, so only near ones count. */
static void offer_global(void *context, const char *name)
{
	struct search *search = context;
	size_t length = strlen(search->wanted.text),
	       distance = glob_distance(&search->wanted, name);

	if (distance <= (length + 1) / 3 && strlen(name) <= 2 * length)
		ranking_offer(&search->nearest, distance, NULL, name);
}

static bool offer_locals(struct search *search, struct object *object, struct code_place place)
{
	AUTO_VEC struct variables locals = {0};

	if (!object_locals(object, &place, &locals))
		return false;
	vec_each(local, &locals)
		if (local->name)
			ranking_offer(&search->nearest, glob_distance(&search->wanted, local->name),
				      NULL, local->name);
	return true;
}

/* A field can name two variables: an address and a length. */
static const char *missing_name(const struct field_request *request, struct object *object,
				struct code_place place)
{
	struct variable variable;

	if (request->value.source != SOURCE_VARIABLE)
		return request->length.name;
	if (request->length.source != SOURCE_VARIABLE)
		return request->value.name;
	object_variable(object, &place, request->value.name, &variable);
	return variable.lookup == NAME_FOUND ? request->length.name : request->value.name;
}

/* False if memory ran out. */
static bool explain(const struct probe_spec *probe, struct object *object,
		    const struct sites *sites, const struct site_spec *witness, size_t index)
{
	const char *name = missing_name(request_at(probe, index), object, place_of(probe, witness));
	struct search search = {.wanted = {(char *)name, true}};
	struct site_spec *changed = &sites->items[witness - sites->items];
	struct error reason;
	size_t searched = 0;

	vec_each(site, sites)
		if (has_fields(probe, name_witness_of(site)) && searched++ < SITES_SEARCHED &&
		    !offer_locals(&search, object, place_of(probe, site)))
			return false;
	object_each_global(object, offer_global, &search);
	error_set(&reason, ENOENT, "there is no variable '%s' here%s", name,
		  searched > 1 ? ", nor at the probe's other sites in this file" : "");
	ranking_append(&search.nearest, &reason);

	struct ir ir = {0};

	site_program_reopen(changed->plan.program, NULL, NULL, &ir);

	uint32_t text = ir_keep_text(&ir, reason.text, strlen(reason.text));

	if (!ir.out_of_memory)
		ir.lookups.items[index].reason = text;
	return plan_make(&changed->plan, &ir);
}

int unknown_names_explain(const struct probe_spec *probe, struct object *object,
			  struct sites *sites, struct error *err)
{
	struct name_tally tally = {0};

	vec_each(site, sites)
		name_tally_add(&tally, probe, name_witness_of(site));
	for (size_t i = 0; i < request_count(probe); i++)
		if (is_unknown(&tally, i) &&
		    lookup_at(tally.witnesses[i].plan, i)->outcome == NAME_NOT_FOUND &&
		    !explain(probe, object, sites,
			     container_of(tally.witnesses[i].plan, const struct site_spec, plan),
			     i))
			return fail_memory(err);
	return 0;
}
