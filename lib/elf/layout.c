/* Segments and sections: where each part of the file lies, on disk and in memory. */
#include <inttypes.h>

#include "elf/internal.h"

static bool holds(const struct object *object, uint64_t file_offset, uint64_t size)
{
	return file_offset <= object->size && size <= object->size - file_offset;
}

static int fail_truncated(const struct object *object, const char *part, struct error *err)
{
	return fail(err, EBADMSG,
		    "%s is truncated: its %zu bytes do not hold all of its %s; copy or install it "
		    "again",
		    object->path, object->size, part);
}

/* A number too large for the ELF header is kept as the size of section 0. */
static uint64_t declared_section_count(const struct object *object)
{
	const GElf_Ehdr *header = &object->header;
	size_t at = object->facts.is_64_bit ? offsetof(Elf64_Shdr, sh_size)
					    : offsetof(Elf32_Shdr, sh_size);
	struct cursor size = object_cursor(object, header->e_shoff + at, object_word_size(object));

	return header->e_shnum ? header->e_shnum
			       : (uint32_t)cursor_unsigned(&size, object_word_size(object));
}

static int read_sections(struct object *object, struct error *err)
{
	const GElf_Ehdr *header = &object->header;
	size_t entry_size = gelf_fsize(object->elf, ELF_T_SHDR, 1, EV_CURRENT), count, names;
	uint64_t declared = declared_section_count(object);

	if (header->e_shoff == 0)
		return 0;
	/* libelf takes a table that is cut off for no table, which would hide the markers. */
	if (!holds(object, header->e_shoff, MAX(declared, 1U) * entry_size))
		return fail_truncated(object, "section headers", err);
	if (elf_getshdrnum(object->elf, &count) < 0 || elf_getshdrstrndx(object->elf, &names) < 0)
		return fail_corrupt(err, object, "its section headers cannot be read");
	if (!vec_reserve(&object->sections, count))
		return fail_memory(err);

	for (size_t i = 0; i < count; i++) {
		struct section *section = &object->sections.items[object->sections.count++];

		if (!gelf_getshdr(elf_getscn(object->elf, i), &section->header))
			return fail_corrupt(err, object, "the header of section %zu cannot be read",
					    i);
		section->name = elf_strptr(object->elf, names, section->header.sh_name);
		if (!section->name)
			section->name = "";
		if (section->header.sh_type == SHT_NOBITS && strcmp(section->name, ".text") == 0)
			object->debug_only = true;
	}
	return 0;
}

static int add_segment(struct object *object, const GElf_Phdr *header, struct error *err)
{
	/* Some tools leave a debug file with the program headers of the file that it came from. */
	uint64_t file_size = object->debug_only ? 0 : header->p_filesz;
	uint64_t end = header->p_vaddr + header->p_memsz;

	if (file_size && !holds(object, header->p_offset, file_size))
		return fail_truncated(object, "segments", err);
	if (file_size > header->p_memsz || end < header->p_vaddr)
		return fail_corrupt(err, object,
				    "the segment at %#" PRIx64 " has an impossible size",
				    header->p_vaddr);

	struct segment segment = {
		.link_address = header->p_vaddr,
		.file_offset = header->p_offset,
		.file_size = file_size,
		.memory_size = header->p_memsz,
		.writable = header->p_flags & PF_W,
		.executable = header->p_flags & PF_X,
		.bytes = object->image + (file_size ? header->p_offset : 0),
	};

	if (segment.memory_size && !vec_push(&object->segments, segment))
		return fail_memory(err);
	return 0;
}

static int compare_segments(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;

	return COMPARE(a->link_address, b->link_address);
}

static int read_segments(struct object *object, struct error *err)
{
	size_t entry_size = gelf_fsize(object->elf, ELF_T_PHDR, 1, EV_CURRENT), count;

	if (!holds(object, object->header.e_phoff, object->header.e_phnum * entry_size))
		return fail_truncated(object, "program headers", err);
	if (elf_getphdrnum(object->elf, &count) < 0)
		return fail_corrupt(err, object, "its program headers cannot be read");

	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(object->elf, (int)i, &header))
			return fail_corrupt(err, object, "program header %zu cannot be read", i);
		if (!vec_push(&object->program_headers, header))
			return fail_memory(err);

		int result = header.p_type == PT_LOAD ? add_segment(object, &header, err) : 0;

		if (result < 0)
			return result;
	}
	vec_sort(&object->segments, compare_segments);
	return 0;
}

int layout_read(struct object *object, struct error *err)
{
	int result = read_sections(object, err);

	return result < 0 ? result : read_segments(object, err);
}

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

const struct segment *object_segments(const struct object *object, size_t *count)
{
	*count = object->segments.count;
	return object->segments.items;
}

const struct segment *object_segment_at(const struct object *object, uint64_t link_address)
{
	vec_each(segment, &object->segments)
		if (link_address - segment->link_address < segment->memory_size)
			return segment;
	return NULL;
}

const uint8_t *object_bytes(const struct object *object, uint64_t link_address, size_t *size)
{
	const struct segment *segment = object_segment_at(object, link_address);
	uint64_t skipped = segment ? link_address - segment->link_address : 0;

	*size = 0;
	if (!segment || skipped >= segment->file_size)
		return NULL;
	*size = (size_t)(segment->file_size - skipped);
	return segment->bytes + skipped;
}

bool object_file_offset(const struct object *object, uint64_t link_address, uint64_t *out)
{
	size_t size;
	const uint8_t *bytes = object_bytes(object, link_address, &size);

	if (bytes)
		*out = (uint64_t)(bytes - object->image);
	return bytes;
}

bool object_is_relro(const struct object *object, uint64_t start, uint64_t end)
{
	vec_each(header, &object->program_headers)
		if (header->p_type == PT_GNU_RELRO && start >= header->p_vaddr &&
		    end - header->p_vaddr <= header->p_memsz)
			return true;
	return false;
}

struct cursor object_cursor(const struct object *object, uint64_t file_offset, uint64_t size)
{
	if (!holds(object, file_offset, size))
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
	if (size == 0 || !holds(object, file_offset, size))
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
