/*
 * DWARF has no table of inlined copies, so the entries of every function are read, once for each
 * file. A probe without FILE looks at every library, and most are ruled out by their strings alone.
 */
#include "dwarf/inline_index.h"

#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/signature.h"
#include "dwarf/subprogram.h"
#include "elf/go.h"
#include "elf/sections.h"

#define SHORTEST_POOLED_NAME 4 /* gcc writes shorter names into the entry itself */

struct origin {
	void *entry; /* these two make its Dwarf_Die */
	Dwarf_CU *cu;
	const char *name;
	const char *symbol; /* or NULL */
	uint32_t unit;	    /* the position of the first unit that has a copy */
	uint32_t last_use;  /* plus one */
};

struct use {
	uint64_t outer;
	size_t earlier; /* the position of the origin's previous use, plus one */
};

struct inline_index {
	VEC(struct origin) origins;
	VEC(struct use) uses;
	bool failed;
};

struct indexer {
	struct object *object;
	struct inline_index *index;
	struct unit *unit;
	size_t position;  /* of that unit */
	struct map known; /* the unit's origins, by the address of their entries */
	uint64_t outer_functions[DIE_MAX_NESTING + 1]; /* the function around each depth, or 0 */
};

void inline_index_free(struct inline_index *index)
{
	if (!index)
		return;
	vec_free(&index->origins);
	vec_free(&index->uses);
	free(index);
}

static Dwarf_Die die_of(const struct origin *origin)
{
	return (Dwarf_Die){.addr = origin->entry, .cu = origin->cu};
}

static struct origin *origin_of(struct indexer *indexer, Dwarf_Die *copy)
{
	struct inline_index *index = indexer->index;
	Dwarf_Die die = die_origin(copy);
	size_t number = index->origins.count;

	if (map_get_index(&indexer->known, (uintptr_t)die.addr, &number))
		return &index->origins.items[number];

	struct origin origin = {
		.entry = die.addr,
		.cu = die.cu,
		.name = debug_keep_string(indexer->object, dwarf_diename(&die)),
		.symbol = debug_keep_string(indexer->object, die_linkage_name(&die)),
		.unit = (uint32_t)indexer->position,
	};

	if (!map_put_index(&indexer->known, (uintptr_t)die.addr, number) ||
	    !vec_push(&index->origins, origin))
		return NULL;
	return &index->origins.items[number];
}

static bool add_use(struct indexer *indexer, Dwarf_Die *copy, uint64_t outer)
{
	struct inline_index *index = indexer->index;
	struct origin *origin = origin_of(indexer, copy);

	if (!origin)
		return false;
	if (origin->last_use && index->uses.items[origin->last_use - 1].outer == outer)
		return true;
	if (!vec_push(&index->uses, (struct use){outer, origin->last_use}))
		return false;
	origin->last_use = (uint32_t)index->uses.count;
	return true;
}

static uint64_t start_of(Dwarf_Die *function)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
		if (code_is_kept(start, end))
			return start;
	return 0;
}

static bool index_entry(void *context, Dwarf_Die *die, size_t depth)
{
	struct indexer *indexer = context;
	uint64_t outer = indexer->outer_functions[depth + 1] = indexer->outer_functions[depth];

	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		if (!dwarf_haschildren(die) || dwarf_hasattr(die, DW_AT_declaration))
			return false;
		indexer->outer_functions[depth + 1] = start_of(die);
		return true;
	case DW_TAG_inlined_subroutine:
		if (outer && !indexer->index->failed)
			indexer->index->failed = !add_use(indexer, die, outer);
		return outer;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		/* gcc describes code inside a class only if the class is local to a function. */
		return depth > 0 || indexer->unit->compiler != COMPILER_GCC;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return true;
	default:
		return false;
	}
}

static void index_unit(void *context, struct unit *unit, size_t position)
{
	struct indexer *indexer = context;

	indexer->unit = unit;
	indexer->position = position;
	if (unit->has_code)
		die_walk_nested(&unit->die, index_entry, indexer);
	map_free(&indexer->known);
}

/* Returns NULL without DWARF, or if memory ran out, which the caller's object_vouch() reports. */
static struct inline_index *index_of(struct object *object)
{
	if (object->debug_info && object->debug_info->inlines)
		return object->debug_info->inlines;

	struct indexer indexer = {.object = object, .index = calloc(1, sizeof(*indexer.index))};

	if (!indexer.index)
		return NULL;
	debug_scan_units(object, index_unit, &indexer);
	if (object_debug_info(object))
		return object->debug_info->inlines = indexer.index;
	inline_index_free(indexer.index);
	return NULL;
}

static bool holds(struct span text, struct span piece)
{
	return memmem(text.text, text.length, piece.text, piece.length);
}

/*
 * Whether the DWARF may have that word. Indexing DWARF decompresses all of it, so the strings,
 * which are a small part, are searched first.
 */
static bool may_name(struct object *object, struct span word)
{
	struct object *source = debug_source(object);

	if (!source ||
	    !(object_section(source, ".debug_info") || object_section(source, ".zdebug_info")))
		return false;
	/*
	 * The search proves nothing for a short name or for Go, whose names are in the entries
	 * themselves, nor where dwz has moved strings to another file.
	 */
	if (word.length < SHORTEST_POOLED_NAME || object_is_go(object) ||
	    object_section(source, ".gnu_debugaltlink"))
		return true;

	struct cursor strings = object_contents(source, object_section(source, ".debug_str"));

	struct span pool = {(const char *)strings.at, cursor_left(&strings)};

	return strings.failed || holds(pool, word) || holds(pool, span_of(".dwo"));
}

/*
 * gcc gives the function that resumes a coroutine the coroutine's own name and no linkage name, so
 * only its parameter gives it away.
 */
static bool resumes_coroutine(Dwarf_Die *function)
{
	if (!die_flag(function, DW_AT_artificial))
		return false;
	die_each_child(child, function)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			return dwarf_diename(&child) && !strcmp(dwarf_diename(&child), "frame_ptr");
	return false;
}

static int offer(struct object *object, const struct inlined_search *search, struct origin *origin,
		 struct inlined_function function)
{
	if (origin->symbol && holds(span_of(origin->symbol), search->clue)) {
		function.name = origin->symbol;
		function.is_symbol = true;

		int result = search->visit(search->context, &function);

		/* C has a linkage name only where an assembler label has renamed the function. */
		if (result || name_is_mangled(origin->symbol))
			return result;
	}
	if (!origin->name || (origin->symbol && name_is_mangled(origin->symbol)) ||
	    (search->wanted.length &&
	     !holds(search->wanted, (struct span){origin->name, strcspn(origin->name, "<[")})))
		return 0;

	Dwarf_Die die = die_of(origin);

	unit_borrow(object, origin->unit);
	if (resumes_coroutine(&die))
		return 0;

	AUTO_FREE char *qualified = die_qualified_name(&die);

	function.name = qualified ? object_keep_name(object, span_of(qualified)) : NULL;
	if (!function.name)
		return -ENOMEM;
	function.is_symbol = !strpbrk(qualified, ":<");
	return search->visit(search->context, &function);
}

int object_each_inlined(struct object *object, const struct inlined_search *search)
{
	struct inline_index *index = may_name(object, search->clue) ? index_of(object) : NULL;
	int result = index && index->failed ? -ENOMEM : 0;

	for (size_t i = 0; index && result == 0 && i < index->origins.count; i++)
		result = offer(object, search, &index->origins.items[i],
			       (struct inlined_function){.number = i});
	return result;
}

bool inlined_set_add(struct inlined_set *set, struct object *object, size_t number)
{
	struct inline_index *index = index_of(object);
	struct origin *origin = &index->origins.items[number];

	for (size_t at = origin->last_use; at; at = index->uses.items[at - 1].earlier)
		if (!vec_push(&set->outer_functions, index->uses.items[at - 1].outer))
			return false;
	return map_put(&set->origins, (uintptr_t)origin->entry, origin);
}

bool inlined_set_add_at(struct inlined_set *set, struct object *object, uint64_t start)
{
	struct inline_index *index = index_of(object);
	struct subprogram *subprogram = subprogram_at(object, start);

	if (!index || !subprogram || subprogram->first.start != start)
		return true;

	Dwarf_Die own = die_origin(&subprogram->die);
	const char *symbol = die_linkage_name(&own);

	for (size_t i = 0; !index->failed && i < index->origins.count; i++) {
		const struct origin *origin = &index->origins.items[i];

		if ((origin->entry == own.addr ||
		     (symbol && origin->symbol && !strcmp(symbol, origin->symbol))) &&
		    !inlined_set_add(set, object, i))
			return false;
	}
	return !index->failed && map_put(&set->origins, (uintptr_t)own.addr, subprogram);
}

void inlined_set_free(struct inlined_set *set)
{
	map_free(&set->origins);
	vec_free(&set->outer_functions);
}

char *object_inlined_signature(struct object *object, size_t number)
{
	struct inline_index *index = index_of(object);
	struct origin *origin = &index->origins.items[number];
	struct subprogram function = {
		.die = die_of(origin),
		.unit = unit_at(object, index->uses.items[origin->last_use - 1].outer)};

	unit_keep(object, origin->unit);
	return function.unit ? subprogram_signature(&function) : NULL;
}
