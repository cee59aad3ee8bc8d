/* Walking over the relocations that are applied when a file is loaded. */
#pragma once

#include "elf/internal.h"

struct relocation {
	uint64_t place;
	uint64_t addend;
	const GElf_Sym *symbol; /* or NULL */
	uint32_t type;
	bool packed; /* from DT_RELR: it is relative, and has no type */
};

typedef void relocation_visitor(void *context, const struct relocation *relocation);

int relocations_each(const struct object *object, relocation_visitor *visit, void *context,
		     struct error *err);
