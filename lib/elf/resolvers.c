#include "elf/resolvers.h"

#include "elf/internal.h"
#include "elf/pointers.h"
#include "elf/symbols.h"

bool object_has_resolvers(struct object *object)
{
	const struct function_slot *slots;
	size_t count;

	if (symbols_load(object, NULL) < 0 ||
	    object_function_slots(object, &slots, &count, NULL) < 0)
		return true;
	vec_each(entry, &object->symbols.all)
		if (entry->type == STT_GNU_IFUNC)
			return true;
	for (size_t i = 0; i < count; i++)
		if (!slots[i].symbol)
			return true;
	return false;
}
