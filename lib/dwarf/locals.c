#include "dwarf/locals.h"

#include "dwarf/coverage.h"
#include "dwarf/die.h"
#include "dwarf/globals.h"
#include "dwarf/internal.h"
#include "dwarf/locations.h"
#include "dwarf/parameters.h"
#include "dwarf/subprogram.h"
#include "dwarf/types.h"

/*
 * The scopes around a place, from the function inwards: its blocks and the copies inlined in them.
 */
struct scopes {
	struct location_query query;
	const struct code_place *place;
	Dwarf_Die path[DIE_MAX_DEPTH];
	size_t count;
	size_t frame; /* the position of the innermost function */
};

static bool is_scope(int tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool child_around(Dwarf_Die *parent, const struct code_place *place, Dwarf_Die *out)
{
	die_each_child(child, parent) {
		int tag = dwarf_tag(&child);

		if ((is_scope(tag) || (tag == DW_TAG_inlined_subroutine && !place->frame)) &&
		    dwarf_haspc(&child, place->link_address) > 0) {
			*out = child;
			return true;
		}
	}
	return false;
}

static bool scopes_find(struct object *object, const struct code_place *place, struct scopes *out)
{
	struct subprogram *subprogram = subprogram_at(object, place->link_address);

	*out = (struct scopes){
		.query = location_query_at(object, subprogram, place->link_address,
					   place->line ? place->view : VIEW_LAST),
		.place = place,
	};
	if (!subprogram)
		return false;
	out->path[out->count++] = subprogram->die;
	/*
	 * At its start, a function's own names come first, even if inlined code starts there too.
	 */
	while (!place->at_start && out->count < ARRAY_SIZE(out->path)) {
		Dwarf_Die *last = &out->path[out->count - 1], *next = last + 1;

		if (!(dwarf_dieoffset(last) < place->frame
			      ? die_child_towards(last, place->frame, next)
			      : child_around(last, place, next)))
			break;
		if (dwarf_tag(next) == DW_TAG_inlined_subroutine)
			out->frame = out->count;
		out->count++;
	}
	return true;
}

static const char *name_of(Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	return name && name[0] == '&' ? name + 1 : name;
}

static bool is_listed(const struct variables *variables, size_t from, const char *name)
{
	for (size_t i = from; i < variables->count; i++)
		if (variables->items[i].name && !strcmp(variables->items[i].name, name))
			return true;
	return false;
}

struct search {
	const struct scopes *scopes;
	const char *name; /* the only name that is wanted, or NULL */
	uint32_t line;	  /* or 0 */
	struct variables *found;
	size_t first; /* the position in `found` at which this search began */
	bool failed;
};

static bool is_visible(const struct search *search, Dwarf_Die *die)
{
	const char *name = name_of(die);
	int tag = dwarf_tag(die);

	if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) || !name ||
	    (search->name && strcmp(name, search->name) != 0) ||
	    dwarf_hasattr(die, DW_AT_declaration))
		return false;
	/*
	 * Variables that the compiler made up, such as __func__ and Go's ~r0, are found only by
	 * name.
	 */
	if (!search->name && (name[0] == '~' || name[0] == '.' ||
			      (tag == DW_TAG_variable && die_flag(die, DW_AT_artificial))))
		return false;
	if (tag == DW_TAG_variable && search->line &&
	    die_number(die, DW_AT_decl_line, 0) > search->line)
		return false;
	return !is_listed(search->found, search->first, name);
}

/* A line's site comes before its statements, and a stack slot holds garbage until they run. */
static bool is_unassigned(const struct search *search, Dwarf_Die *die,
			  const struct variable *variable)
{
	return search->line && dwarf_tag(die) == DW_TAG_variable && !location_is_list(die) &&
	       die_number(die, DW_AT_decl_line, 0) == search->line &&
	       variable_is_readable(variable) && variable_registers(variable);
}

static bool visit(void *context, Dwarf_Die *die)
{
	struct search *search = context;

	if (is_visible(search, die)) {
		struct variable variable;

		variable_locate(&search->scopes->query, die, &variable);
		if (is_unassigned(search, die, &variable))
			variable_refuse(&variable, "this line declares it, and has not run yet; "
						   "probe the next");
		search->failed |= !vec_push(search->found, variable);
	}
	return dwarf_tag(die) == DW_TAG_GNU_formal_parameter_pack;
}

/*
 * Static variables, and those that an inlined copy has lost, are listed only in the abstract
 * origin.
 */
static void search_scopes(struct search *search, size_t from, size_t to)
{
	for (size_t i = to; i-- > from;) {
		Dwarf_Die scope = search->scopes->path[i], origin = die_origin(&scope);

		die_walk(&scope, visit, search);
		if (origin.addr != scope.addr)
			die_walk(&origin, visit, search);
	}
}

static void search_frame(struct search *search)
{
	const struct scopes *scopes = search->scopes;
	struct variables *found = search->found;

	if (scopes->place->at_start) {
		search->failed = !object_parameters(scopes->query.object,
						    scopes->place->link_address, found);
		if (search->name)
			vec_keep(each, found, each->name && !strcmp(each->name, search->name));
	}
	search_scopes(search, scopes->frame, scopes->count);
}

bool object_locals(struct object *object, const struct code_place *place, struct variables *out)
{
	struct scopes scopes;
	struct search search = {&scopes, NULL, place->line, out, out->count, false};

	if (scopes_find(object, place, &scopes))
		search_frame(&search);
	return !search.failed;
}

void object_variable(struct object *object, const struct code_place *place, const char *name,
		     struct variable *out)
{
	AUTO_VEC struct variables found = {0};
	struct scopes scopes;
	struct search search = {&scopes, name, place->line, &found, 0, false};

	if (scopes_find(object, place, &scopes))
		search_frame(&search);
	if (!search.failed && found.count == 0) {
		if (global_find(object, scopes.query.subprogram, name, out))
			return;
		search.line = 0;
		search_scopes(&search, 0, scopes.frame);
	}
	if (!search.failed && found.count > 0) {
		*out = found.items[0];
		return;
	}
	/* Where split DWARF is missing, the name may well be that of a local. */
	if (!search.failed && !object_missing_dwarf_at(object, place->link_address) &&
	    global_find_symbol(object, name, out))
		return;
	*out = (struct variable){.value.type = SDTRACE_TYPE_UNSIGNED};

	/* A global may belong to any unit, so any missing split DWARF could hide it. */
	const char *missing = scopes.count > 0
				      ? object_missing_dwarf(object)
				      : object_missing_dwarf_at(object, place->link_address);

	if (!search.failed)
		out->lookup = missing || scopes.count == 0 ? NAME_NOT_DESCRIBED : NAME_NOT_FOUND;
	if (search.failed)
		variable_refuse(out, "memory ran out while '%.60s' was looked up", name);
	else if (missing)
		variable_refuse(out, "'%.30s' is not known: %s; --debug-dir says where to look",
				name, missing);
	else if (scopes.count > 0)
		variable_refuse(out, "there is no variable '%.60s' here", name);
	else
		variable_refuse(out,
				"no DWARF describes this code, so '%.50s' is not known; build it "
				"with -g, or install its debug file",
				name);
}
