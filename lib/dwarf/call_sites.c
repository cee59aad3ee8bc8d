/*
 * DWARF lists each call under its caller, so finding those of one function would mean reading all
 * of it. The code is searched for them instead, and only the functions that have one are read.
 */
#include "dwarf/call_sites.h"

#include "dwarf/callers.h"
#include "dwarf/die.h"
#include "dwarf/subprogram.h"
#include "elf/symbols.h"

#define MAX_TAIL_CALLEES 32

#define TEXT_OF(number) #number
#define TOO_MANY(limit) \
	OPTIMISED_OUT ", and its function is called from more than " TEXT_OF(limit) " places"

static bool is_call_site(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

static bool may_hold_calls(Dwarf_Die *die)
{
	return !is_call_site(die) && dwarf_tag(die) != DW_TAG_subprogram;
}

/* Before DWARF 5 gave these attributes their names, GNU had others for them. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned int standard, unsigned int older,
			       Dwarf_Attribute *out)
{
	return dwarf_attr(die, standard, out) ? out : dwarf_attr(die, older, out);
}

static bool is_tail_call(Dwarf_Die *site)
{
	return dwarf_hasattr(site, DW_AT_call_tail_call) ||
	       dwarf_hasattr(site, DW_AT_GNU_tail_call);
}

/* ---- Tail calls ---- */

/* The functions that may run in the frame of the first. */
struct tail_callees {
	struct object *object;
	struct subprogram *items[MAX_TAIL_CALLEES];
	size_t count;
	bool may_come_back;
};

static struct subprogram *callee_of(struct object *object, Dwarf_Die *site)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr base, start, end;
	struct symbol symbol;
	Dwarf_Die callee;

	if (!dwarf_formref_die(either(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute),
			       &callee))
		return NULL;
	if (dwarf_ranges(&callee, 0, &base, &start, &end) > 0)
		return subprogram_described(object, start);

	const char *name = die_linkage_name(&callee);

	if (!name)
		name = dwarf_diename(&callee);
	return name && object_find_symbol(symbols_richest(object), name, &symbol) == 0
		       ? subprogram_described(object, symbol.link_address)
		       : NULL;
}

static bool add_tail_callee(void *context, Dwarf_Die *die, size_t depth)
{
	struct tail_callees *callees = context;

	(void)depth;
	if (!is_call_site(die) || !is_tail_call(die))
		return may_hold_calls(die);

	struct subprogram *callee = callee_of(callees->object, die);

	for (size_t i = 1; i < callees->count; i++)
		if (callees->items[i] == callee)
			return false;
	if (!callee || callee == callees->items[0] || callees->count == MAX_TAIL_CALLEES)
		callees->may_come_back = true;
	else
		callees->items[callees->count++] = callee;
	return false;
}

static bool lists_tail_calls(Dwarf_Die *function)
{
	static const unsigned int promises[] = {DW_AT_call_all_calls, DW_AT_call_all_tail_calls,
						DW_AT_GNU_all_call_sites,
						DW_AT_GNU_all_tail_call_sites};

	for (size_t i = 0; i < ARRAY_SIZE(promises); i++)
		if (dwarf_hasattr(function, promises[i]))
			return true;
	return false;
}

/* If it can, the function may run with other arguments than those that its return address tells. */
static bool may_tail_call_itself(struct object *object, struct subprogram *subprogram)
{
	struct tail_callees callees = {.object = object, .items = {subprogram}, .count = 1};

	for (size_t i = 0; i < callees.count && !callees.may_come_back; i++) {
		if (!lists_tail_calls(&callees.items[i]->die))
			return true;
		die_walk_nested(&callees.items[i]->die, add_tail_callee, &callees);
	}
	return callees.may_come_back;
}

/* ---- Calls ---- */

struct site_search {
	struct object *object;
	struct call_sites *sites;
	struct call_site next;
	size_t matches;
};

static bool match_site(void *context, Dwarf_Die *die, size_t depth)
{
	struct site_search *search = context;
	Dwarf_Attribute attribute;
	Dwarf_Addr address;

	(void)depth;
	if (is_call_site(die) && !is_tail_call(die) &&
	    dwarf_formaddr(either(die, DW_AT_call_return_pc, DW_AT_low_pc, &attribute), &address) ==
		    0 &&
	    address == search->next.return_address) {
		search->next.die = *die;
		search->matches++;
	}
	return may_hold_calls(die);
}

static bool add_site(void *context, uint64_t return_address)
{
	struct site_search *search = context;
	struct call_sites *sites = search->sites;

	for (size_t i = 0; i < sites->count; i++)
		if (sites->items[i].return_address == return_address)
			return true;
	search->next =
		(struct call_site){.return_address = return_address,
				   .caller = subprogram_at(search->object, return_address - 1)};
	search->matches = 0;
	if (search->next.caller)
		die_walk_nested(&search->next.caller->die, match_site, search);
	if (search->matches != 1)
		return true;
	if (sites->count == CALL_SITES_MAX)
		sites->problem = TOO_MANY(CALL_SITES_MAX);
	else
		sites->items[sites->count++] = search->next;
	return !sites->problem;
}

const struct call_sites *call_sites_of(struct object *object, struct subprogram *subprogram)
{
	static const struct call_sites no_memory = {
		.problem = "memory ran out while its callers were looked for"};

	if (subprogram->call_sites)
		return subprogram->call_sites;

	struct site_search search = {.object = object, .sites = calloc(1, sizeof(*search.sites))};

	if (!search.sites)
		return &no_memory;
	if (may_tail_call_itself(object, subprogram))
		search.sites->problem = OPTIMISED_OUT ", and a tail call may have changed what its "
						      "caller passed";
	else
		callers_each(object, subprogram->first.start, add_site, &search);
	return subprogram->call_sites = search.sites;
}

static bool passes(Dwarf_Die *parameter, struct passed_value wanted)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;
	Dwarf_Op *ops;
	size_t count;
	uint64_t number;

	if (wanted.parameter)
		return dwarf_formref_die(either(parameter, DW_AT_call_parameter,
						DW_AT_abstract_origin, &attribute),
					 &origin) &&
		       origin.addr == wanted.parameter;
	return dwarf_attr(parameter, DW_AT_location, &attribute) &&
	       dwarf_getlocation(&attribute, &ops, &count) == 0 && count == 1 &&
	       op_names_register(ops, &number) && number == wanted.number;
}

bool call_site_value(const struct call_site *site, struct passed_value wanted, Dwarf_Attribute *out)
{
	Dwarf_Die call = site->die;

	die_each_child(parameter, &call)
		if (passes(&parameter, wanted))
			return either(&parameter, DW_AT_call_value, DW_AT_GNU_call_site_value, out);
	return false;
}
