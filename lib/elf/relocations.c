#include "elf/relocations.h"

#include "elf/dynamic.h"
#include "elf/internal.h"
#include "elf/object.h"
#include "elf/sections.h"

#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR 36
#endif

struct walk {
	const struct object *object;
	Elf_Data *symbols; /* the table that relocations refer to, or NULL */
	relocation_visitor *visit;
	void *context;
};

/* The addend that a relocation keeps at its own place, which need not be aligned. */
static uint64_t stored_word(const struct object *object, uint64_t link_address)
{
	struct cursor place = object_cursor_at(object, link_address);

	return cursor_unsigned(&place, object_word_size(object));
}

static bool walk_table(const struct walk *walk, struct cursor table, bool has_addends)
{
	const struct object *object = walk->object;
	size_t word = object_word_size(object);
	bool wide = object->facts.is_64_bit;

	while (cursor_left(&table) > 0) {
		struct relocation entry = {.place = cursor_unsigned(&table, word)};
		uint64_t info = cursor_unsigned(&table, word);
		uint64_t index = wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
		GElf_Sym symbol;

		entry.type = (uint32_t)(wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
		entry.addend = has_addends ? cursor_unsigned(&table, word)
					   : stored_word(object, entry.place);
		if (table.failed || (index != 0 && !walk->symbols))
			return false;
		/* A hash table may leave undefined symbols out of its count. */
		if (index != 0 && !gelf_getsym(walk->symbols, (int)index, &symbol))
			symbol = (GElf_Sym){.st_shndx = SHN_UNDEF};
		entry.symbol = index != 0 ? &symbol : NULL;
		walk->visit(walk->context, &entry);
	}
	return !table.failed;
}

static void visit_packed(const struct walk *walk, uint64_t place)
{
	struct relocation entry = {
		.place = place, .addend = stored_word(walk->object, place), .packed = true};

	walk->visit(walk->context, &entry);
}

/* An even entry is a place; an odd one is a bitmap of the words that follow the last. */
static bool walk_packed_table(const struct walk *walk, struct cursor table)
{
	size_t word = object_word_size(walk->object);
	uint64_t next = 0;

	while (cursor_left(&table) > 0) {
		uint64_t entry = cursor_unsigned(&table, word);

		if (!(entry & 1)) {
			visit_packed(walk, entry);
			next = entry + word;
			continue;
		}
		for (size_t bit = 1; bit < word * 8; bit++, next += word)
			if (entry >> bit & 1)
				visit_packed(walk, next);
	}
	return !table.failed;
}

/* Empty if the file has no such table. */
static struct cursor dynamic_table(const struct object *object, int64_t tag, int64_t size_tag)
{
	uint64_t link_address, size, file_offset;

	if (!dynamic_value(object, tag, &link_address) || !dynamic_value(object, size_tag, &size) ||
	    size == 0)
		return (struct cursor){0};
	if (!object_file_offset(object, link_address, &file_offset))
		return (struct cursor){.failed = true};
	return object_cursor(object, file_offset, size);
}

static bool walk_dynamic(const struct walk *walk)
{
	const struct object *object = walk->object;
	uint64_t plt_kind = DT_RELA;

	dynamic_value(object, DT_PLTREL, &plt_kind);
	return walk_table(walk, dynamic_table(object, DT_RELA, DT_RELASZ), true) &&
	       walk_table(walk, dynamic_table(object, DT_REL, DT_RELSZ), false) &&
	       walk_table(walk, dynamic_table(object, DT_JMPREL, DT_PLTRELSZ),
			  plt_kind == DT_RELA) &&
	       walk_packed_table(walk, dynamic_table(object, DT_RELR, DT_RELRSZ));
}

/* A static program has no dynamic section, and applies the relocations for its IFUNCs itself. */
static bool walk_static(const struct walk *walk)
{
	vec_each(section, &walk->object->sections) {
		const GElf_Shdr *header = &section->header;

		if ((header->sh_type == SHT_RELA || header->sh_type == SHT_REL) &&
		    (header->sh_flags & SHF_ALLOC) &&
		    !walk_table(walk,
				object_cursor(walk->object, header->sh_offset, header->sh_size),
				header->sh_type == SHT_RELA))
			return false;
	}
	return true;
}

int relocations_each(const struct object *object, relocation_visitor *visit, void *context,
		     struct error *err)
{
	const int64_t android_rel = DT_LOOS + 2, android_rela = DT_LOOS + 4;
	const struct walk walk = {object, dynamic_symbols(object), visit, context};
	uint64_t value;

	if (dynamic_value(object, android_rel, &value) ||
	    dynamic_value(object, android_rela, &value))
		return fail(err, ENOTSUP, "the relocations of %s are in Android's packed form",
			    object->path);
	if (!(object->dynamic ? walk_dynamic(&walk) : walk_static(&walk)))
		return fail_corrupt(err, object, "its relocations cannot be read");
	return 0;
}
