#include "dwarf/section_image.h"

#define NAMES_SECTION ".shstrtab"

void writer_append(struct writer *writer, struct cursor part)
{
	if (cursor_left(&part) && !bytes_append(&writer->bytes, part.at, cursor_left(&part)))
		writer->failed = true;
}

void writer_string(struct writer *writer, const char *text)
{
	writer_append(writer, cursor_over(text, strlen(text) + 1, false));
}

void writer_number(struct writer *writer, uint64_t value, size_t size)
{
	uint8_t bytes[sizeof(value)];

	for (size_t i = 0; i < size; i++, value >>= 8)
		bytes[writer->big_endian ? size - 1 - i : i] = (uint8_t)value;
	writer_append(writer, cursor_over(bytes, size, false));
}

void writer_leb128(struct writer *writer, uint64_t value)
{
	for (; value >= 0x40; value >>= 7)
		writer_number(writer, value | 0x80, 1);
	writer_number(writer, value, 1);
}

/*
 * Writes the ELF header, which the section table directly follows. `count` includes the null
 * section and the section of names.
 */
static void write_file_header(struct writer *out, const struct object *model, size_t count)
{
	size_t word = object_word_size(model);
	size_t size = gelf_fsize(model->elf, ELF_T_EHDR, 1, EV_CURRENT);

	writer_append(out, cursor_over(model->header.e_ident, EI_NIDENT, false));
	writer_number(out, ET_REL, 2);
	writer_number(out, model->facts.machine, 2);
	writer_number(out, EV_CURRENT, 4);
	writer_number(out, 0, word);	/* e_entry */
	writer_number(out, 0, word);	/* e_phoff */
	writer_number(out, size, word); /* e_shoff */
	writer_number(out, 0, 4);	/* e_flags */
	writer_number(out, size, 2);
	writer_number(out, 0, 4); /* e_phentsize and e_phnum */
	writer_number(out, gelf_fsize(model->elf, ELF_T_SHDR, 1, EV_CURRENT), 2);
	writer_number(out, count, 2);
	writer_number(out, count - 1, 2); /* e_shstrndx */
}

static void write_section_header(struct writer *out, size_t word, GElf_Shdr header)
{
	writer_number(out, header.sh_name, 4);
	writer_number(out, header.sh_type, 4);
	writer_number(out, header.sh_flags, word);
	writer_number(out, header.sh_addr, word);
	writer_number(out, header.sh_offset, word);
	writer_number(out, header.sh_size, word);
	writer_number(out, header.sh_link, 4);
	writer_number(out, header.sh_info, 4);
	writer_number(out, header.sh_addralign, word);
	writer_number(out, header.sh_entsize, word);
}

static bool write_image(const struct object *model, const struct image_section *sections,
			size_t count, bool with_contents, struct bytes *out)
{
	struct writer image = {.big_endian = model->facts.big_endian};
	size_t word = object_word_size(model);
	GElf_Shdr next = {
		.sh_name = 1,
		.sh_type = SHT_PROGBITS,
		.sh_offset = gelf_fsize(model->elf, ELF_T_EHDR, 1, EV_CURRENT) +
			     gelf_fsize(model->elf, ELF_T_SHDR, count + 2, EV_CURRENT),
	};

	write_file_header(&image, model, count + 2);
	write_section_header(&image, word, (GElf_Shdr){0});
	for (size_t i = 0; i < count; i++) {
		next.sh_size = with_contents ? cursor_left(&sections[i].contents) : 0;
		write_section_header(&image, word, next);
		next.sh_name += (GElf_Word)strlen(sections[i].name) + 1;
		next.sh_offset += next.sh_size;
	}
	next.sh_type = SHT_STRTAB;
	next.sh_size = next.sh_name + sizeof(NAMES_SECTION);
	write_section_header(&image, word, next);

	for (size_t i = 0; with_contents && i < count; i++)
		writer_append(&image, sections[i].contents);
	writer_string(&image, "");
	for (size_t i = 0; i < count; i++)
		writer_string(&image, sections[i].name);
	writer_string(&image, NAMES_SECTION);
	*out = image.bytes;
	return !image.failed;
}

bool section_image_write(const struct object *model, const struct image_section *sections,
			 size_t count, struct bytes *out)
{
	return write_image(model, sections, count, true, out);
}

Elf *section_image_open(const struct object *model, const struct image_section *sections,
			size_t count, struct bytes *headers)
{
	if (!write_image(model, sections, count, false, headers))
		return NULL;

	Elf *elf = elf_memory((char *)headers->items, headers->count);

	for (size_t i = 0; elf && i < count; i++) {
		Elf_Data *data = elf_getdata(elf_getscn(elf, i + 1), NULL);

		if (!data) {
			elf_end(elf);
			return NULL;
		}
		data->d_buf = (void *)sections[i].contents.at;
		data->d_size = cursor_left(&sections[i].contents);
	}
	return elf;
}
