/* An input is a .dwo or a .dwp file, of which each unit is cut out. */
#include "base/memory_file.h"
#include "dwarf/close.h"
#include "dwarf/split_files.h"
#include "elf/open.h"
#include "elf/sections.h"
#include "fuzz/fuzz.h"

#define INDEX_HEADER_SIZE 16
#define IDS_TRIED 8

/* What is cut out has to be a sound ELF file. */
static bool check_image(int result, struct bytes *image)
{
	if (result == 0) {
		Elf *elf = elf_memory((char *)image->items, image->count);
		GElf_Shdr header;

		INVARIANT(gelf_getshdr(elf_getscn(elf, 1), &header) && header.sh_size > 0);
		INVARIANT(header.sh_offset + header.sh_size <= image->count);
		elf_end(elf);
	}
	vec_free(image);
	return result == 0;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memory_file("input", data, size);
	AUTO_FREE char *path = format_new("/proc/self/fd/%d", fd);
	struct bytes image = {0};
	struct object *file;

	if (object_open_debug_part(path, &file) < 0)
		return false;

	struct cursor ids = object_contents(file, object_section(file, ".debug_cu_index"));
	bool accepted = ids.failed && check_image(dwo_extract(file, &image), &image);

	cursor_take(&ids, INDEX_HEADER_SIZE);
	for (size_t i = 0; i < IDS_TRIED; i++)
		accepted |=
			check_image(dwp_extract(file, cursor_unsigned(&ids, 8), &image), &image);
	object_close(file);
	return accepted;
}
