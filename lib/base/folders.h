/* Open folders, with one descriptor for each however often it is asked for. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct folder {
	int fd;
	dev_t device;
	ino_t inode;
};

/* All zeroes is empty. */
struct folders {
	VEC(struct folder) all;
};

/* Returns an O_PATH descriptor that lives as long as `folders`, or a negative errno. */
int folders_open(struct folders *folders, const char *path);

void folders_free(struct folders *folders);
