#include "dwarf/globals.h"

#include "base/text.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/locations.h"
#include "dwarf/types.h"
#include "elf/relocations.h"
#include "elf/sections.h"

static uint64_t key_of(const char *name)
{
	return hash_bytes(0, name, strlen(name));
}

struct indexer {
	struct object *object;
	size_t unit; /* the position of the one that is being read */
};

static bool index_global(void *context, Dwarf_Die *die)
{
	const struct indexer *indexer = context;
	struct debug_info *info = indexer->object->debug_info;
	int tag = dwarf_tag(die);

	if (tag != DW_TAG_variable)
		return tag == DW_TAG_namespace || tag == DW_TAG_module;

	const char *name = dwarf_hasattr(die, DW_AT_declaration)
				   ? NULL
				   : debug_keep_string(indexer->object, dwarf_diename(die));
	struct global global = {.die = *die, .name = name, .unit = indexer->unit};
	size_t earlier;

	if (!name)
		return false;
	if (map_get_index(&info->globals_by_name, key_of(name), &earlier))
		global.next = earlier + 1;
	if (vec_push(&info->globals, global) &&
	    !map_put_index(&info->globals_by_name, key_of(name), info->globals.count - 1))
		info->globals.count--;
	return false;
}

static void index_unit(void *context, struct unit *unit, size_t position)
{
	die_walk(&unit->die, index_global, &(struct indexer){context, position});
}

static void index_slot(void *context, const struct relocation *relocation)
{
	struct object *object = context;
	const GElf_Sym *symbol = relocation->symbol;
	const GElf_Shdr *table = object_section(object, ".got");

	if (symbol && symbol->st_shndx != SHN_UNDEF &&
	    GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && table &&
	    relocation->place - table->sh_addr < table->sh_size &&
	    !map_put_index(&object->debug_info->data_slots, symbol->st_value, relocation->place))
		object->debug_info->slots_known = false;
}

static void index_globals(struct object *object, struct debug_info *info)
{
	info->globals_indexed = true;
	debug_scan_units(object, index_unit, object);
	info->slots_known = true;
	if (relocations_each(object, index_slot, object, NULL) < 0)
		info->slots_known = false;
}

/* Returns "outer::inner::name", or NULL if memory ran out. */
static const char *qualified_name(struct global *global)
{
	if (!global->qualified_name)
		global->qualified_name = die_qualified_name(&global->die);
	return global->qualified_name;
}

static const char *last_part(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon ? colon + 1 : name;
}

/* Scopes may be left out from the front, unless the name starts with "::". */
static bool has_name(struct global *global, const char *name)
{
	if (strcmp(global->name, last_part(name)) != 0)
		return false;
	if (name == last_part(name))
		return true;

	const char *full = qualified_name(global);

	if (!full || starts_with(name, "::"))
		return full && !strcmp(full, name + 2);

	size_t extra = strlen(full) - strlen(name);

	return strlen(full) >= strlen(name) && !strcmp(full + extra, name) &&
	       (extra == 0 || full[extra - 1] == ':');
}

/*
 * Link-time optimisation puts entries in a new unit; their origin is in the unit of their source.
 */
static bool shares_source(Dwarf_Die *global, struct subprogram *from)
{
	Dwarf_Die origin = die_origin(global);

	return from && (origin.cu == from->die.cu || origin.cu == die_origin(&from->die).cu);
}

/*
 * Ranks variables of one name as C does: a static of the same source first, then an external one,
 * then the rest.
 */
static int rank_of(Dwarf_Die *global, struct subprogram *from)
{
	bool is_located = dwarf_hasattr_integrate(global, DW_AT_location) ||
			  dwarf_hasattr_integrate(global, DW_AT_const_value);
	int nearness = shares_source(global, from) ? 2 : die_flag(global, DW_AT_external);

	return 1 + 2 * nearness + is_located;
}

/*
 * A copy relocation can move a library's variable into the program. Only the library's GOT then
 * says where the variable is.
 */
static void locate(struct object *object, Dwarf_Die *die, struct variable *out)
{
	const struct location_query query = {.object = object, .view = VIEW_LAST};
	struct location location;
	size_t slot;

	variable_locate(&query, die, out);
	if (!variable_is_readable(out) || location_find(&query, die, 0, 0, &location) ||
	    location.kind != LOCATION_MEMORY || !location.fetch.add_load_bias)
		return;
	if (!object->debug_info->slots_known) {
		variable_refuse(out, "the relocations that say where it is cannot be read");
	} else if (!out->has_length && map_get_index(&object->debug_info->data_slots,
						     (uint64_t)location.fetch.offset, &slot)) {
		struct fetch_step load = {FETCH_LOAD, (uint8_t)object_word_size(object), false, 0};

		location.fetch.offset = (int64_t)slot;
		if (fetch_append(&location.fetch, load))
			variable_set_address(out, location.fetch);
	}
}

static bool are_alike(const struct variable *a, const struct variable *b)
{
	return variable_is_readable(a) == variable_is_readable(b) &&
	       a->value.fetch.offset == b->value.fetch.offset &&
	       a->value.fetch.add_load_bias == b->value.fetch.add_load_bias;
}

static bool find_by_name(struct object *object, struct subprogram *from, const char *name,
			 struct variable *out)
{
	struct debug_info *info = object->debug_info;
	bool is_ambiguous = false;
	int best = 0;
	size_t at;

	if (!map_get_index(&info->globals_by_name, key_of(last_part(name)), &at))
		return false;
	for (at++; at > 0; at = info->globals.items[at - 1].next) {
		struct global *global = &info->globals.items[at - 1];

		unit_keep(object, global->unit);

		int rank = has_name(global, name) ? rank_of(&global->die, from) : 0;
		struct variable variable;

		if (rank == 0 || rank < best)
			continue;
		locate(object, &global->die, &variable);
		is_ambiguous = rank == best && (is_ambiguous || !are_alike(&variable, out));
		best = rank;
		*out = variable;
	}
	if (is_ambiguous)
		variable_refuse(out,
				"several variables are called '%.50s'; add its namespace, or probe "
				"code of its own source file",
				name);
	return best > 0;
}

bool global_find(struct object *object, struct subprogram *from, const char *name,
		 struct variable *out)
{
	struct debug_info *info = object_debug_info(object);

	if (!info)
		return false;
	if (!info->globals_indexed)
		index_globals(object, info);
	if (find_by_name(object, from, name, out))
		return true;

	/* Go has a unit for each package, and puts the package before its variables' names. */
	const char *package = from && from->unit->compiler == COMPILER_GO
				      ? dwarf_diename(&from->unit->die)
				      : NULL;
	AUTO_FREE char *full = package ? format_new("%s.%s", package, name) : NULL;

	return full && find_by_name(object, from, full, out);
}

void object_each_global(struct object *object, void (*visit)(void *context, const char *name),
			void *context)
{
	struct debug_info *info = object_debug_info(object);

	if (!info)
		return;
	if (!info->globals_indexed)
		index_globals(object, info);
	vec_each(global, &info->globals)
		visit(context, global->name);
}
