/* From an address to its source line. */
#include "object/debug_info.h"

/* A relative name starts where the compiler ran, if that is recorded in full. */
const char *source_path(struct debug_info *info, struct unit *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *directory =
		dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
	char *path = map_get(&info->full_paths, (uintptr_t)name);

	if (path)
		return path;
	if (name[0] == '/' || !directory || directory[0] != '/' ||
	    asprintf(&path, "%s/%s", directory, name) < 0)
		return name;
	if (map_put(&info->full_paths, (uintptr_t)name, path))
		return path;
	free(path);
	return name;
}

size_t rows_before(Dwarf_Lines *rows, size_t count, uint64_t link_address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		Dwarf_Addr address;

		if (dwarf_lineaddr(dwarf_onesrcline(rows, middle), &address) == 0 &&
		    address < link_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool object_line_at(struct object *object, uint64_t link_address, const char **source,
		    uint32_t *line)
{
	struct unit *unit = unit_at(object, link_address);
	Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, link_address) : NULL;
	const char *name = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
	int number;

	if (!name || dwarf_lineno(row, &number) < 0 || number <= 0)
		return false;
	*source = source_path(object->debug_info, unit, name);
	*line = (uint32_t)number;
	return true;
}
