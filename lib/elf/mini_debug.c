#include "elf/mini_debug.h"

#include <elfutils/libdwelf.h>

#include "base/memory_file.h"
#include "elf/internal.h"
#include "elf/object.h"
#include "elf/open.h"
#include "elf/sections.h"

/* libdw unpacks a whole file, whichever way it was compressed. */
static int unpack(struct cursor packed)
{
	AUTO_CLOSE int packed_fd = memory_file("sdtrace-symbols", packed.at, cursor_left(&packed));
	Elf *elf = packed_fd >= 0 ? dwelf_elf_begin(packed_fd) : NULL;
	size_t size;
	const char *image = elf ? elf_rawfile(elf, &size) : NULL;
	int fd = image ? memory_file("sdtrace-symbols", image, size) : -1;

	elf_end(elf);
	return fd;
}

struct object *mini_debug_open(const struct object *object)
{
	const GElf_Shdr *section = object_section(object, ".gnu_debugdata");
	struct object *found = NULL;

	if (!section)
		return NULL;

	struct cursor packed = object_cursor(object, section->sh_offset, section->sh_size);
	int fd = cursor_left(&packed) ? unpack(packed) : -1;

	if (fd >= 0 && object_open_fd(fd, object->path, &found, NULL) == 0)
		object_drop_fd(found);
	return found;
}
