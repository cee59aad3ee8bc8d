/* Telling Go's functions from the assembly and the C that are linked with them. */
#include "elf/flow.h"
#include "elf/functions.h"
#include "elf/internal.h"

bool object_has_go_sections(const struct object *object)
{
	return object_section(object, ".go.buildinfo") ||
	       object_section(object, ".note.go.buildid") || object_section(object, ".gopclntab");
}

const char *object_go_names_problem(struct object *object)
{
	return go_table(object) ? NULL : object->go.table.problem;
}

static bool find_address(struct object *object, const char *name, uint64_t *out)
{
	struct symbol symbol;

	if (object_find_symbol(symbols_richest(object), name, &symbol) < 0)
		return false;
	*out = symbol.link_address;
	return true;
}

static const struct go_facts *go_facts(struct object *object)
{
	struct go_facts *go = &object->go;
	uint64_t ignored;

	if (go->loaded)
		return go;
	go->loaded = true;
	go->is_go = object_has_go_sections(object) || go_table(object);
	/* The linker marks the older convention only where there are two. */
	go->uses_registers = go->is_go &&
			     find_address(object, "runtime.goexit" GO_STACK_SUFFIX, &ignored) &&
			     find_address(object, "runtime.text", &go->code.start) &&
			     find_address(object, "runtime.etext", &go->code.end);
	return go;
}

bool object_is_go(struct object *object)
{
	return go_facts(object)->is_go;
}

bool object_has_go_convention(struct object *object, uint64_t link_address)
{
	const struct go_facts *go = go_facts(object);
	struct symbol function;

	if (!go->uses_registers || link_address < go->code.start || link_address >= go->code.end ||
	    !object_function_at(object, link_address, &function))
		return false;

	/* Go's names have a package. Its own linker puts C here too, whose clones have a dot. */
	const char *last = strrchr(function.name, '.');
	struct name_parts parts = name_split(function.name);

	if (!last)
		return starts_with(function.name, "_cgoexp_");
	if (parts.role != FUNCTION_WHOLE && last[1] >= '0' && last[1] <= '9')
		return memchr(parts.stem.text, '.', parts.stem.length);
	return strcmp(last, GO_STACK_SUFFIX) != 0;
}
