#include "elf/xray.h"

#include "elf/internal.h"
#include "elf/sections.h"

#define ENTRY_SIZE 32

/* An entry begins with the distance from itself to its sled. */
bool object_next_sled(const struct object *object, size_t *position, uint64_t *link_address)
{
	const GElf_Shdr *map = object_section(object, "xray_instr_map");

	if (!map || *position >= map->sh_size / ENTRY_SIZE)
		return false;

	uint64_t entry = map->sh_addr + (*position)++ * ENTRY_SIZE;
	struct cursor bytes = object_cursor_at(object, entry);

	*link_address = entry + cursor_unsigned(&bytes, sizeof(uint64_t));
	return !bytes.failed;
}
