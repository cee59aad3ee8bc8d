#include "elf/rseq.h"

#include "elf/internal.h"
#include "elf/pointers.h"
#include "elf/sections.h"

/* struct rseq_cs */
#define DESCRIPTOR_SIZE 32
#define START_AT 8
#define LENGTH_AT 16

bool object_next_sequence(struct object *object, size_t *position, struct code_range *out)
{
	const GElf_Shdr *section = object_section(object, "__rseq_cs");

	while (section && section->sh_size - *position >= DESCRIPTOR_SIZE) {
		uint64_t descriptor = section->sh_addr + *position;
		struct cursor length = object_cursor_at(object, descriptor + LENGTH_AT);

		*position += DESCRIPTOR_SIZE;
		out->end = cursor_unsigned(&length, sizeof(uint64_t));
		if (length.failed)
			break;
		if (object_pointer_at(object, descriptor + START_AT, &out->start)) {
			out->end += out->start;
			return true;
		}
	}
	return false;
}
