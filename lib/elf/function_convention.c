#include "elf/function_convention.h"

#include <string.h>

#include "arch/conventions.h"
#include "elf/go.h"
#include "elf/internal.h"
#include "elf/names.h"
#include "elf/symbols.h"

const struct convention *object_convention(struct object *object, uint64_t function)
{
	bool is_go = object_has_go_convention(object, function);
	struct symbol symbol;

	/* Go's assembly, and old Go, pass everything in a layout of their own. */
	if (!is_go && object_is_go(object)) {
		if (!object_function_at(object, function, &symbol))
			return NULL;

		struct span stem = name_split(symbol.name).stem;

		if (memchr(stem.text, '.', stem.length))
			return NULL;
	}
	return convention_for(object->facts.machine, object->facts.is_64_bit, is_go);
}
