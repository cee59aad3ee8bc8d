#include "ipc/parked_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/safe_open.h"
#include "base/vec.h"

struct extent {
	off_t start, end;
};

struct parked_file {
	dev_t device;
	ino_t inode;
	off_t size;
	struct timespec mtime;
	uint64_t first_page;	    /* its hash, which covers a build ID */
	VEC(struct extent) extents; /* a file of rings is nearly all holes */
	uint8_t *mapping;	    /* up to the end of the last extent */
	size_t mapped_size;
	char path[];
};

static uint64_t hash_first_page(int fd)
{
	char page[4096];
	ssize_t size = pread(fd, page, sizeof(page), 0);

	return hash_bytes(0, page, (size_t)MAX(size, 0));
}

static bool find_extents(struct parked_file *file, int fd)
{
	for (struct extent next = {0}; (next.start = lseek(fd, next.end, SEEK_DATA)) >= 0;) {
		next.end = lseek(fd, next.start, SEEK_HOLE);
		if (next.end <= next.start || !vec_push(&file->extents, next))
			return false;
		file->mapped_size = (size_t)next.end;
	}
	return errno == ENXIO;
}

struct parked_file *parked_file_new(int fd, const char *path)
{
	struct stat status;
	struct parked_file *file =
		fstat(fd, &status) == 0 ? malloc(sizeof(*file) + strlen(path) + 1) : NULL;

	if (!file)
		return NULL;
	*file = (struct parked_file){.device = status.st_dev,
				     .inode = status.st_ino,
				     .size = status.st_size,
				     .mtime = status.st_mtim,
				     .first_page = hash_first_page(fd)};
	stpcpy(file->path, path);

	void *mapping = find_extents(file, fd)
				? mmap(NULL, file->mapped_size, PROT_READ, MAP_SHARED, fd, 0)
				: MAP_FAILED;

	if (mapping == MAP_FAILED)
		parked_file_free(take_pointer(file));
	else
		file->mapping = mapping;
	return file;
}

static int open_by_path(const struct parked_file *file)
{
	struct stat status;
	AUTO_CLOSE int fd = path_open_regular(file->path, &status);

	return fd >= 0 && status.st_dev == file->device && status.st_ino == file->inode
		       ? take_fd(&fd)
		       : -1;
}

/* Only the kernel reads the mapping, so a file that has been cut short gives an error, no SIGBUS.
 */
static int make_copy(const struct parked_file *file)
{
	AUTO_CLOSE int fd = memfd_create("sdtrace-copy", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, file->size) < 0)
		return -1;
	vec_each(extent, &file->extents) {
		for (off_t at = extent->start, written; at < extent->end; at += written) {
			written = pwrite(fd, file->mapping + at, (size_t)(extent->end - at), at);
			if (written <= 0)
				return -1;
		}
	}
	if (hash_first_page(fd) != file->first_page ||
	    futimens(fd, (struct timespec[]){file->mtime, file->mtime}) < 0)
		return -1;
	return take_fd(&fd);
}

int parked_file_open(const struct parked_file *file)
{
	int fd = file->path[0] ? open_by_path(file) : -1;

	return fd >= 0 ? fd : make_copy(file);
}

void parked_file_free(struct parked_file *file)
{
	if (!file)
		return;
	if (file->mapping)
		munmap(file->mapping, file->mapped_size);
	vec_free(&file->extents);
	free(file);
}
