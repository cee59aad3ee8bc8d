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
	debug_each_unit(unit, object) if (unit->missing) return unit->missing;
	return NULL;
}
