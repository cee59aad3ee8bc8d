#include "elf/sequences.h"

#include "elf/flow.h"
#include "elf/internal.h"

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

bool object_code_context(const struct object *object, uint64_t link_address,
			 struct code_context *out)
{
	const struct segment *segment = object_segment_at(object, link_address);

	if (!segment || !segment->executable ||
	    !cpu_runs(object->facts.machine, object->facts.is_64_bit))
		return false;
	*out = (struct code_context){segment->bytes, segment->file_size,
				     link_address - segment->link_address};
	return out->offset < out->size;
}
