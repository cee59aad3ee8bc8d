#include "dwarf/type_index.h"

#include "dwarf/debug_info.h"
#include "dwarf/die.h"

#define IN_SUPPLEMENT SIZE_MAX

struct definition {
	Dwarf_Die die; /* to be read only after unit_keep() */
	size_t unit;   /* its position, or IN_SUPPLEMENT */
	uint64_t layout;
	bool is_ambiguous;
};

struct type_index {
	struct map names;	/* qualified ones, by the address of the entry */
	struct map definitions; /* by the hash of the qualified name */
	bool is_filled;
	bool is_incomplete; /* memory ran out, so a second definition may have been missed */
};

static struct type_index *index_of(struct object *object)
{
	struct debug_info *info = object_debug_info(object);

	if (info && !info->types)
		info->types = calloc(1, sizeof(*info->types));
	return info ? info->types : NULL;
}

void type_index_free(struct type_index *index)
{
	if (!index)
		return;
	map_free_values(&index->names);
	map_free_values(&index->definitions);
	free(index);
}

const char *type_qualified_name(struct object *object, const struct type_facts *facts)
{
	struct type_index *index = index_of(object);
	Dwarf_Die die = type_die(facts->type);

	if (!index || !type_is_known(facts->type) || !dwarf_diename(&die))
		return NULL;

	char *name = map_get(&index->names, (uintptr_t)die.addr);

	if (name)
		return name;
	name = die_qualified_name(&die);
	if (name && map_put(&index->names, (uintptr_t)die.addr, name))
		return name;
	free(name);
	return NULL;
}

/* ---- Finding all definitions ---- */

/* A key can be made part by part on the way down, or from a whole name. */
static uint64_t extend_key(uint64_t key, const char *name)
{
	for (; *name; name++)
		key = hash_mix(key, (uint8_t)*name);
	return key;
}

struct indexer {
	struct type_index *index;
	Dwarf *supplement;
	size_t unit;
	uint64_t scopes[DIE_MAX_NESTING + 1]; /* the key of "outer::" at each depth */
	VEC(Dwarf_Die) imports;		      /* units of the supplement, which other files share */
	struct map imported;
};

static uint64_t layout_of(Dwarf_Die *die)
{
	uint64_t hash = hash_mix(1, die_number(die, DW_AT_byte_size, 0));

	die_each_child(child, die) {
		if (dwarf_tag(&child) != DW_TAG_member ||
		    dwarf_hasattr(&child, DW_AT_declaration) ||
		    dwarf_hasattr(&child, DW_AT_artificial))
			continue;

		const char *name = dwarf_diename(&child);

		hash = extend_key(hash, name ? name : "");
		if (!dwarf_hasattr(&child, DW_AT_bit_size))
			hash = hash_mix(hash, die_number(&child, DW_AT_data_member_location, 0));
	}
	return hash;
}

static void add_definition(struct indexer *indexer, Dwarf_Die *die, uint64_t key)
{
	struct definition *known = map_obtain(&indexer->index->definitions, key, sizeof(*known));

	if (!known)
		indexer->index->is_incomplete = true;
	else if (!known->die.addr)
		*known = (struct definition){*die, indexer->unit, layout_of(die), false};
	else if (!known->is_ambiguous)
		known->is_ambiguous = known->layout != layout_of(die);
}

static void add_import(struct indexer *indexer, Dwarf_Die *import)
{
	Dwarf_Attribute attribute;
	Dwarf_Die unit;

	if (indexer->supplement &&
	    dwarf_formref_die(dwarf_attr(import, DW_AT_import, &attribute), &unit) &&
	    dwarf_cu_getdwarf(unit.cu) == indexer->supplement &&
	    !map_get(&indexer->imported, (uintptr_t)unit.addr) &&
	    !(map_put(&indexer->imported, (uintptr_t)unit.addr, unit.addr) &&
	      vec_push(&indexer->imports, unit)))
		indexer->index->is_incomplete = true;
}

/* What has no name, or lies in a function or an anonymous namespace, is no other unit's type. */
static bool index_entry(void *context, Dwarf_Die *die, size_t depth)
{
	struct indexer *indexer = context;
	int tag = dwarf_tag(die);
	bool is_class = tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
			tag == DW_TAG_union_type;
	const char *name = is_class || tag == DW_TAG_namespace ? dwarf_diename(die) : NULL;

	if (tag == DW_TAG_imported_unit)
		add_import(indexer, die);
	if (!name)
		return false;

	uint64_t key = extend_key(indexer->scopes[depth], name);

	if (dwarf_hasattr(die, DW_AT_specification)) {
		AUTO_FREE char *whole = die_qualified_name(die);

		indexer->index->is_incomplete |= !whole;
		key = extend_key(indexer->scopes[0], whole ? whole : "");
	}
	if (is_class && !dwarf_hasattr(die, DW_AT_declaration) &&
	    dwarf_hasattr(die, DW_AT_byte_size))
		add_definition(indexer, die, key);
	indexer->scopes[depth + 1] = extend_key(key, "::");
	return true;
}

static void index_unit(void *context, struct unit *unit, size_t position)
{
	struct indexer *indexer = context;

	indexer->unit = position;
	die_walk_nested(&unit->die, index_entry, indexer);
}

static void fill(struct object *object, struct type_index *index)
{
	struct indexer indexer = {.index = index,
				  .supplement = object->debug_info->supplement_dwarf};

	index->is_filled = true;
	debug_scan_units(object, index_unit, &indexer);
	indexer.unit = IN_SUPPLEMENT;
	for (size_t i = 0; i < indexer.imports.count; i++) {
		Dwarf_Die unit = indexer.imports.items[i];

		die_walk_nested(&unit, index_entry, &indexer);
	}
	vec_free(&indexer.imports);
	map_free(&indexer.imported);
}

enum type_completion type_complete(struct object *object, struct type_facts *facts)
{
	if (!facts->is_declaration)
		return TYPE_IS_COMPLETE;

	const char *name = object ? type_qualified_name(object, facts) : NULL;

	if (!name)
		return TYPE_IS_UNDEFINED;

	struct type_index *index = index_of(object);

	if (!index->is_filled)
		fill(object, index);

	const struct definition *found = map_get(&index->definitions, extend_key(0, name));

	if (!found || index->is_incomplete)
		return TYPE_IS_UNDEFINED;
	if (found->is_ambiguous)
		return TYPE_IS_AMBIGUOUS;
	if (found->unit != IN_SUPPLEMENT)
		unit_keep(object, found->unit);
	*facts = type_facts(type_from_die(&found->die));
	return TYPE_IS_COMPLETE;
}
