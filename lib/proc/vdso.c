#include "proc/vdso.h"

#include <link.h>
#include <sys/auxv.h>

#include "base/memory_file.h"
#include "elf/open.h"

int vdso_open(struct object **out, struct error *err)
{
	const ElfW(Ehdr) *header = as_pointer(getauxval(AT_SYSINFO_EHDR));

	*out = NULL;
	if (!header)
		return fail(err, ENOENT, "this process has no vDSO");

	/* All of the file is mapped, and its section headers come last. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	int fd = memory_file("sdtrace-vdso", header, size);

	if (fd < 0)
		return fail_system(err, -fd, "cannot copy the vDSO");
	return object_open_fd(fd, VDSO_NAME, out, err);
}
