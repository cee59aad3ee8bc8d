#include "resolve/unknown_names.h"

#include "base/text.h"
#include "dwarf/globals.h"
#include "dwarf/locals.h"
#include "dwarf/variables.h"
#include "lang/parsed.h"
#include "resolve/ranking.h"

#define SITES_SEARCHED 64

void probe_close_names(struct probe_spec *probe)
{
	probe->names_are_found = true;
}

bool probe_has_open_names(const struct probe_spec *probe)
{
	return !probe->names_are_found && probe->clauses.uses.count > 0;
}

void name_tally_add(struct name_tally *tally, const struct probe_spec *probe,
		    struct name_witness site)
{
	const struct site_program *program = plan_program(site.plan);

	/*
	 * A site that only serves pairing has looked nothing up, and neither has one that is
	 * refused.
	 */
	tally->has_sites |= program->counts.lookups > 0;
	for (size_t i = 0; i < program->counts.lookups; i++) {
		const struct lookup *lookup = &program->lookups[i];

		if (lookup->use >= probe->clauses.uses.count)
			continue;

		struct name_verdict *verdict = &tally->uses[lookup->use];

		/* A site with DWARF has more to say than one without. */
		if (lookup->outcome == NAME_FOUND)
			verdict->is_found = true;
		else if (!verdict->lookup || lookup->outcome > verdict->lookup->outcome)
			*verdict = (struct name_verdict){verdict->is_found, site, lookup};
	}
}

/* Returns the first use that no site has, or NULL. */
static const struct name_verdict *first_unknown(const struct name_tally *tally,
						const struct probe_spec *probe)
{
	for (size_t i = 0; i < probe->clauses.uses.count; i++)
		if (tally->uses[i].lookup && !tally->uses[i].is_found)
			return &tally->uses[i];
	return NULL;
}

static const char *reason_of(const struct name_verdict *verdict)
{
	return verdict->witness.plan->program->code.texts + verdict->lookup->reason;
}

int name_tally_check(const struct name_tally *tally, const struct probe_spec *probe,
		     struct error *err)
{
	const struct name_verdict *unknown = first_unknown(tally, probe);

	return unknown ? fail(err, ENOENT, "%s: %s", unknown->witness.name, reason_of(unknown)) : 0;
}

/* ---- The nearest names ---- */

struct search {
	struct glob wanted;
	struct ranking nearest;
};

static struct code_place place_of(const struct probe_spec *probe, const struct site_spec *site)
{
	bool is_entry =
		(probe->kind == PROBE_ENTRY || probe->kind == PROBE_RETURN) && site->flow.function;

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

/*
 * Returns "a.b" if the name `a` stands before a dot, as a package of Go's does; or else the name.
 */
static const char *dotted_name(const struct probe_spec *probe, const struct syntax *name)
{
	const struct clauses *clauses = &probe->clauses;
	const struct syntax *next =
		name->use + 1U < clauses->uses.count ? clauses->uses.items[name->use + 1] : NULL;

	return next && next->operands[0] == name && next->dotted ? next->dotted : name->text;
}

/* False if memory ran out. */
static bool explain(const struct probe_spec *probe, struct object *object,
		    const struct sites *sites, const struct syntax *name, struct error *reason)
{
	bool has_locals =
		name->is_in_entry || (probe->kind != PROBE_MARKER && probe->kind != PROBE_RETURN);
	struct search search = {.wanted = {(char *)name->text, true}};
	size_t searched = 0;

	vec_each(site, sites)
		if (has_locals && plan_program(&site->plan)->counts.lookups &&
		    searched++ < SITES_SEARCHED &&
		    !offer_locals(&search, object, place_of(probe, site)))
			return false;
	object_each_global(object, offer_global, &search);
	search.wanted.text = (char *)dotted_name(probe, name);
	if (search.wanted.text != name->text)
		object_each_global(object, offer_global, &search);
	error_set(reason, ENOENT, "there is no variable '%s' here%s", name->text,
		  searched > 1 && probe->kind != PROBE_RETURN
			  ? ", nor at the probe's other sites in this file"
			  : "");
	ranking_append(&search.nearest, reason);
	return true;
}

/* False if memory ran out. */
static bool replace_reason(struct plan *plan, uint16_t use, const char *reason)
{
	struct ir ir = {0};

	site_program_reopen(plan->program, NULL, NULL, &ir);

	uint32_t text = ir_keep_text(&ir, reason, strlen(reason));

	vec_each(lookup, &ir.lookups)
		if (lookup->use == use)
			lookup->reason = text;
	return plan_make(plan, &ir);
}

/* Other reasons have said what to write instead. */
static bool lacks_advice(const struct name_verdict *verdict)
{
	return verdict->lookup && !verdict->is_found &&
	       verdict->lookup->outcome == NAME_NOT_FOUND &&
	       starts_with(reason_of(verdict), "there is no ") &&
	       strstr(reason_of(verdict), "variable '");
}

int unknown_names_explain(const struct probe_spec *probe, struct object *object,
			  struct sites *sites, struct error *err)
{
	struct name_tally tally = {0};
	struct plan *witnesses[SYNTAX_MAX_USES] = {0};
	struct error reason;

	vec_each(site, sites)
		name_tally_add(&tally, probe, name_witness_of(site));
	/* A new reason makes a new program, so the tally is read first. */
	for (size_t i = 0; i < probe->clauses.uses.count; i++)
		if (lacks_advice(&tally.uses[i]))
			witnesses[i] = (struct plan *)tally.uses[i].witness.plan;
	for (uint16_t i = 0; i < probe->clauses.uses.count; i++)
		if (witnesses[i] &&
		    !(explain(probe, object, sites, probe->clauses.uses.items[i], &reason) &&
		      replace_reason(witnesses[i], i, reason.text)))
			return fail_memory(err);
	return 0;
}
