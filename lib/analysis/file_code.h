/* Decoding a file's own code, whatever a process has in its place. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"

static inline bool decode_in_file(struct decoder *decoder, const struct object *object,
				  uint64_t link_address, struct instruction *out)
{
	size_t size;
	const uint8_t *code = object_bytes(object, link_address, &size);

	return code && decode(decoder, code, size, link_address, out);
}
