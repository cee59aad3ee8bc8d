/* An ELF file that holds nothing but sections, made in memory, since libdw reads only ELF. */
#pragma once

#include "elf/internal.h"

/* Writes in a file's byte order. Running out of memory sets `failed` for good. */
struct writer {
	struct bytes bytes;
	bool big_endian;
	bool failed;
};

void writer_append(struct writer *writer, struct cursor part);
void writer_string(struct writer *writer, const char *text);
/* An integer of 1 to 8 bytes. */
void writer_number(struct writer *writer, uint64_t value, size_t size);
/* DWARF's LEB128, in a form that reads the same whether it is taken as signed or not. */
void writer_leb128(struct writer *writer, uint64_t value);

static inline struct cursor writer_contents(const struct writer *writer)
{
	return cursor_over(writer->bytes.items, writer->bytes.count, writer->big_endian);
}

struct image_section {
	const char *name;
	struct cursor contents;
};

/* Writes a file with the machine, class and byte order of `model`. False if memory ran out. */
MUST_CHECK bool section_image_write(const struct object *model,
				    const struct image_section *sections, size_t count,
				    struct bytes *out);

/*
 * Opens a file of these sections in libelf without copying their contents. The contents must
 * outlive the result, and so must `headers`, which is filled here. Returns NULL if memory ran out.
 */
Elf *section_image_open(const struct object *model, const struct image_section *sections,
			size_t count, struct bytes *headers);
