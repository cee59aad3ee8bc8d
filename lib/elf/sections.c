#include "elf/sections.h"

#include <dwarf.h>
#include <inttypes.h>

#include "elf/internal.h"
#include "elf/object.h"

const GElf_Phdr *object_program_header(const struct object *object, uint32_t type)
{
	vec_each(header, &object->program_headers)
		if (header->p_type == type)
			return header;
	return NULL;
}

const GElf_Shdr *object_section(const struct object *object, const char *name)
{
	vec_each(section, &object->sections)
		if (strcmp(section->name, name) == 0)
			return &section->header;
	return NULL;
}

struct cursor object_cursor(const struct object *object, uint64_t file_offset, uint64_t size)
{
	if (!object_holds(object, file_offset, size))
		return (struct cursor){.failed = true};
	return cursor_over(object->image + file_offset, (size_t)size, object->facts.big_endian);
}

struct cursor object_cursor_at(const struct object *object, uint64_t link_address)
{
	size_t size;
	const uint8_t *bytes = object_bytes(object, link_address, &size);

	if (!bytes)
		return (struct cursor){.failed = true};
	return cursor_over(bytes, size, object->facts.big_endian);
}

Elf_Data *object_table(const struct object *object, uint64_t file_offset, uint64_t size,
		       Elf_Type type)
{
	size -= size % gelf_fsize(object->elf, type, 1, EV_CURRENT);
	if (size == 0 || !object_holds(object, file_offset, size))
		return NULL;
	return elf_getdata_rawchunk(object->elf, (int64_t)file_offset, (size_t)size, type);
}

Elf_Data *object_unpack(const struct object *object, size_t section_index)
{
	Elf_Scn *section = elf_getscn(object->elf, section_index);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) ||
	    ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
		return NULL;
	return elf_getdata(section, NULL);
}

struct cursor object_contents(const struct object *object, const GElf_Shdr *header)
{
	if (!header || header->sh_type == SHT_NOBITS)
		return (struct cursor){.failed = true};
	if (!(header->sh_flags & SHF_COMPRESSED))
		return object_cursor(object, header->sh_offset, header->sh_size);

	const struct section *section = container_of(header, const struct section, header);
	Elf_Data *data = object_unpack(object, (size_t)(section - object->sections.items));

	return data && data->d_buf
		       ? cursor_over(data->d_buf, data->d_size, object->facts.big_endian)
		       : (struct cursor){.failed = true};
}

struct cursor debug_take_entry(struct cursor *section, size_t *offset_size)
{
	uint64_t length = cursor_unsigned(section, 4);

	*offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
	return cursor_take_part(section, *offset_size == 8 ? cursor_unsigned(section, 8) : length);
}
