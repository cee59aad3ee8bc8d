#include "dwarf/type_members.h"

#include "dwarf/die.h"
#include "dwarf/type_index.h"

#define ATTRIBUTE_GO_EMBEDDED 0x2903
#define MAX_VISITS 20000 /* repeated bases can make a search exponential */

/* ---- One type's own members ---- */

static bool constant_of(const Dwarf_Op *op, uint64_t *out)
{
	bool is_literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;

	*out = is_literal ? (uint64_t)(op->atom - DW_OP_lit0) : op->number;
	return is_literal || op->atom == DW_OP_constu || op->atom == DW_OP_const1u ||
	       op->atom == DW_OP_const2u || op->atom == DW_OP_const4u;
}

/* The Itanium ABI has one way to find a virtual base: this + vtable[-N]. */
static bool is_vtable_lookup(const Dwarf_Op *ops, size_t count, uint64_t *below)
{
	return count == 6 && ops[0].atom == DW_OP_dup && ops[1].atom == DW_OP_deref &&
	       constant_of(&ops[2], below) && ops[3].atom == DW_OP_minus &&
	       ops[4].atom == DW_OP_deref && ops[5].atom == DW_OP_plus;
}

static bool place_bytes(Dwarf_Die *die, struct member *out)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	if (dwarf_formudata(&attribute, &out->offset) == 0)
		return true;
	if (dwarf_getlocation(&attribute, &ops, &count) != 0)
		return false;
	if (out->role == MEMBER_BASE && is_vtable_lookup(ops, count, &out->offset)) {
		out->role = MEMBER_VIRTUAL_BASE;
		return true;
	}
	out->offset = count == 1 ? ops->number : 0;
	return count == 1 && ops->atom == DW_OP_plus_uconst;
}

/*
 * Before DWARF 5, bits are counted from the top of a storage unit, and in packed structs past it.
 */
static bool place_bits(Dwarf_Die *die, struct member *out)
{
	uint64_t size = die_number(die, DW_AT_bit_size, 0);
	uint64_t position = 8 * out->offset + die_number(die, DW_AT_data_bit_offset, 0);

	if (!dwarf_hasattr(die, DW_AT_bit_size))
		return position == 8 * out->offset;
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		position += 8 * die_number(die, DW_AT_byte_size, type_facts(out->type).size) -
			    die_number(die, DW_AT_bit_offset, 0) - size;
	out->offset = position / 8;
	out->bit_offset = position % 8;
	out->bit_size = (uint8_t)size;
	return size > 0 && size <= 64 && position <= INT64_MAX;
}

static enum member_role role_of(Dwarf_Die *die, const char *name)
{
	if (dwarf_tag(die) == DW_TAG_inheritance)
		return MEMBER_BASE;
	if (dwarf_tag(die) == DW_TAG_variable || dwarf_hasattr(die, DW_AT_declaration))
		return MEMBER_STATIC;
	if (die_flag(die, DW_AT_artificial))
		return MEMBER_ARTIFICIAL;
	if (die_flag(die, ATTRIBUTE_GO_EMBEDDED))
		return MEMBER_EMBEDDED;
	return name ? MEMBER_PLAIN : MEMBER_ANONYMOUS;
}

static bool read_member(Dwarf_Die *die, struct member *out)
{
	int tag = dwarf_tag(die);
	Dwarf_Die type;

	if ((tag != DW_TAG_member && tag != DW_TAG_inheritance && tag != DW_TAG_variable) ||
	    !die_type(die, &type))
		return false;

	const char *name = dwarf_diename(tag == DW_TAG_inheritance ? &type : die);

	*out = (struct member){
		.name = name ? name : "", .type = type_from_die(&type), .role = role_of(die, name)};
	if (!place_bytes(die, out) || !place_bits(die, out))
		out->role = MEMBER_UNPLACED;
	return true;
}

static bool visit_variants(Dwarf_Die *part, member_visitor *visit, void *context)
{
	die_each_child(variant, part) {
		Dwarf_Attribute attribute;
		struct member member;
		Dwarf_Die child;

		if (dwarf_tag(&variant) != DW_TAG_variant || !die_first_child(&variant, &child) ||
		    !read_member(&child, &member))
			continue;
		member.has_tag = dwarf_attr(&variant, DW_AT_discr_value, &attribute);

		bool is_understood =
			member.role == MEMBER_PLAIN && !dwarf_hasattr(&variant, DW_AT_discr_list) &&
			(!member.has_tag || dwarf_formudata(&attribute, &member.tag) == 0);

		member.role = is_understood ? MEMBER_VARIANT : MEMBER_UNPLACED;
		if (!visit(context, &member))
			return false;
	}
	return true;
}

/* A member is visited once the next is known, or the end. */
void type_each_member(const struct type_facts *facts, member_visitor *visit, void *context)
{
	Dwarf_Die die = type_die(facts->type);
	struct member held = {0}, member;

	if (!type_has_members(facts))
		return;
	die_each_child(child, &die) {
		if (dwarf_tag(&child) == DW_TAG_variant_part &&
		    !visit_variants(&child, visit, context))
			return;
		if (!read_member(&child, &member))
			continue;
		member.is_last = facts->kind == TYPE_UNION;
		if (member.role != MEMBER_STATIC)
			SWAP(held, member);
		if (member.name && !visit(context, &member))
			return;
	}
	held.is_last = true;
	if (held.name)
		visit(context, &held);
}

bool type_has_variants(const struct type_facts *facts, struct member *tag)
{
	Dwarf_Die die = type_die(facts->type), member;
	Dwarf_Attribute attribute;

	*tag = (struct member){.name = ""};
	if (facts->kind != TYPE_STRUCT)
		return false;
	die_each_child(child, &die) {
		if (dwarf_tag(&child) != DW_TAG_variant_part)
			continue;
		if (dwarf_attr(&child, DW_AT_discr, &attribute) &&
		    !(dwarf_formref_die(&attribute, &member) && read_member(&member, tag)))
			tag->role = MEMBER_UNPLACED;
		return true;
	}
	return false;
}

/* ---- Members of members ---- */

static bool is_base(const struct member *member)
{
	return member->role == MEMBER_BASE || member->role == MEMBER_VIRTUAL_BASE;
}

static bool lends_members(const struct member *member)
{
	return is_base(member) || member->role == MEMBER_ANONYMOUS ||
	       member->role == MEMBER_EMBEDDED;
}

/* A walk through a type's members, and through those that they lend it. */
struct descent {
	struct object *object;
	struct member_path path; /* to the member that is being visited */
	size_t visits;
	bool (*visit)(struct descent *descent, const struct member *member);
	void (*meet_declaration)(struct descent *descent); /* or NULL */
};

/* In Go a struct may embed a pointer to itself. */
static bool is_on_path(const struct member_path *path, const struct member *member)
{
	for (size_t i = 0; i + 1 < path->count; i++)
		if (path->steps[i].type.entry == member->type.entry)
			return true;
	return false;
}

static bool descend(void *context, const struct member *member)
{
	struct descent *descent = context;
	struct member_path *path = &descent->path;

	if (++descent->visits > MAX_VISITS)
		return false;
	path->steps[path->count++] = *member;
	if (descent->visit(descent, member) && lends_members(member) &&
	    path->count < MEMBER_MAX_STEPS && !is_on_path(path, member)) {
		struct type_facts inner = type_facts(member->type);

		if (inner.kind == TYPE_POINTER && member->role == MEMBER_EMBEDDED)
			inner = type_facts(type_target(&inner));
		if (type_complete(descent->object, &inner) == TYPE_IS_COMPLETE)
			type_each_member(&inner, descend, descent);
		else if (descent->meet_declaration)
			descent->meet_declaration(descent);
	}
	path->count--;
	return true;
}

struct member_finder {
	struct descent descent;
	const char *name;
	struct member_path *best;
	enum member_search result;
};

/* Anonymous members are no level of their own. */
static size_t depth_of(const struct member_path *path)
{
	size_t depth = 0;

	for (size_t i = 0; i + 1 < path->count; i++)
		depth += path->steps[i].role != MEMBER_ANONYMOUS;
	return depth;
}

static bool passes_through(const struct member_path *path, const struct member *base,
			   enum member_role role)
{
	for (size_t i = 0; i + 1 < path->count; i++)
		if (path->steps[i].role == role && path->steps[i].type.entry == base->type.entry)
			return true;
	return false;
}

/* Whether two ways lead to one member, because they meet in a virtual base. */
static bool are_one(const struct member_path *a, const struct member_path *b)
{
	for (size_t i = a->count, j = b->count; i-- > 0 && j-- > 0;) {
		if (a->steps[i].type.entry != b->steps[j].type.entry ||
		    a->steps[i].role != b->steps[j].role)
			return false;
		if (a->steps[i].role == MEMBER_VIRTUAL_BASE)
			return true;
		if (a->steps[i].offset != b->steps[j].offset)
			return false;
	}
	return false;
}

/* In Go the shallower member wins. In C++ it does only if the other is in one of its own bases. */
static bool hides(const struct member_path *near, const struct member_path *far)
{
	size_t depth = depth_of(near);

	if (depth >= depth_of(far))
		return false;
	if (!depth || near->steps[0].role == MEMBER_EMBEDDED)
		return true;
	return passes_through(far, &near->steps[depth - 1], near->steps[depth - 1].role);
}

static bool consider(struct descent *descent, const struct member *member)
{
	struct member_finder *finder = container_of(descent, struct member_finder, descent);
	bool has_best = finder->result == MEMBER_IS_FOUND || finder->result == MEMBER_IS_AMBIGUOUS;

	if (strcmp(member->name, finder->name) != 0)
		return !has_best || depth_of(finder->best) > 0;
	if (!has_best || hides(&descent->path, finder->best)) {
		*finder->best = descent->path;
		finder->result = MEMBER_IS_FOUND;
	} else if (!hides(finder->best, &descent->path) && !are_one(finder->best, &descent->path)) {
		finder->result = MEMBER_IS_AMBIGUOUS;
	}
	return true;
}

static void note_declaration(struct descent *descent)
{
	struct member_finder *finder = container_of(descent, struct member_finder, descent);

	if (finder->result == MEMBER_IS_MISSING) {
		*finder->best = descent->path;
		finder->result = MEMBER_MAY_BE_HIDDEN;
	}
}

/* Spares a search of the bases, for which all units may have to be read. */
static bool consider_own(void *context, const struct member *member)
{
	struct member_finder *finder = context;

	if (strcmp(member->name, finder->name) != 0)
		return true;
	finder->best->steps[0] = *member;
	finder->best->count = 1;
	finder->result = MEMBER_IS_FOUND;
	return false;
}

enum member_search type_find_member(struct object *object, const struct type_facts *facts,
				    const char *name, struct member_path *out)
{
	struct member_finder finder = {
		.descent = {.object = object,
			    .visit = consider,
			    .meet_declaration = note_declaration},
		.name = name,
		.best = out,
		.result = MEMBER_IS_MISSING,
	};

	type_each_member(facts, consider_own, &finder);
	if (finder.result == MEMBER_IS_MISSING)
		type_each_member(facts, descend, &finder.descent);
	return finder.result;
}

struct member_lister {
	struct descent descent;
	member_visitor *visit;
	void *context;
};

static bool list(struct descent *descent, const struct member *member)
{
	struct member_lister *lister = container_of(descent, struct member_lister, descent);

	if (*member->name && !is_base(member) && member->role != MEMBER_STATIC &&
	    member->role != MEMBER_ARTIFICIAL && !lister->visit(lister->context, member))
		descent->visits = MAX_VISITS;
	return true;
}

void type_each_named_member(struct object *object, const struct type_facts *facts,
			    member_visitor *visit, void *context)
{
	struct member_lister lister = {{.object = object, .visit = list}, visit, context};

	type_each_member(facts, descend, &lister.descent);
}
