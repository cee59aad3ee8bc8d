#include "base/memory_file.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/error.h"

int memory_file(const char *name, const void *bytes, size_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0)
		return negative_errno(errno);
	/* The write could raise SIGXFSZ in the host. */
	if (size > limit.rlim_cur)
		return -EFBIG;

	AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC);
	ssize_t written = fd < 0 ? -1 : pwrite(fd, bytes, size, 0);

	if (written < 0)
		return negative_errno(errno);
	return (size_t)written == size ? take_fd(&fd) : -ENOMEM;
}
