#include "base/vec.h"

#include <fcntl.h>

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t count = MAX(MAX(wanted, *capacity * 2), 4);
	void *grown = reallocarray(items, count, item_size);

	if (!grown)
		return items;
	*capacity = count;
	return grown;
}

bool bytes_append(struct bytes *bytes, const void *data, size_t size)
{
	if (size == 0)
		return true;
	if (!vec_reserve(bytes, size))
		return false;
	memcpy(bytes->items + bytes->count, data, size);
	bytes->count += size;
	return true;
}

int bytes_read_fd(struct bytes *bytes, int fd)
{
	for (off_t offset = 0;;) {
		if (!vec_reserve(bytes, 4096))
			return -ENOMEM;

		size_t room = bytes->capacity - bytes->count - 1;
		ssize_t got = pread(fd, bytes->items + bytes->count, room, offset);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return errno > 0 ? -errno : -EIO;
		bytes->count += (size_t)got;
		bytes->items[bytes->count] = 0;
		if (got == 0)
			return 0;
		offset += got;
	}
}

int bytes_read_file(struct bytes *bytes, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return errno > 0 ? -errno : -EIO;
	return bytes_read_fd(bytes, fd);
}
