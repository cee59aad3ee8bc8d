/* MiniDebugInfo: a compressed ELF file within the file, with the symbols that .dynsym lacks. */
#include <elfutils/libdwelf.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "object/internal.h"

/* A descriptor, or -1. */
static int file_holding(const char *bytes, size_t size)
{
	struct rlimit limit;

	/* To pass the limit would raise SIGXFSZ in the host. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || size > limit.rlim_cur)
		return -1;

	AUTO_CLOSE int fd = memfd_create("sdtrace-symbols", MFD_CLOEXEC);

	return fd >= 0 && write(fd, bytes, size) == (ssize_t)size ? take_fd(&fd) : -1;
}

/* libdw unpacks a whole file, whichever way it was compressed. */
static int unpack(struct cursor packed)
{
	AUTO_CLOSE int packed_fd = file_holding((const char *)packed.at, cursor_left(&packed));
	Elf *elf = packed_fd >= 0 ? dwelf_elf_begin(packed_fd) : NULL;
	size_t size;
	const char *image = elf ? elf_rawfile(elf, &size) : NULL;
	int fd = image ? file_holding(image, size) : -1;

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

	if (fd >= 0)
		object_open_fd(fd, object->path, &found, NULL);
	return found;
}
