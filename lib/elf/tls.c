#include "elf/tls.h"

#include "arch/dialects.h"
#include "elf/internal.h"
#include "elf/object.h"
#include "elf/sections.h"

const char *object_thread_offset(const struct object *object, uint64_t value, uint64_t *out)
{
	const GElf_Phdr *block = object_program_header(object, PT_TLS);

	if (!block || !object_is_program(object))
		return "is thread-local in a library, so only the loader knows where it is";

	uint64_t alignment = MAX(block->p_align, 1);

	if ((alignment & (alignment - 1)) || block->p_vaddr % alignment)
		return "is in a misaligned thread-local block, which loaders place differently";
	if (!dialect_thread_block(object->facts.dialect, block->p_memsz, alignment, out))
		return "is thread-local, and this architecture's place for that is not known";
	*out += value;
	return NULL;
}
