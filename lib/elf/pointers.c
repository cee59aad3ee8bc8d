#include "elf/pointers.h"

#include "base/ranges.h"
#include "elf/dynamic.h"
#include "elf/internal.h"
#include "elf/object.h"
#include "elf/relocations.h"
#include "elf/sections.h"

/* The types of relocation that fill a whole word with an address. */
static const struct pointer_types {
	uint16_t machine;
	uint32_t relative, resolved, absolute, got_slot, plt_slot;
} pointer_types[] = {
	{EM_X86_64, R_X86_64_RELATIVE, R_X86_64_IRELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT,
	 R_X86_64_JUMP_SLOT},
	{EM_AARCH64, R_AARCH64_RELATIVE, R_AARCH64_IRELATIVE, R_AARCH64_ABS64, R_AARCH64_GLOB_DAT,
	 R_AARCH64_JUMP_SLOT},
	{EM_386, R_386_RELATIVE, R_386_IRELATIVE, R_386_32, R_386_GLOB_DAT, R_386_JMP_SLOT},
};

struct pointer_scan {
	struct object *object;
	const struct pointer_types *types;
	struct cursor strings;
	bool out_of_memory;
};

static void add_slot(struct pointer_scan *scan, struct function_slot slot)
{
	scan->out_of_memory |= !vec_push(&scan->object->pointers.slots, slot);
}

/* Returns the link address that the word will hold, or 0 if that is not known to be here. */
static uint64_t read_symbolic(struct pointer_scan *scan, const struct relocation *entry)
{
	const GElf_Sym *symbol = entry->symbol;
	const struct pointer_types *types = scan->types;
	const char *name = table_string(scan->strings, symbol->st_name);
	bool is_slot = entry->type == types->got_slot || entry->type == types->plt_slot;
	bool defined = symbol->st_shndx != SHN_UNDEF;
	uint64_t addend = is_slot ? 0 : entry->addend;
	int type = GELF_ST_TYPE(symbol->st_info);

	if (!is_slot && entry->type != types->absolute)
		return 0;
	if (name && name[0] && addend == 0 &&
	    (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE))
		add_slot(scan, (struct function_slot){entry->place, name, 0});
	return defined && type != STT_GNU_IFUNC ? symbol->st_value + addend : 0;
}

static void read_relocation(void *context, const struct relocation *entry)
{
	struct pointer_scan *scan = context;
	struct pointer pointer = {.place = {entry->place, entry->place}};

	if (entry->symbol)
		pointer.target = read_symbolic(scan, entry);
	else if (entry->packed || entry->type == scan->types->relative)
		pointer.target = entry->addend;
	else if (entry->type == scan->types->resolved)
		add_slot(scan, (struct function_slot){entry->place, NULL, entry->addend});
	scan->out_of_memory |= !vec_push(&scan->object->pointers.all, pointer);
}

static int read_pointers(struct object *object, struct error *err)
{
	struct pointer_scan scan = {.object = object, .strings = dynamic_strings(object)};

	for (size_t i = 0; i < ARRAY_SIZE(pointer_types); i++)
		if (pointer_types[i].machine == object->facts.machine)
			scan.types = &pointer_types[i];
	if (!scan.types)
		return fail(err, ENOTSUP, "the relocations of %s are for another architecture",
			    object->path);

	int result = relocations_each(object, read_relocation, &scan, err);

	return result == 0 && scan.out_of_memory ? fail_memory(err) : result;
}

static int load(struct object *object, struct error *err)
{
	struct pointers *pointers = &object->pointers;

	if (pointers->loaded)
		return 0;
	pointers->all.count = pointers->slots.count = 0;

	int result = read_pointers(object, err);

	pointers->loaded = result == 0;
	pointers->unreadable = result < 0;
	ranges_sort(&pointers->all);
	return result;
}

bool object_pointer_at(struct object *object, uint64_t slot, uint64_t *out)
{
	const struct pointers *pointers = &object->pointers;

	if (pointers->unreadable || load(object, NULL) < 0)
		return false;

	size_t before = ranges_up_to(&pointers->all, slot);
	struct cursor word = object_cursor_at(object, slot);
	uint64_t target = 0;

	if (before > 0 && pointers->all.items[before - 1].place.start == slot)
		target = object_wrap(object, pointers->all.items[before - 1].target);
	else if (!object->facts.position_independent)
		target = cursor_unsigned(&word, object_word_size(object));
	if (target == 0 || !object_segment_at(object, target))
		return false;
	*out = target;
	return true;
}

int object_function_slots(struct object *object, const struct function_slot **slots, size_t *count,
			  struct error *err)
{
	int result = load(object, err);

	*slots = object->pointers.slots.items;
	*count = result == 0 ? object->pointers.slots.count : 0;
	return result;
}
