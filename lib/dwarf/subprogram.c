#include "dwarf/subprogram.h"

#include <string.h>

#include "base/ranges.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/types.h"
#include "elf/names.h"
#include "elf/symbols.h"

/* Compilers list the piece with the entry first, wherever a cold piece lies. */
static void add_subprogram(struct unit *unit, Dwarf_Die *die)
{
	struct subprogram subprogram = {.die = *die, .unit = unit};
	struct subprogram_range piece = {.index = unit->subprograms.count};
	Dwarf_Addr base;

	if (!vec_reserve(&unit->subprograms, 1))
		return;
	for (ptrdiff_t at = 0;
	     (at = dwarf_ranges(die, at, &base, &piece.range.start, &piece.range.end)) > 0;) {
		if (!code_is_kept(piece.range.start, piece.range.end) ||
		    !vec_push(&unit->ranges, piece))
			continue;
		if (!subprogram.first.start)
			subprogram.first = piece.range;
	}
	if (subprogram.first.start)
		unit->subprograms.items[unit->subprograms.count++] = subprogram;
}

static bool index_die(void *context, Dwarf_Die *die)
{
	struct unit *unit = context;
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_subprogram)
		add_subprogram(unit, die);
	if (!unit->has_types)
		unit->has_types = dwarf_hasattr_integrate(die, DW_AT_type);
	/* Lambdas, local classes and nested functions have their code inside another's entry. */
	return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
	       tag == DW_TAG_module || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
	       tag == DW_TAG_union_type;
}

struct subprogram *subprogram_at(struct object *object, uint64_t link_address)
{
	struct unit *unit = unit_at(object, link_address);

	if (!unit)
		return NULL;
	if (!unit->indexed) {
		unit->indexed = true;
		die_walk(&unit->die, index_die, unit);
		ranges_sort(&unit->ranges);
	}

	size_t before = ranges_up_to(&unit->ranges, link_address);

	if (before == 0 || link_address >= unit->ranges.items[before - 1].range.end)
		return NULL;
	return &unit->subprograms.items[unit->ranges.items[before - 1].index];
}

/*
 * Assemblers and -g1 describe functions without their types, so each would pass for void f(void).
 */
static bool is_described(struct subprogram *subprogram)
{
	struct unit *unit = subprogram->unit;

	if (unit->compiler == COMPILER_GO) {
		/* Go's assembly shares units with its compiled code, and has no parameters. */
		const char *source = dwarf_decl_file(&subprogram->die);

		die_each_child(child, &subprogram->die)
			if (dwarf_tag(&child) == DW_TAG_formal_parameter)
				return true;
		return source && ends_with(source, source + strlen(source), ".go");
	}
	if (dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler)
		return false;
	return unit->has_types || die_flag(&subprogram->die, DW_AT_prototyped);
}

struct subprogram *subprogram_described(struct object *object, uint64_t link_address)
{
	struct subprogram *subprogram = subprogram_at(object, link_address);

	if (!subprogram || subprogram->first.start != link_address)
		return NULL;
	return is_described(subprogram) ? subprogram : NULL;
}

/* ---- What the compiler did to a function ---- */

/* Counts the scalar parameters that have a list of locations, and those that have one place. */
static void count_locations(Dwarf_Die *function, size_t *lists, size_t *others)
{
	die_each_child(child, function) {
		struct variable scalar;

		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    dwarf_hasattr(&child, DW_AT_location) &&
		    variable_declare_scalar(&child, &scalar))
			++*(location_is_list(&child) ? lists : others);
	}
}

static bool unit_looks_optimised(struct unit *unit)
{
	size_t lists = 0, others = 0;

	if (!unit->is_judged) {
		vec_each(subprogram, &unit->subprograms)
			count_locations(&subprogram->die, &lists, &others);
		unit->is_judged = true;
		unit->looks_optimised = lists * 8 > others;
	}
	return unit->looks_optimised;
}

/*
 * clang records no options, but describes calls and writes lists for scalars only when it
 * optimises. rustc does not mark a function's calls, so its other functions have to tell.
 */
static bool looks_optimised(struct subprogram *subprogram)
{
	Dwarf_Die *function = &subprogram->die;
	size_t lists = 0, others = 0;

	if (dwarf_hasattr(function, DW_AT_call_all_calls) ||
	    dwarf_hasattr(function, DW_AT_GNU_all_call_sites))
		return true;
	count_locations(function, &lists, &others);
	return lists > 0 || (die_language(function, subprogram->unit) == DW_LANG_Rust &&
			     unit_looks_optimised(subprogram->unit));
}

bool subprogram_is_optimised(struct subprogram *subprogram)
{
	const char *level = NULL;

	if (subprogram->unit->compiler != COMPILER_GCC)
		return looks_optimised(subprogram);
	for (const char *at = subprogram->unit->producer; (at = strstr(at, " -O")); at++)
		level = at + strlen(" -O");
	return level && *level != '0';
}

bool subprogram_has_own_convention(struct subprogram *subprogram)
{
	return die_number(&subprogram->die, DW_AT_calling_convention, DW_CC_normal) >=
	       DW_CC_lo_user;
}

bool subprogram_tracks_variables(struct subprogram *subprogram)
{
	static const char option[] = " -fno-var-tracking";

	if (!subprogram_is_optimised(subprogram))
		return false;
	if (subprogram->unit->compiler != COMPILER_GCC)
		return true;
	for (const char *at = subprogram->unit->producer; (at = strstr(at, option)); at++)
		if (at[strlen(option)] != '-')
			return false;
	return true;
}

/* gcc renames a function whose parameters it changes; clang changes any that is private. */
bool subprogram_may_be_changed(struct object *object, struct subprogram *subprogram)
{
	struct object *source = symbols_richest(object);
	const struct symbol *symbol = symbols_function_at(source, subprogram->first.start);

	if (subprogram->unit->compiler == COMPILER_GO)
		return false;
	if (symbol && name_split(symbol->name).role != FUNCTION_WHOLE)
		return true;
	if (symbol && (subprogram->unit->compiler == COMPILER_GCC ||
		       container_of(symbol, const struct elf_symbol, symbol)->binding != STB_LOCAL))
		return false;
	return subprogram_is_optimised(subprogram);
}

/* ---- A function's parameters ---- */

#define MAX_PARAMETERS 256

/* Go lists a function's results among its parameters. */
static bool parameter_is_result(Dwarf_Die *die)
{
	return die_flag(die, DW_AT_variable_parameter);
}

struct collector {
	struct parameters *parameters;
	bool is_go;
	bool failed;
	bool wants_results;
};

static bool collect(void *context, Dwarf_Die *die)
{
	struct collector *collector = context;
	struct parameters *parameters = collector->parameters;
	int tag = dwarf_tag(die);

	parameters->is_variadic |= tag == DW_TAG_unspecified_parameters;
	if (tag == DW_TAG_formal_parameter && parameters->count < MAX_PARAMETERS &&
	    (collector->is_go && parameter_is_result(die)) == collector->wants_results)
		collector->failed |= !vec_push(
			parameters, (struct parameter){.declared = *die, .located = *die});
	return tag == DW_TAG_GNU_formal_parameter_pack;
}

/*
 * gcc declares two hidden parameters for every constructor and destructor, but few are passed them.
 */
static bool is_phantom(struct parameter *parameter)
{
	const char *name = dwarf_diename(&parameter->declared);

	return parameter->located.addr == parameter->declared.addr && name &&
	       (!strcmp(name, "__in_chrg") || !strcmp(name, "__vtt_parm"));
}

/* A copy of a function may list its parameters in any order, or not at all. */
static bool collect_from_origin(Dwarf_Die *origin, struct parameters *own)
{
	struct parameters all = {0};
	struct collector collector = {.parameters = &all};
	size_t matched = 0;

	die_walk(origin, collect, &collector);
	vec_each(copy, own) {
		const void *original = die_origin(&copy->declared).addr;

		vec_each(parameter, &all)
			if (parameter->declared.addr == original) {
				parameter->located = copy->declared;
				matched++;
			}
	}
	vec_keep(parameter, &all, !is_phantom(parameter));
	/* gcc does not always tie the members of a parameter pack to their originals. */
	if (collector.failed || (matched < own->count && own->count >= all.count)) {
		vec_free(&all);
		return !collector.failed;
	}
	vec_free(own);
	*own = all;
	return true;
}

bool parameters_collect(struct subprogram *subprogram, struct parameters *out)
{
	struct collector collector = {.parameters = out,
				      .is_go = subprogram->unit->compiler == COMPILER_GO};
	Dwarf_Die origin = die_origin(&subprogram->die);

	die_walk(&subprogram->die, collect, &collector);
	if (collector.failed || collector.is_go || origin.addr == subprogram->die.addr)
		return !collector.failed;
	return collect_from_origin(&origin, out);
}

static bool repeats_name(const struct parameters *list, struct parameter *parameter)
{
	const char *name = dwarf_diename(&parameter->declared);

	for (struct parameter *other = list->items; name && other < parameter; other++)
		if (!strcmp(name, dwarf_diename(&other->declared) ?: ""))
			return true;
	return false;
}

bool results_collect(struct subprogram *subprogram, struct parameters *out)
{
	struct collector collector = {.parameters = out, .is_go = true, .wants_results = true};

	die_walk(&subprogram->die, collect, &collector);
	/* Go lists some results twice. */
	for (size_t i = out->count; i-- > 0;)
		if (repeats_name(out, &out->items[i]))
			memmove(&out->items[i], &out->items[i + 1],
				(--out->count - i) * sizeof(*out->items));
	return !collector.failed;
}
