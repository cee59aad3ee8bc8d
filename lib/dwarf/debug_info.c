/*
 * A file's DWARF, and its units and functions by address. Plain libdw, because libdwfl may ask
 * debuginfod over the network.
 */
#include "dwarf/debug_info.h"

#include "dwarf/internal.h"

#include <elfutils/libdwelf.h>

#include "arch/code.h"
#include "base/ranges.h"
#include "base/text.h"
#include "dwarf/die.h"
#include "dwarf/lazy_sections.h"
#include "dwarf/split_units.h"
#include "elf/debug_file.h"
#include "elf/object.h"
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

static bool add_unit(struct debug_info *info, Dwarf_Off offset, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	struct unit unit = {.die = *die,
			    .line_die = *die,
			    .offset = offset,
			    .is_skeleton = skeleton_dwo_name(die)};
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

struct unit *unit_keep(struct object *object, size_t position)
{
	struct debug_info *info = object->debug_info;
	struct unit *unit = &info->units.items[position];

	if (info->lazy && !unit->is_kept) {
		lazy_sections_keep_unit(info->lazy, unit->offset);
		lazy_sections_keep_lines(info->lazy,
					 die_number(&unit->die, DW_AT_stmt_list, UINT64_MAX));
	}
	unit->is_kept = true;
	if (unit->is_skeleton) {
		unit->is_skeleton = false;
		split_unit_join(object, unit);
		read_producer(unit);
	}
	return unit;
}

void unit_borrow(struct object *object, size_t position)
{
	struct debug_info *info = object->debug_info;
	const struct unit *unit = &info->units.items[position];

	if (unit->is_skeleton)
		unit_keep(object, position);
	else if (!unit->is_kept && info->borrowed != position + 1)
		lazy_sections_borrow_unit(info->lazy, unit->offset);
	if (!unit->is_kept)
		info->borrowed = position + 1;
}

struct scan {
	unit_visitor *visit; /* or NULL */
	void *context;
};

static void visit_unit(struct object *object, struct scan scan, size_t position)
{
	if (!scan.visit)
		return;
	unit_borrow(object, position);
	scan.visit(scan.context, &object->debug_info->units.items[position], position);
}

static void end_scan(struct debug_info *info)
{
	lazy_sections_give_back(info->lazy);
	info->borrowed = 0;
}

/*
 * Addresses are indexed from the units themselves, since clang writes no .debug_aranges. A first
 * scan comes along, so that compressed units need not be unpacked twice.
 */
static void index_units(struct object *object, struct debug_info *info, struct scan scan)
{
	size_t header_size;
	Dwarf_Die die;

	for (Dwarf_Off offset = 0, next; !info->is_damaged; offset = next) {
		info->is_damaged = object_is_cancelled(object) ||
				   !lazy_sections_borrow_unit(info->lazy, offset);
		if (dwarf_nextcu(info->dwarf, offset, &next, &header_size, NULL, NULL, NULL) != 0 ||
		    next <= offset)
			break;
		if (!dwarf_offdie(info->dwarf, offset + header_size, &die))
			continue;
		if (!add_unit(info, offset, &die))
			break;
		info->borrowed = info->units.count;
		visit_unit(object, scan, info->units.count - 1);
	}
	end_scan(info);
	ranges_sort(&info->ranges);
}

struct object *debug_source(struct object *object)
{
	bool has_own =
		object_section(object, ".debug_line") || object_section(object, ".zdebug_line");

	return has_own ? object : object_debug_file(object);
}

static void load(struct object *object, struct scan scan)
{
	struct debug_info *info = object->debug_info = calloc(1, sizeof(*info));
	const struct object *source = info ? debug_source(object) : NULL;

	if (!source)
		return;
	info->lazy = lazy_sections_open(source);
	info->dwarf = dwarf_begin_elf(info->lazy ? lazy_sections_elf(info->lazy) : source->elf,
				      DWARF_C_READ, NULL);
	if (info->dwarf && attach_supplement(object, info, source))
		index_units(object, info, scan);
}

struct debug_info *object_debug_info(struct object *object)
{
	if (!object->debug_info)
		load(object, (struct scan){0});

	struct debug_info *info = object->debug_info;

	return info && info->units.count && !info->is_damaged ? info : NULL;
}

void debug_scan_units(struct object *object, unit_visitor *visit, void *context)
{
	struct scan scan = {visit, context};

	if (!object->debug_info) {
		load(object, scan);
	} else if (object_debug_info(object)) {
		for (size_t i = 0;
		     i < object->debug_info->units.count && !object_is_cancelled(object); i++)
			visit_unit(object, scan, i);
		end_scan(object->debug_info);
	}
}

const char *debug_keep_string(struct object *object, const char *text)
{
	return lazy_sections_lend(object->debug_info->lazy, text)
		       ? object_keep_name(object, span_of(text))
		       : text;
}

void debug_keep_locations(struct object *object, Dwarf_Attribute *attribute)
{
	lazy_sections_keep_locations(object->debug_info->lazy, attribute);
}

struct decoder *debug_decoder(struct object *object)
{
	struct debug_info *info = object->debug_info;

	if (!info->decoder && cpu_runs(object->facts.machine, object->facts.is_64_bit))
		decoder_new(&info->decoder, NULL);
	return info->decoder;
}

struct unit *unit_next(struct object *object, struct unit *previous)
{
	struct debug_info *info = object_debug_info(object);
	size_t index = previous ? (size_t)(previous - info->units.items) + 1 : 0;

	return info && index < info->units.count && !object_is_cancelled(object)
		       ? unit_keep(object, index)
		       : NULL;
}

struct unit *unit_at(struct object *object, uint64_t link_address)
{
	struct debug_info *info = object_debug_info(object);
	size_t before = info ? ranges_up_to(&info->ranges, link_address) : 0;

	if (before == 0 || link_address >= info->ranges.items[before - 1].range.end)
		return NULL;
	return unit_keep(object, info->ranges.items[before - 1].index);
}
