#include "dwarf/die.h"

#include "base/text.h"
#include "dwarf/internal.h"

Dwarf_Die *die_first_child(Dwarf_Die *parent, Dwarf_Die *out)
{
	return dwarf_child(parent, out) == 0 ? out : NULL;
}

Dwarf_Die *die_next_sibling(Dwarf_Die *die)
{
	const char *before = die->addr;

	return dwarf_siblingof(die, die) == 0 && (const char *)die->addr > before ? die : NULL;
}

/* Children lie in order, so an entry is within the last that starts at or before it. */
bool die_child_towards(Dwarf_Die *parent, Dwarf_Off offset, Dwarf_Die *out)
{
	bool found = false;

	die_each_child(child, parent) {
		if (dwarf_dieoffset(&child) > offset)
			break;
		*out = child;
		found = true;
	}
	return found;
}

/*
 * Steps to the next sibling, or to that of an ancestor, and returns the new depth. libdw finds a
 * sibling by reading all that lies between, so a deep walk would read an entry once for each level
 * above it. But at the end of a list libdw says where the list ends, and what follows there is the
 * parent's sibling or the end of the parent's list.
 */
static size_t walk_on(Dwarf_Die *path, size_t depth)
{
	Dwarf_Die next = {0};
	int result = dwarf_siblingof(&path[depth - 1], &next);

	for (char *end = next.addr; result == 1 && end && --depth > 0; end++) {
		next = (Dwarf_Die){.addr = end + 1, .cu = path[0].cu};
		result = dwarf_tag(&next) == DW_TAG_invalid;
	}
	if (result != 0 || depth == 0)
		return 0;
	path[depth - 1] = next;
	return depth;
}

void die_walk_nested(Dwarf_Die *parent, bool (*visit)(void *context, Dwarf_Die *die, size_t depth),
		     void *context)
{
	Dwarf_Die path[DIE_MAX_NESTING];
	const char *last = parent->addr;
	size_t depth = die_first_child(parent, &path[0]) ? 1 : 0;

	/* Entries lie in the order of the walk, so a step back can only be a wrong sibling link. */
	while (depth > 0 && (const char *)path[depth - 1].addr > last) {
		Dwarf_Die *die = &path[depth - 1];

		last = die->addr;
		if (visit(context, die, depth - 1) && depth < ARRAY_SIZE(path) &&
		    die_first_child(die, &path[depth]))
			depth++;
		else
			depth = walk_on(path, depth);
	}
}

struct shallow_walk {
	bool (*visit)(void *context, Dwarf_Die *die);
	void *context;
};

static bool visit_shallow(void *context, Dwarf_Die *die, size_t depth)
{
	const struct shallow_walk *walk = context;

	return walk->visit(walk->context, die) && depth + 1 < DIE_MAX_DEPTH;
}

void die_walk(Dwarf_Die *parent, bool (*visit)(void *context, Dwarf_Die *die), void *context)
{
	die_walk_nested(parent, visit_shallow, &(struct shallow_walk){visit, context});
}

char *die_qualified_name(Dwarf_Die *die)
{
	Dwarf_Die declaration = die_declaration(die), scope;
	char *name = strdup(dwarf_diename(die));
	Dwarf_Die path[DIE_MAX_DEPTH];
	size_t depth = 0;

	if (dwarf_diecu(&declaration, &scope, NULL, NULL))
		while (depth < ARRAY_SIZE(path) &&
		       die_child_towards(&scope, dwarf_dieoffset(&declaration), &path[depth]) &&
		       path[depth].addr != declaration.addr)
			scope = path[depth++];
	while (name && depth-- > 0) {
		const char *outer = dwarf_diename(&path[depth]);

		if (outer) {
			AUTO_FREE char *inner = name;

			name = format_new("%s::%s", outer, inner);
		}
	}
	return name;
}

const char *die_linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute found;
	const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &found));

	return name ? name
		    : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &found));
}

bool die_expression(Dwarf_Die *die, unsigned int attribute, Dwarf_Attribute *out)
{
	if (!dwarf_attr_integrate(die, attribute, out))
		return false;
	/*
	 * Go writes expressions in block form, which libdw refuses since DWARF 4. A block of under
	 * 128 bytes is encoded just as an exprloc is.
	 */
	if (out->form == DW_FORM_block1 && dwarf_formblock(out, &(Dwarf_Block){0}) == 0 &&
	    *out->valp < 0x80)
		out->form = DW_FORM_exprloc;
	return true;
}

bool die_flag(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;
	bool flag;

	return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) == 0 && flag;
}

uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) == 0
		       ? number
		       : otherwise;
}

bool die_type(Dwarf_Die *die, Dwarf_Die *out)
{
	Dwarf_Attribute found;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &found), out))
		return false;
	/* A type that lives in a type unit leaves only a stub here, with its signature. */
	return !dwarf_attr(out, DW_AT_signature, &found) || dwarf_formref_die(&found, out);
}

static Dwarf_Die follow(Dwarf_Die die, bool to_declaration)
{
	Dwarf_Attribute link;
	Dwarf_Die next;

	for (int depth = 0; depth < DIE_MAX_DEPTH; depth++) {
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
		    !(to_declaration && dwarf_attr(&die, DW_AT_specification, &link)))
			break;
		if (!dwarf_formref_die(&link, &next))
			break;
		die = next;
	}
	return die;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	return follow(*die, false);
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
	return follow(*die, true);
}

int die_language(Dwarf_Die *die, struct unit *unit)
{
	Dwarf_Die origin = die_origin(die), home;
	int language = dwarf_diecu(&origin, &home, NULL, NULL) ? dwarf_srclang(&home) : -1;

	return language > 0 ? language : dwarf_srclang(&unit->die);
}

/* These language codes came after DWARF 5, and older headers lack them. */
#define LANGUAGE_CXX_17 0x2a
#define LANGUAGE_CXX_20 0x2b
#define LANGUAGE_C17 0x2c
#define LANGUAGE_CXX_23 0x3a
#define LANGUAGE_C23 0x3e

bool language_is_c(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == LANGUAGE_C17 || language == LANGUAGE_C23;
}

bool language_is_cxx(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == LANGUAGE_CXX_17 || language == LANGUAGE_CXX_20 ||
	       language == LANGUAGE_CXX_23;
}

bool location_is_list(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	unsigned int form = dwarf_whatform(dwarf_attr_integrate(die, DW_AT_location, &attribute));

	return form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_data4 ||
	       form == DW_FORM_data8;
}
