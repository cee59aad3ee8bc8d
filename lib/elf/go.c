#include "elf/go.h"

#include "elf/go_symbols.h"
#include "elf/go_table.h"
#include "elf/internal.h"
#include "elf/names.h"
#include "elf/sections.h"
#include "elf/symbols.h"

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
	/*
	 * Go's linker marks functions of the stack convention only if the register one exists too.
	 */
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

	/*
	 * Go's names have a package, and so a dot. But Go's own linker puts C code in this range
	 * too, and the clones of C functions also have a dot.
	 */
	const char *last = strrchr(function.name, '.');
	struct name_parts parts = name_split(function.name);

	if (!last)
		return starts_with(function.name, "_cgoexp_");
	if (parts.role != FUNCTION_WHOLE && last[1] >= '0' && last[1] <= '9')
		return memchr(parts.stem.text, '.', parts.stem.length);
	return strcmp(last, GO_STACK_SUFFIX) != 0;
}

/* ---- Goroutines ---- */

#define BUILD_INFO_HEADER 32 /* since Go 1.18, the name of the release follows it */
#define RELEASE_PREFIX "go1."

/* The offset of runtime.g.goid on 64-bit machines, for ranges of Go 1.x releases. */
static const struct {
	unsigned long first, last;
	uint32_t offset;
} layouts[] = {{18, 22, 152}, {23, 24, 160}, {25, 26, 152}};

uint32_t object_goroutine_id_offset(const struct object *object)
{
	const GElf_Shdr *section = object_section(object, ".go.buildinfo");
	char release[16] = "";

	if (!section)
		return 0;

	struct cursor info = object_cursor(object, section->sh_offset, section->sh_size);

	cursor_take(&info, BUILD_INFO_HEADER);

	size_t length = (size_t)cursor_uleb128(&info);
	const char *text = cursor_take(&info, length);

	if (text)
		memcpy(release, text, MIN(length, sizeof(release) - 1));

	unsigned long minor = starts_with(release, RELEASE_PREFIX)
				      ? strtoul(release + strlen(RELEASE_PREFIX), NULL, 10)
				      : 0;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (minor >= layouts[i].first && minor <= layouts[i].last)
			return layouts[i].offset;
	return 0;
}
