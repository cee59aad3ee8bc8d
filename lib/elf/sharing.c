#include "elf/sharing.h"

#include "elf/internal.h"
#include "elf/names.h"

/* The one at `*index` of those that start there; otherwise their number is taken off the index. */
static const struct elf_symbol *starting_at(struct object *source, uint64_t link_address,
					    size_t *index)
{
	if (!source || !symbols_function_at(source, link_address))
		return NULL;

	const struct symbols *symbols = &source->symbols;
	size_t first = link_address ? ranges_up_to(&symbols->functions, link_address - 1) : 0;
	size_t count = ranges_up_to(&symbols->functions, link_address) - first;

	if (*index < count)
		return symbols->functions.items[first + *index].entry;
	*index -= count;
	return NULL;
}

bool object_next_name_at(struct object *object, uint64_t link_address, size_t *position,
			 struct code_name *out)
{
	size_t index = (*position)++;
	struct object *source = object;
	const struct elf_symbol *entry = starting_at(source, link_address, &index);

	if (!entry) {
		source = symbols_annex(object);
		entry = starting_at(source, link_address, &index);
	}
	if (!entry)
		return false;

	struct name_parts name = name_split(entry->symbol.name);

	if (entry->symbol.exported && !name.version)
		name.version = versions_find(source, entry->index, &name.is_default);
	*out = (struct code_name){entry->symbol.name, entry->binding == STB_WEAK,
				  name.version && !name.is_default, entry->type == STT_GNU_IFUNC};
	return true;
}

bool object_each_landing_pad(struct object *object, uint64_t link_address,
			     void (*visit)(void *context, uint64_t link_address), void *context)
{
	frames_load(object, NULL);

	size_t before = ranges_up_to(&object->frames.all, link_address);
	const struct frame *frame = before ? &object->frames.all.items[before - 1] : NULL;

	return !frame || !code_range_has(&frame->range, link_address) || !frame->lsda ||
	       frames_each_landing_pad(object, frame, visit, context, NULL) == 0;
}
