#include "dwarf/globals.h"

#include "base/text.h"
#include "dwarf/coverage.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/locations.h"
#include "dwarf/subprogram.h"
#include "dwarf/types.h"
#include "elf/data_symbols.h"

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

static void index_globals(struct object *object, struct debug_info *info)
{
	info->globals_indexed = true;
	debug_scan_units(object, index_unit, object);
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

static void locate(struct object *object, Dwarf_Die *die, struct variable *out)
{
	const struct location_query query = location_query_at(object, NULL, 0, VIEW_LAST);
	AUTO_IR struct ir ir = {0};
	struct location location;

	variable_locate(&query, die, out);
	if (ir_failure(&ir, variable_address(out, &ir)) || !location_find(&query, die, &location) ||
	    !location.link_address)
		return;
	out->storage = (struct storage){.kind = STORAGE_OPERAND};
	object_data_address(object, location.link_address, &out->value);
}

/* Whether two entries describe one variable, or constants of one value. */
static bool are_alike(const struct variable *a, const struct variable *b)
{
	size_t size = MIN(MAX(a->value.size, 1), CONVENTION_WORD);
	AUTO_IR struct ir ir = {0};

	return a->value.size == b->value.size &&
	       variable_read(a, &ir, 0, size) == variable_read(b, &ir, 0, size);
}

/* Link-time optimisation keeps the name of the source only in the unit of the origin. */
static const char *source_of(Dwarf_Die *global)
{
	Dwarf_Die origin = die_origin(global), unit;
	const char *path = dwarf_diecu(&origin, &unit, NULL, NULL) ? dwarf_diename(&unit) : NULL;

	return path ? path : "";
}

/* The end of a source file's path, in whole components. An empty one matches any file. */
struct source_name {
	const char *text;
	size_t length;
};

static bool is_in_source(Dwarf_Die *global, struct source_name source)
{
	const char *path = source_of(global);
	size_t length = strlen(path), start = length - source.length;

	return source.length == 0 ||
	       (length >= source.length && !memcmp(path + start, source.text, source.length) &&
		(start == 0 || path[start - 1] == '/'));
}

/* Takes "parse.c::" off the front of a name. No namespace has a dot in its name. */
static struct source_name take_source(const char **name)
{
	const char *colons = strstr(*name, "::");
	struct source_name source = {*name, colons ? (size_t)(colons - *name) : 0};

	if (!memchr(source.text, '.', source.length))
		return (struct source_name){0};
	*name = colons + strlen("::");
	return source;
}

static bool find_by_name(struct object *object, struct subprogram *from, const char *name,
			 struct variable *out)
{
	struct debug_info *info = object->debug_info;
	struct source_name source = take_source(&name);
	const char *path = "";
	bool is_ambiguous = false;
	int best = 0;
	size_t at;

	if (!map_get_index(&info->globals_by_name, key_of(last_part(name)), &at))
		return false;
	for (at++; at > 0; at = info->globals.items[at - 1].next) {
		struct global *global = &info->globals.items[at - 1];

		unit_keep(object, global->unit);

		int rank = has_name(global, name) && is_in_source(&global->die, source)
				   ? rank_of(&global->die, from)
				   : 0;
		struct variable variable;

		if (rank == 0 || rank < best)
			continue;
		locate(object, &global->die, &variable);
		is_ambiguous = rank == best && (is_ambiguous || !are_alike(&variable, out));
		best = rank;
		path = source_of(&global->die);
		*out = variable;
	}
	if (is_ambiguous)
		variable_refuse(out,
				"several variables are called '%.30s'; add its namespace, or its "
				"source file as in \"%.30s::%.30s\"",
				name, strrchr(path, '/') ? strrchr(path, '/') + 1 : path, name);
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

bool global_find_symbol(struct object *object, const char *name, struct variable *out)
{
	struct operand operand;

	if (!object_data_symbol(object, name, &operand))
		return false;

	size_t size = operand.size;
	bool is_number = size == 1 || size == 2 || size == 4 || size == 8;

	*out = (struct variable){
		.value = operand, .is_array = !is_number, .is_compound = !is_number};
	return true;
}

void object_global(struct object *object, uint64_t link_address, const char *name,
		   struct variable *out)
{
	struct subprogram *from = link_address ? subprogram_at(object, link_address) : NULL;

	if (global_find(object, from, name, out) || global_find_symbol(object, name, out))
		return;

	const char *missing = object_missing_dwarf(object);
	bool is_described = !missing && object_debug_info(object);

	*out = (struct variable){.value.type = SDTRACE_TYPE_UNSIGNED,
				 .lookup = is_described ? NAME_NOT_FOUND : NAME_NOT_DESCRIBED};
	if (is_described)
		variable_refuse(out, "there is no global variable '%.60s' in this file", name);
	else if (missing)
		variable_refuse(out, "'%.30s' is not known: %s; --debug-dir says where to look",
				name, missing);
	else
		variable_refuse(
			out,
			"this file has no symbol '%.50s', and no DWARF; build it with -g, or "
			"install its debug file",
			name);
}

void object_each_global(struct object *object, void (*visit)(void *context, const char *name),
			void *context)
{
	struct debug_info *info = object_debug_info(object);

	if (!info) {
		object_each_data_symbol(object, visit, context);
		return;
	}
	if (!info->globals_indexed)
		index_globals(object, info);
	vec_each(global, &info->globals)
		visit(context, global->name);
}
