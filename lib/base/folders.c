#include "base/folders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"

int folders_open(struct folders *folders, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno(errno);
	vec_each(known, &folders->all)
		if (known->device == status.st_dev && known->inode == status.st_ino)
			return known->fd;
	if (!vec_push(&folders->all, (struct folder){fd, status.st_dev, status.st_ino}))
		return -ENOMEM;
	return take_fd(&fd);
}

void folders_free(struct folders *folders)
{
	vec_each(folder, &folders->all)
		close_fd(&folder->fd);
	vec_free(&folders->all);
}
