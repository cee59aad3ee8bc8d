/* Giving the operands of a note the symbols of its file. */
#include "elf/internal.h"

const char *object_thread_offset(const struct object *object, uint64_t value, uint64_t *out)
{
	const GElf_Phdr *block = object_program_header(object, PT_TLS);

	if (!block || !object_is_program(object))
		return "is thread-local in a library, so only the loader knows where it is";

	uint64_t alignment = MAX(block->p_align, 1);

	if ((alignment & (alignment - 1)) || block->p_vaddr % alignment)
		return "is in a misaligned thread-local block, which loaders place differently";
	if (!dialect_thread_block(object->facts.dialect, block->p_memsz, alignment, out))
		return "is thread-local, and this architecture's place for that is not known";
	*out += value;
	return NULL;
}

static const char *got_offset(struct object *object, uint64_t link_address, uint64_t *out)
{
	const GElf_Shdr *section = object_section(object, ".got.plt");
	struct symbol symbol;
	uint64_t table;

	if (object_find_symbol(object, "_GLOBAL_OFFSET_TABLE_", &symbol) == 0)
		table = symbol.link_address;
	else if (section)
		table = section->sh_addr;
	else if (!dynamic_value(object, DT_PLTGOT, &table))
		return "is relative to a global offset table that cannot be found";
	*out = link_address - table;
	return NULL;
}

static const char *look_up(void *context, const char *name, enum symbol_use use, uint64_t *out)
{
	struct object *object = context, *source = symbols_richest(object);
	const struct elf_symbol *found;
	int result = symbols_find(source, name, &found);

	if (result == -ENOTUNIQ)
		return "stands for several addresses, and the note does not say which";
	if (result == -ENOENT && strncmp(name, ".L", 2) == 0)
		return "is a local label, which the assembler does not keep";
	if (result == -ENOENT && !source->symbols.has_symtab)
		return "is not in this stripped file; install its debug symbols";
	if (result == -ENOENT)
		return "is not defined in this file";
	if (result < 0)
		return "cannot be looked up: the symbol table cannot be read";
	if ((found->type == STT_TLS) != (use == SYMBOL_THREAD_OFFSET))
		return found->type == STT_TLS ? "is thread-local" : "is not thread-local";
	if (found->type == STT_GNU_IFUNC)
		return "is a function that is chosen at run time";

	if (use == SYMBOL_THREAD_OFFSET)
		return object_thread_offset(object, found->symbol.link_address, out);
	if (use == SYMBOL_GOT_OFFSET)
		return got_offset(object, found->symbol.link_address, out);
	*out = found->symbol.link_address;
	return NULL;
}

void object_parse_operand(struct object *object, const char *text, size_t length,
			  struct operand *out)
{
	const struct symbol_source symbols = {look_up, object};

	operand_parse(object->facts.dialect, text, length, &symbols, out);
}

bool object_operand(struct object *object, const struct note *note, size_t index,
		    struct operand *out)
{
	const char *rest = note->arguments, *text;
	size_t length;

	do {
		if (!operand_next(&rest, &text, &length))
			return false;
	} while (index-- > 0);
	object_parse_operand(object, text, length, out);
	return true;
}
