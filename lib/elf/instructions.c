#include "elf/instructions.h"

#include "elf/internal.h"
#include "elf/names.h"
#include "elf/object.h"
#include "elf/sections.h"
#include "elf/symbols.h"

bool decode_in_file(struct decoder *decoder, const struct object *object, uint64_t link_address,
		    struct instruction *out)
{
	size_t size;
	const uint8_t *code = object_bytes(object, link_address, &size);

	return code && decode(decoder, code, size, link_address, out);
}

struct thunk object_thunk_at(const struct object *object, struct decoder *decoder,
			     uint64_t link_address)
{
	size_t size;
	const uint8_t *code = object_bytes(object, link_address, &size);

	return code ? thunk_at(decoder, code, size, link_address) : (struct thunk){0};
}

/* A thunk that is a bare jump or return differs from a function only in its name. */
struct thunk object_thunk_called(struct object *object, struct decoder *decoder,
				 uint64_t link_address)
{
	struct thunk thunk = object_thunk_at(object, decoder, link_address);
	size_t size;
	const uint8_t *code = object_bytes(object, link_address, &size);
	struct symbol symbol;

	if (thunk.kind || !code || !decode(decoder, code, size, link_address, &thunk.jump) ||
	    (thunk.jump.jumps_via < 0 && thunk.jump.kind != INSTRUCTION_RETURN) ||
	    !object_function_at(object, link_address, &symbol) ||
	    name_split(symbol.name).role != FUNCTION_THUNK)
		return thunk;
	thunk.kind = thunk.jump.kind == INSTRUCTION_RETURN ? THUNK_RETURN : THUNK_INDIRECT_JUMP;
	return thunk;
}

uint64_t object_after_header(const struct object *object, uint64_t link_address)
{
	size_t size;
	const uint8_t *code = object_bytes(object, link_address, &size);
	const struct object_facts *facts = object_facts(object);

	return code && cpu_runs(facts->machine, facts->is_64_bit)
		       ? link_address + function_header_size(code, size)
		       : link_address;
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

const uint8_t *object_text(const struct object *object, struct code_range *range)
{
	const GElf_Shdr *text = object_section(object, ".text");
	size_t left = 0;
	const uint8_t *bytes = text ? object_bytes(object, text->sh_addr, &left) : NULL;

	if (!bytes || text->sh_size > left)
		return NULL;
	*range = (struct code_range){text->sh_addr, text->sh_addr + text->sh_size};
	return bytes;
}
