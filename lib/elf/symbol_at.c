#include "elf/symbol_at.h"

#include "elf/internal.h"
#include "elf/symbols.h"

static bool is_better(const struct elf_symbol *one, const struct elf_symbol *best)
{
	if (!best)
		return true;
	/* A symbol of no size is only a mark, which gives way to the variable that begins there. */
	if (one->symbol.size != best->symbol.size)
		return one->symbol.size &&
		       (!best->symbol.size || one->symbol.size < best->symbol.size);
	/* Of aliases, the one that a program would write has the fewest underscores in front. */
	return strspn(one->symbol.name, "_") < strspn(best->symbol.name, "_");
}

bool object_symbol_at(struct object *object, uint64_t link_address, struct symbol *out)
{
	const struct elf_symbol *best = NULL;

	if (object_function_at(object, link_address, out))
		return true;
	if (symbols_load(object, NULL) < 0)
		return false;
	vec_each(one, &symbols_richest(object)->symbols.all)
		if (one->type == STT_OBJECT &&
		    link_address - one->symbol.link_address < MAX(one->symbol.size, 1) &&
		    is_better(one, best))
			best = one;
	if (best)
		*out = best->symbol;
	return best;
}
