#include "elf/versions.h"

#include "elf/dynamic.h"
#include "elf/internal.h"
#include "elf/sections.h"

#define VERSION_IS_HIDDEN 0x8000

/* Notes the name of the definition at the start of `entry`; returns how far on the next is. */
static uint64_t read_definition(struct object *object, struct cursor entry, struct cursor strings)
{
	struct cursor names = entry;

	cursor_take(&entry, offsetof(GElf_Verdef, vd_ndx));

	uint64_t number = cursor_unsigned(&entry, 2);

	cursor_take(&entry, offsetof(GElf_Verdef, vd_aux) - offsetof(GElf_Verdef, vd_cnt));
	cursor_take(&names, (size_t)cursor_unsigned(&entry, 4));

	const char *name = table_string(strings, cursor_unsigned(&names, 4));

	/* The first two numbers stand for no version. */
	if (name && !names.failed && number > VER_NDX_GLOBAL &&
	    !map_put(&object->symbols.versions.names, number, (void *)name))
		return 0;
	return cursor_unsigned(&entry, 4);
}

static void load(struct object *object)
{
	struct cursor strings = dynamic_strings(object);
	uint64_t numbers, definitions, step;

	object->symbols.versions.loaded = true;
	if (!dynamic_value(object, DT_VERSYM, &numbers) ||
	    !dynamic_value(object, DT_VERDEF, &definitions))
		return;
	object->symbols.versions.numbers = object_cursor_at(object, numbers);

	struct cursor table = object_cursor_at(object, definitions);

	do
		step = read_definition(object, table, strings);
	while (step && cursor_take(&table, (size_t)step));
}

const char *versions_find(struct object *object, uint32_t index, bool *is_default)
{
	const struct versions *versions = &object->symbols.versions;

	if (!versions->loaded)
		load(object);
	if (versions->names.count == 0)
		return NULL;

	struct cursor numbers = versions->numbers;

	cursor_take(&numbers, (size_t)index * 2);

	uint64_t number = cursor_unsigned(&numbers, 2);
	const char *name = map_get(&versions->names, number & (VERSION_IS_HIDDEN - 1));

	*is_default = name && !(number & VERSION_IS_HIDDEN);
	return name;
}
