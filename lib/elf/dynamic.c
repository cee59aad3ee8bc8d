#include "elf/dynamic.h"

#include "elf/internal.h"
#include "elf/object.h"
#include "elf/sections.h"

bool dynamic_value(const struct object *object, int64_t tag, uint64_t *out)
{
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(object->dynamic, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == tag) {
			*out = entry.d_un.d_val;
			return true;
		}
	}
	return false;
}

struct cursor dynamic_strings(const struct object *object)
{
	uint64_t link_address;

	if (!dynamic_value(object, DT_STRTAB, &link_address))
		return (struct cursor){.failed = true};
	return object_cursor_at(object, link_address);
}

/* The last chain of a GNU hash table ends at the last symbol. */
static uint64_t count_gnu_hash(const struct object *object, struct cursor table)
{
	uint64_t bucket_count = cursor_unsigned(&table, 4);
	uint64_t first_hashed = cursor_unsigned(&table, 4);
	uint64_t filter_words = cursor_unsigned(&table, 4), last = 0;

	cursor_take(&table, (size_t)(4 + filter_words * object_word_size(object)));
	for (uint64_t i = 0; i < bucket_count && !table.failed; i++) {
		uint64_t first_in_chain = cursor_unsigned(&table, 4);

		last = MAX(last, first_in_chain);
	}
	if (last < first_hashed)
		return first_hashed;
	cursor_take(&table, (size_t)(last - first_hashed) * 4);
	while (!table.failed && !(cursor_unsigned(&table, 4) & 1))
		last++;
	return table.failed ? 0 : last + 1;
}

static uint64_t count_symbols(const struct object *object)
{
	uint64_t link_address;

	if (dynamic_value(object, DT_GNU_HASH, &link_address))
		return count_gnu_hash(object, object_cursor_at(object, link_address));
	if (!dynamic_value(object, DT_HASH, &link_address))
		return 0;

	struct cursor table = object_cursor_at(object, link_address);
	size_t entry_size = object->facts.machine == EM_S390 ? object_word_size(object) : 4;

	cursor_take(&table, entry_size);
	return cursor_unsigned(&table, entry_size);
}

Elf_Data *dynamic_symbols(const struct object *object)
{
	uint64_t link_address, file_offset;

	vec_each(section, &object->sections)
		if (section->header.sh_type == SHT_DYNSYM)
			return object_table(object, section->header.sh_offset,
					    section->header.sh_size, ELF_T_SYM);
	if (!dynamic_value(object, DT_SYMTAB, &link_address) ||
	    !object_file_offset(object, link_address, &file_offset))
		return NULL;
	return object_table(object, file_offset,
			    count_symbols(object) *
				    gelf_fsize(object->elf, ELF_T_SYM, 1, EV_CURRENT),
			    ELF_T_SYM);
}

void dynamic_read(struct object *object)
{
	const GElf_Phdr *interpreter = object_program_header(object, PT_INTERP);
	const GElf_Phdr *dynamic = object_program_header(object, PT_DYNAMIC);
	struct object_facts *facts = &object->facts;
	uint64_t value;

	object->is_program = !facts->position_independent;
	if (object->debug_only)
		return;
	facts->entry = object->header.e_entry;
	if (interpreter)
		facts->interpreter = table_string(
			object_cursor(object, interpreter->p_offset, interpreter->p_filesz), 0);
	if (dynamic)
		object->dynamic =
			object_table(object, dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
	facts->needs_libraries = dynamic_value(object, DT_NEEDED, &value);
	if (dynamic_value(object, DT_SONAME, &value))
		facts->soname = table_string(dynamic_strings(object), value);
	facts->text_relocations = dynamic_value(object, DT_TEXTREL, &value) ||
				  (dynamic_value(object, DT_FLAGS, &value) && (value & DF_TEXTREL));
	object->is_program |= (dynamic_value(object, DT_FLAGS_1, &value) && (value & DF_1_PIE)) ||
			      (facts->interpreter && !facts->soname);
}
