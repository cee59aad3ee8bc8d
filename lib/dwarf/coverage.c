#include "dwarf/coverage.h"

#include "dwarf/debug_info.h"
#include "dwarf/internal.h"
#include "dwarf/subprogram.h"

bool object_describes(struct object *object, uint64_t link_address)
{
	return subprogram_at(object, link_address);
}

const char *object_missing_dwarf_at(struct object *object, uint64_t link_address)
{
	struct unit *unit = unit_at(object, link_address);

	return unit ? unit->missing : NULL;
}

const char *object_missing_dwarf(struct object *object)
{
	struct debug_info *info = object_debug_info(object);

	for (size_t i = 0; info && i < info->units.count; i++) {
		const struct unit *unit = &info->units.items[i];

		if (unit->is_skeleton)
			unit_keep(object, i);
		if (unit->missing)
			return unit->missing;
	}
	return NULL;
}
