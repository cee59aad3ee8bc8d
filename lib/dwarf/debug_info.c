/*
 * A file's DWARF, and its units and functions by address. Plain libdw, because libdwfl may ask
 * debuginfod over the network.
 */
#include "dwarf/debug_info.h"

#include "dwarf/internal.h"

#include <elfutils/libdwelf.h>

#include "arch/code.h"
#include "base/text.h"
#include "dwarf/split_units.h"
#include "elf/debug_file.h"
#include "elf/ranges.h"
#include "elf/sections.h"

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

/* Addresses are indexed from the units themselves, since clang writes no .debug_aranges. */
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
