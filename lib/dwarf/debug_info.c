/*
 * A file's DWARF, and its units and functions by address. Plain libdw, because libdwfl may ask
 * debuginfod over the network.
 */
#include "dwarf/debug_info.h"

#include <elfutils/libdwelf.h>

#include "arch/code.h"
#include "elf/functions.h"

struct cursor debug_section(Dwarf *dwarf, const char *name)
{
	Elf *elf = dwarf_getelf(dwarf);
	const char *ident = elf_getident(elf, NULL);
	size_t names;

	if (!ident || elf_getshdrstrndx(elf, &names) < 0)
		return (struct cursor){.failed = true};
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *own = gelf_getshdr(section, &header)
					  ? elf_strptr(elf, names, header.sh_name)
					  : NULL;

		/* The older kind of compression puts a "z" after the dot. */
		if (!own || own[0] != '.' || strcmp(own + 1 + (own[1] == 'z'), name) != 0 ||
		    (header.sh_flags & SHF_COMPRESSED))
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		if (data && data->d_buf)
			return cursor_over(data->d_buf, data->d_size,
					   ident[EI_DATA] == ELFDATA2MSB);
	}
	return (struct cursor){.failed = true};
}

struct cursor debug_take_entry(struct cursor *section, size_t *offset_size)
{
	uint64_t length = cursor_unsigned(section, 4);

	*offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
	return cursor_take_part(section, *offset_size == 8 ? cursor_unsigned(section, 8) : length);
}

/* Left to itself, libdw would open whatever path the file names, a FIFO included. */
static bool attach_supplement(const struct object *object, struct debug_info *info,
			      const struct object *source)
{
	const char *name;
	const void *build_id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &build_id);

	if (size <= 0)
		return size == 0;
	info->supplement = debug_supplement_open(object, source, name,
						 cursor_over(build_id, (size_t)size, false));
	if (info->supplement)
		info->supplement_dwarf = dwarf_begin_elf(info->supplement->elf, DWARF_C_READ, NULL);
	if (info->supplement_dwarf)
		dwarf_setalt(info->dwarf, info->supplement_dwarf);
	return info->supplement_dwarf;
}

static enum compiler compiler_of(const char *producer)
{
	if (starts_with(producer, "GNU "))
		return COMPILER_GCC;
	if (starts_with(producer, "Go cmd/compile"))
		return COMPILER_GO;
	return strstr(producer, "clang") ? COMPILER_CLANG : COMPILER_OTHER;
}

static void read_producer(struct unit *unit)
{
	Dwarf_Attribute attribute;
	const char *producer = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_producer, &attribute));

	unit->producer = producer ? producer : "";
	unit->compiler = compiler_of(unit->producer);
}

static bool add_unit(struct debug_info *info, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	struct unit unit = {.die = *die, .line_die = *die, .is_skeleton = skeleton_dwo_name(die)};
	size_t index = info->units.count, earlier_ranges = info->ranges.count;

	read_producer(&unit);
	if (!vec_push(&info->units, unit))
		return false;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (code_is_kept(start, end) &&
		    !vec_push(&info->ranges, (struct unit_range){{start, end}, index}))
			return false;
	info->units.items[index].has_code = info->ranges.count > earlier_ranges;
	return true;
}

/* From the units themselves: clang writes no .debug_aranges. */
static void index_units(struct debug_info *info)
{
	Dwarf_Off offset = 0, next;
	size_t header_size;
	Dwarf_Die die;

	for (; dwarf_nextcu(info->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 &&
	       next > offset;
	     offset = next)
		if (dwarf_offdie(info->dwarf, offset + header_size, &die) && !add_unit(info, &die))
			break;
	ranges_sort(&info->ranges);
}

struct object *debug_source(struct object *object)
{
	bool has_own =
		object_section(object, ".debug_line") || object_section(object, ".zdebug_line");

	return has_own ? object : object_debug_file(object);
}

static void load(struct object *object, struct debug_info *info)
{
	const struct object *source = debug_source(object);

	if (source)
		info->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
	if (info->dwarf && attach_supplement(object, info, source))
		index_units(info);
}

struct debug_info *object_debug_info(struct object *object)
{
	if (!object->debug_info && (object->debug_info = calloc(1, sizeof(*object->debug_info))))
		load(object, object->debug_info);
	return object->debug_info && object->debug_info->units.count ? object->debug_info : NULL;
}

struct decoder *debug_decoder(struct object *object)
{
	struct debug_info *info = object->debug_info;

	if (!info->decoder && cpu_runs(object->facts.machine, object->facts.is_64_bit))
		decoder_new(&info->decoder, NULL);
	return info->decoder;
}

static struct unit *joined(struct object *object, struct unit *unit)
{
	if (unit->is_skeleton) {
		unit->is_skeleton = false;
		split_unit_join(object, unit);
		read_producer(unit);
	}
	return unit;
}

struct unit *unit_next(struct object *object, struct unit *previous)
{
	struct debug_info *info = object_debug_info(object);
	size_t index = previous ? (size_t)(previous - info->units.items) + 1 : 0;

	return info && index < info->units.count ? joined(object, &info->units.items[index]) : NULL;
}

struct unit *unit_at(struct object *object, uint64_t link_address)
{
	struct debug_info *info = object_debug_info(object);
	size_t before = info ? ranges_up_to(&info->ranges, link_address) : 0;

	if (before == 0 || link_address >= info->ranges.items[before - 1].range.end)
		return NULL;
	return joined(object, &info->units.items[info->ranges.items[before - 1].index]);
}

const char *object_missing_dwarf_at(struct object *object, uint64_t link_address)
{
	struct unit *unit = unit_at(object, link_address);

	return unit ? unit->missing : NULL;
}

const char *object_missing_dwarf(struct object *object)
{
	debug_each_unit(unit, object) if (unit->missing) return unit->missing;
	return NULL;
}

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

/* Assemblers and -g1 name functions too, and each would pass for void f(void). */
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

/* clang records no options, but describes calls and writes lists for scalars only when it
 * optimises. */
static bool looks_optimised(Dwarf_Die *function)
{
	if (dwarf_hasattr(function, DW_AT_call_all_calls) ||
	    dwarf_hasattr(function, DW_AT_GNU_all_call_sites))
		return true;
	die_each_child(child, function) {
		struct variable scalar;

		if (dwarf_tag(&child) == DW_TAG_formal_parameter && location_is_list(&child) &&
		    variable_declare(&child, &scalar))
			return true;
	}
	return false;
}

bool subprogram_is_optimised(struct subprogram *subprogram)
{
	const char *level = NULL;

	if (subprogram->unit->compiler != COMPILER_GCC)
		return looks_optimised(&subprogram->die);
	for (const char *at = subprogram->unit->producer; (at = strstr(at, " -O")); at++)
		level = at + strlen(" -O");
	return level && *level != '0';
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	vec_each(unit, &info->units) {
		stand_in_free(unit->stand_in);
		free(unit->missing);
		vec_free(&unit->rows);
		vec_free(&unit->subprograms);
		vec_free(&unit->ranges);
	}
	vec_each(global, &info->globals)
		free(global->qualified_name);
	vec_each(package, &info->packages)
		object_close(*package);
	vec_free(&info->packages);
	vec_free(&info->units);
	vec_free(&info->ranges);
	vec_free(&info->globals);
	map_free(&info->globals_by_name);
	map_free(&info->data_slots);
	callers_free(info->callers);
	inline_index_free(info->inlines);
	decoder_free(info->decoder);
	map_free_values(&info->full_paths);
	dwarf_end(info->dwarf);
	dwarf_end(info->supplement_dwarf);
	object_close(info->supplement);
	free(info);
}
