#include "base/safe_open.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/error.h"

/* Without O_NONBLOCK, a lease that another process holds would make open() wait. */
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

int path_pin(const char *path, struct stat *status)
{
	AUTO_CLOSE int pinned = open(path, O_PATH | O_CLOEXEC);

	if (pinned < 0 || fstat(pinned, status) < 0)
		return negative_errno(errno);
	return take_fd(&pinned);
}

/* Without /proc the path must be walked again, and may have changed meanwhile. */
static int open_by_path(const char *path, const struct stat *status)
{
	AUTO_CLOSE int fd = open(path, READ_FLAGS);
	struct stat now;

	if (fd < 0 || fstat(fd, &now) < 0)
		return negative_errno(errno);
	if (now.st_dev != status->st_dev || now.st_ino != status->st_ino)
		return -ESTALE;
	return take_fd(&fd);
}

int path_open_pinned(int pinned, const char *path, const struct stat *status)
{
	char link[64];

	if (!S_ISREG(status->st_mode))
		return -ENOEXEC;
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", pinned);

	int fd = open(link, READ_FLAGS);

	if (fd >= 0)
		return fd;
	return errno == ENOENT ? open_by_path(path, status) : negative_errno(errno);
}

int path_open_regular(const char *path, struct stat *status)
{
	AUTO_CLOSE int pinned = path_pin(path, status);

	return pinned < 0 ? pinned : path_open_pinned(pinned, path, status);
}
