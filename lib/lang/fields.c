#include "lang/fields.h"

#include <stdio.h>

#include "lang/numbers.h"
#include "lang/parts.h"
#include "lang/sequences.h"
#include "lang/strings.h"

/*
 * A struct is gone through twice: to see whether it is small enough, and then to add its members.
 */
struct showing {
	struct lowering *lowering;
	bool is_trial;
	size_t values, members, structs;
	bool is_too_deep;
};

/* A struct or an array that is being given its members. */
struct container {
	struct showing *showing;
	uint16_t field;
	size_t depth;
	bool is_in_union;
	const char *names[WHOLE_MAX_VALUES];
	size_t count;
};

static bool is_too_large(const struct showing *showing)
{
	return showing->values > WHOLE_MAX_VALUES || showing->is_too_deep;
}

/* ---- Numbers and texts ---- */

static bool add_label(void *context, const char *name, uint64_t value)
{
	ir_add_label(context, value, name);
	return true;
}

static bool count_label(void *context, const char *name, uint64_t value)
{
	(void)name, (void)value;
	return ++*(size_t *)context <= FEW_LABELS;
}

/* Each site's program has its own copy of the names, and some enums have thousands. */
static void add_labels(const struct lowering *lowering, const struct type_facts *facts)
{
	size_t count = 0;

	if (lowering->wants_few_labels)
		type_each_enumerator(facts, count_label, &count);
	if (count <= FEW_LABELS)
		type_each_enumerator(facts, add_label, lowering->ir);
}

static enum sdtrace_type type_of_number(const struct type_facts *facts)
{
	if (type_is_pointer(facts))
		return SDTRACE_TYPE_POINTER;
	if (facts->kind == TYPE_FLOAT)
		return SDTRACE_TYPE_FLOAT;
	return facts->is_signed ? SDTRACE_TYPE_SIGNED : SDTRACE_TYPE_UNSIGNED;
}

static void add_simple(struct lowering *lowering, uint16_t parent, const char *name,
		       struct value *value)
{
	struct field_form form = {.name = name};

	if (value_is_text(lowering, value)) {
		form.type = value->is_bytes ? SDTRACE_TYPE_BYTES : SDTRACE_TYPE_STRING;
		form.value = value->shown_text = value_text(lowering, value);
		ir_add_field(lowering->ir, parent, form);
		return;
	}

	struct value number = value->is_lost ? *value : number_of(lowering, value);

	if (value->is_from_entry && type_is_scalar(&value->facts)) {
		number.is_address = value->is_address;
		*value = number;
	}
	form.type = type_of_number(&number.facts);
	form.size = number.facts.size;
	form.value = number.ref;
	ir_add_field(lowering->ir, parent, form);
	if (!ir_failure(lowering->ir, form.value))
		add_labels(lowering, &number.facts);
}

/* ---- Structs and arrays ---- */

static bool is_compound(struct lowering *lowering, const struct value *value)
{
	return (type_has_members(&value->facts) || value->facts.kind == TYPE_ARRAY) &&
	       !value_is_text(lowering, value);
}

static enum sdtrace_type type_of_compound(const struct value *value)
{
	return value->facts.kind == TYPE_ARRAY ? SDTRACE_TYPE_ARRAY : SDTRACE_TYPE_STRUCT;
}

static void add_parts(struct container *container, const struct value *value);

/* A union may hold something else, so no pointer in it is followed. */
static struct value as_in_union(struct lowering *lowering, struct value value)
{
	if (type_is_pointer(&value.facts))
		value.is_address = true;
	else if (type_has_members(&value.facts) && value_is_text(lowering, &value))
		return value_lost(
			ir_fail(lowering->ir,
				"the union may hold another member; name this one to read it"));
	return value;
}

static struct value as_member(const struct container *container, struct value value)
{
	struct lowering *lowering = container->showing->lowering;

	value = unwrapped(lowering, value);
	if (container->is_in_union)
		value = as_in_union(lowering, value);
	if (!is_compound(lowering, &value))
		return value;
	if (value.is_open_ended)
		return value_lost(ir_fail(lowering->ir,
					  "the array's length is not known; name its elements"));
	return with_definition(lowering, &value);
}

/* A base may have a member of the same name, and Go has many that are called "_". */
static const char *unique_name(struct container *container, const char *name, char *room,
			       size_t size)
{
	size_t position = container->count++;

	if (position >= ARRAY_SIZE(container->names))
		return name;
	container->names[position] = name;
	for (size_t i = 0; i < position && *name; i++) {
		if (!strcmp(container->names[i], name)) {
			snprintf(room, size, "%.100s#%zu", name, position);
			return room;
		}
	}
	return name;
}

static void add_member(struct container *container, const char *name, struct value value)
{
	struct showing *showing = container->showing;
	struct lowering *lowering = showing->lowering;
	struct container inner = {showing, NO_FIELD, container->depth + 1, container->is_in_union,
				  {0},	   0};
	char room[128];

	name = unique_name(container, name, room, sizeof(room));
	value = as_member(container, value);
	showing->members++;
	if (!is_compound(lowering, &value)) {
		showing->values++;
		if (!showing->is_trial)
			add_simple(lowering, container->field, name, &value);
		return;
	}
	if (!showing->is_trial)
		inner.field = ir_add_field(
			lowering->ir, container->field,
			(struct field_form){name, type_of_compound(&value), 0, IR_NONE});
	showing->is_too_deep |= inner.depth > WHOLE_MAX_DEPTH;
	add_parts(&inner, &value);
	showing->values += inner.count == 0;
}

struct member_walk {
	struct container *container;
	const struct value *outer;
	size_t depth; /* in bases and anonymous members */
};

struct emptiness {
	size_t structs; /* that have been looked into */
	bool holds;
};

static void check_empty(struct emptiness *emptiness, const struct type_facts *facts);

static bool check_member(void *context, const struct member *member)
{
	struct emptiness *emptiness = context;
	struct type_facts facts = type_facts(member->type);

	if (member->role != MEMBER_STATIC)
		check_empty(emptiness, &facts);
	return emptiness->holds;
}

static void check_empty(struct emptiness *emptiness, const struct type_facts *facts)
{
	struct member tag;

	emptiness->holds = type_has_members(facts) && !facts->is_declaration &&
			   ++emptiness->structs <= WHOLE_MAX_VALUES &&
			   !(type_has_variants(facts, &tag) && facts->size);
	if (emptiness->holds)
		type_each_member(facts, check_member, emptiness);
}

/* Whether it is a struct with no value anywhere in it, such as an allocator. */
static bool is_empty(const struct type_facts *facts)
{
	struct emptiness emptiness = {0};

	check_empty(&emptiness, facts);
	return emptiness.holds;
}

static void add_members(struct container *container, const struct value *value, size_t depth);

/* The members of a base, or of an anonymous member, are shown as the struct's own. */
static bool visit_member(void *context, const struct member *member)
{
	const struct member_walk *walk = context;
	struct container *container = walk->container;
	struct lowering *lowering = container->showing->lowering;

	if (member->role == MEMBER_STATIC || member->role == MEMBER_ARTIFICIAL ||
	    (member->role == MEMBER_ANONYMOUS && member->bit_size))
		return true;

	struct value value = member_of(lowering, walk->outer, member);
	bool is_merged = member->role == MEMBER_ANONYMOUS || member->role == MEMBER_BASE ||
			 member->role == MEMBER_VIRTUAL_BASE;

	if (is_merged && is_compound(lowering, &value))
		value = with_definition(lowering, &value);
	if (is_merged && type_has_members(&value.facts) && is_compound(lowering, &value))
		add_members(container, &value, walk->depth + 1);
	else if (!is_empty(&value.facts))
		add_member(container, member->name, value);
	return !is_too_large(container->showing);
}

struct variant_name {
	struct lowering *lowering;
	struct value outer;
	ir_ref text;
};

static bool offer_variant(void *context, const struct member *variant)
{
	struct variant_name *name = context;
	struct ir *ir = name->lowering->ir;
	ir_ref holds = holds_variant(name->lowering, &name->outer, variant);

	name->text = ir_select(ir, holds, ir_literal(ir, variant->name, strlen(variant->name)),
			       name->text);
	return true;
}

static struct value variant_held(struct lowering *lowering, const struct value *value)
{
	struct variant_name name = {lowering, *value,
				    ir_fail(lowering->ir, "the enum holds none of its variants")};

	name.outer.is_from_entry = false;
	type_each_member(&value->facts, offer_variant, &name);

	struct value text = value_of_text(name.text);

	text.is_from_entry = value->is_from_entry;
	return text;
}

static void add_members(struct container *container, const struct value *value, size_t depth)
{
	struct showing *showing = container->showing;
	bool was_in_union = container->is_in_union;
	struct member tag;

	/* Empty bases add no values, but damaged DWARF can make them endless. */
	showing->is_too_deep |= depth > MEMBER_MAX_STEPS || ++showing->structs > PLAN_MAX_MEMBERS;
	if (is_too_large(showing))
		return;
	if (type_has_variants(&value->facts, &tag))
		add_member(container, "variant",
			   showing->is_trial ? value_of_text(IR_NONE)
					     : variant_held(showing->lowering, value));
	container->is_in_union |= value->facts.kind == TYPE_UNION;
	type_each_member(&value->facts, visit_member,
			 &(struct member_walk){container, value, depth});
	container->is_in_union = was_in_union;
}

static void add_parts(struct container *container, const struct value *value)
{
	struct lowering *lowering = container->showing->lowering;
	struct value index = value_of_word(IR_NONE, TYPE_INTEGER, sizeof(uint64_t), false);

	if (value->facts.kind != TYPE_ARRAY) {
		add_members(container, value, 0);
		return;
	}
	index.is_literal = true;
	container->showing->is_too_deep |= value->facts.count > WHOLE_MAX_VALUES;
	for (uint64_t i = 0; i < value->facts.count && !is_too_large(container->showing); i++) {
		index.ref = ir_constant(lowering->ir, i);
		add_member(container, "", element_of(lowering, value, &index));
	}
}

/* Returns IR_NONE if the value can be shown whole. */
static ir_ref why_not_whole(struct lowering *lowering, const struct value *value)
{
	struct showing trial = {.lowering = lowering, .is_trial = true};
	bool is_array = value->facts.kind == TYPE_ARRAY;
	const char *way_out =
		is_array ? "name an element, as in a[0], or read it with str() or buf()"
			 : "name a member, as in s.m";
	struct ir *ir = lowering->ir;

	if (value->variable && value->variable->value.unreadable[0] && !is_empty(&value->facts))
		return ir_fail(ir, "%s", value->variable->value.unreadable);
	if (value->is_open_ended)
		return ir_fail(ir, "it is an array whose length is not known; %s", way_out);
	add_parts(&(struct container){.showing = &trial, .depth = 1}, value);
	if (is_too_large(&trial))
		return ir_fail(
			ir,
			"it is %s of more than %d values or %d levels, too large to show whole; %s",
			is_array ? "an array" : "a struct", WHOLE_MAX_VALUES, WHOLE_MAX_DEPTH,
			way_out);
	if (ir->member_count + trial.members > PLAN_MAX_MEMBERS)
		return ir_fail(
			ir, "a probe's structs and arrays may have at most %d members together; %s",
			PLAN_MAX_MEMBERS, way_out);
	return IR_NONE;
}

void add_field(struct lowering *lowering, const char *name, struct value *value)
{
	if (!is_compound(lowering, value)) {
		add_simple(lowering, NO_FIELD, name, value);
		return;
	}

	struct value whole = with_definition(lowering, value);
	struct field_form form = {name, type_of_compound(value), 0,
				  whole.is_lost ? whole.ref : why_not_whole(lowering, &whole)};
	struct showing showing = {.lowering = lowering};
	struct container container = {.showing = &showing,
				      .field = ir_add_field(lowering->ir, NO_FIELD, form),
				      .depth = 1};

	if (!form.value && !lowering->ir->out_of_memory)
		add_parts(&container, &whole);
}
