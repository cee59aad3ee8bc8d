#include "elf/data_symbols.h"

#include <stdio.h>

#include "elf/internal.h"
#include "elf/object.h"
#include "elf/relocations.h"
#include "elf/sections.h"
#include "elf/symbols.h"
#include "elf/tls.h"

#define refuse(operand, ...) \
	((void)snprintf((operand)->unreadable, sizeof((operand)->unreadable), __VA_ARGS__))

static void index_slot(void *context, const struct relocation *relocation)
{
	struct object *object = context;
	const GElf_Sym *symbol = relocation->symbol;

	if (!symbol || symbol->st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol->st_info) != STT_OBJECT)
		return;

	const GElf_Shdr *table = object_section(object, ".got");

	if (table && relocation->place - table->sh_addr < table->sh_size &&
	    !map_put_index(&object->data_slots.by_address, symbol->st_value, relocation->place))
		object->data_slots.is_complete = false;
}

void object_data_address(struct object *object, uint64_t link_address, struct operand *out)
{
	struct data_slots *slots = &object->data_slots;
	size_t slot;

	if (!slots->sought) {
		slots->sought = slots->is_complete = true;
		if (relocations_each(object, index_slot, object, NULL) < 0)
			slots->is_complete = false;
	}

	bool has_slot = map_get_index(&slots->by_address, link_address, &slot);

	out->is_address = true;
	out->fetch = fetch_constant((int64_t)(has_slot ? slot : link_address));
	out->fetch.add_load_bias = true;
	if (has_slot)
		out->fetch.steps[out->fetch.step_count++] = (struct fetch_step){
			.op = FETCH_LOAD, .size = (uint8_t)object_word_size(object)};
	if (!slots->is_complete)
		refuse(out, "the relocations that say where it is cannot be read");
}

static bool is_variable(const struct elf_symbol *entry)
{
	return entry->type == STT_OBJECT || entry->type == STT_TLS ||
	       (entry->type == STT_NOTYPE && entry->symbol.size);
}

static void find_thread_local(struct object *object, const struct symbol *symbol,
			      struct operand *out)
{
	uint64_t offset = 0;
	const char *problem = object_thread_offset(object, symbol->link_address, &offset);

	out->is_address = true;
	out->fetch = fetch_constant((int64_t)offset);
	out->fetch.add_thread_pointer = true;
	if (problem)
		refuse(out, "it %s", problem);
}

bool object_data_symbol(struct object *object, const char *name, struct operand *out)
{
	const struct elf_symbol *found;
	int result = symbols_find(symbols_richest(object), name, &found);

	if (!found || (result == 0 && !is_variable(found)))
		return false;
	*out = (struct operand){.type = SDTRACE_TYPE_UNSIGNED,
				.size = (size_t)found->symbol.size,
				.fetch = fetch_constant(0)};
	if (result < 0)
		refuse(out,
		       "several symbols are called '%.50s', and only DWARF could tell them apart",
		       name);
	else if (found->type == STT_TLS)
		find_thread_local(object, &found->symbol, out);
	else if (!object_segment_at(object, found->symbol.link_address))
		refuse(out, "its symbol is in no part of the file that is loaded");
	else
		object_data_address(object, found->symbol.link_address, out);
	return true;
}

void object_each_data_symbol(struct object *object, void (*visit)(void *context, const char *name),
			     void *context)
{
	struct object *source = symbols_richest(object);

	vec_each(entry, &source->symbols.all)
		if (is_variable(entry))
			visit(context, entry->symbol.name);
}
