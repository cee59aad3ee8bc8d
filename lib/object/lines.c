/* Source lines from DWARF. Plain libdw, because libdwfl may ask debuginfod over the network. */
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdio.h>

#include "object/internal.h"

/* Left to itself, libdw would open whatever path the file names, a FIFO included. */
static bool attach_supplement(struct lines *lines, const struct object *source)
{
	const char *name;
	const void *build_id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &name, &build_id);

	if (size <= 0)
		return size == 0;
	lines->supplement =
		debug_supplement_open(source, name, cursor_over(build_id, (size_t)size, false));
	if (lines->supplement)
		lines->supplement_dwarf =
			dwarf_begin_elf(lines->supplement->elf, DWARF_C_READ, NULL);
	if (lines->supplement_dwarf)
		dwarf_setalt(lines->dwarf, lines->supplement_dwarf);
	return lines->supplement_dwarf;
}

static void add_unit(struct lines *lines, Dwarf_Die *unit)
{
	Dwarf_Addr base, start, end;

	/* Code that the linker discarded is described at address 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end &&
		    !vec_push(&lines->units, (struct unit_range){{start, end}, *unit}))
			return;
}

/* From the units themselves: clang writes no .debug_aranges. */
static void index_units(struct lines *lines)
{
	Dwarf_Off offset = 0, next;
	size_t header_size;
	Dwarf_Die unit;

	for (; dwarf_nextcu(lines->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 &&
	       next > offset;
	     offset = next)
		if (dwarf_offdie(lines->dwarf, offset + header_size, &unit))
			add_unit(lines, &unit);
	ranges_sort(&lines->units);
}

static void load_lines(struct object *object)
{
	struct lines *lines = &object->lines;
	bool has_own =
		object_section(object, ".debug_line") || object_section(object, ".zdebug_line");
	const struct object *source = has_own ? object : object_debug_file(object);

	lines->loaded = true;
	if (source)
		lines->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
	if (lines->dwarf && attach_supplement(lines, source))
		index_units(lines);
}

/* A relative name starts where the compiler ran, if that is recorded in full. */
static const char *full_path(struct lines *lines, Dwarf_Die *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	char *path = map_get(&lines->full_paths, (uintptr_t)name);

	if (path)
		return path;
	if (name[0] == '/' || !directory || directory[0] != '/' ||
	    asprintf(&path, "%s/%s", directory, name) < 0)
		return name;
	if (map_put(&lines->full_paths, (uintptr_t)name, path))
		return path;
	free(path);
	return name;
}

bool object_line_at(struct object *object, uint64_t link_address, const char **source,
		    uint32_t *line)
{
	struct lines *lines = &object->lines;

	if (!lines->loaded)
		load_lines(object);

	size_t before = ranges_up_to(&lines->units, link_address);

	if (before == 0 || link_address >= lines->units.items[before - 1].range.end)
		return false;

	Dwarf_Die *unit = &lines->units.items[before - 1].unit;
	Dwarf_Line *row = dwarf_getsrc_die(unit, link_address);
	const char *name = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
	int number;

	if (!name || dwarf_lineno(row, &number) < 0 || number <= 0)
		return false;
	*source = full_path(lines, unit, name);
	*line = (uint32_t)number;
	return true;
}

void lines_free(struct lines *lines)
{
	vec_free(&lines->units);
	map_free_values(&lines->full_paths);
	dwarf_end(lines->dwarf);
	dwarf_end(lines->supplement_dwarf);
	object_close(lines->supplement);
}
