#include "proc/file_copy.h"

#include <elf.h>

#include "base/memory_file.h"
#include "proc/threads.h"

/* Targets may be stopped during the copy, so its size is limited. A million markers fit. */
#define LARGEST_COPY ((uint64_t)256 << 20)

/* The section headers come last in a file, so a view that holds them holds it all. */
static bool shows_whole_file(int memory, const struct mapping *view)
{
	uint64_t size = view->end - view->start;
	Elf64_Ehdr header;

	return view->shared && !view->writable && view->file_offset == 0 && size <= LARGEST_COPY &&
	       pread(memory, &header, sizeof(header), (off_t)view->start) == sizeof(header) &&
	       memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	       header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shnum && header.e_shoff < size &&
	       header.e_shnum * sizeof(Elf64_Shdr) <= size - header.e_shoff;
}

static int copy_view(int memory, const struct mapping *view)
{
	size_t size = view->end - view->start;
	AUTO_FREE void *bytes = malloc(size);

	if (!bytes || pread(memory, bytes, size, (off_t)view->start) != (ssize_t)size)
		return -1;

	int copy = memory_file("sdtrace-copy", bytes, size);

	return MAX(copy, -1);
}

int mapping_copy_file(pid_t pid, const struct mapping *mapping)
{
	AUTO_CLOSE int memory = process_open_memory(pid);
	struct maps maps = {0};
	int copy = -1;

	if (memory >= 0 && maps_read(&maps, pid, NULL) == 0)
		vec_each(view, &maps.mappings)
			if (copy < 0 && mapping_same_file(view, mapping) &&
			    shows_whole_file(memory, view))
				copy = copy_view(memory, view);
	maps_free(&maps);
	return copy;
}
