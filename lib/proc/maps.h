/* What a live process maps, and the files behind it as the process sees them. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "elf/object.h"

struct mapping {
	uint64_t start; /* runtime addresses */
	uint64_t end;
	uint64_t file_offset;
	uint64_t device;
	uint64_t inode; /* 0 without a file */
	bool readable;
	bool writable;
	bool executable;
	bool shared;
	const char *path; /* as in the maps file, " (deleted)" included; "" if it has none */
};

static inline bool mapping_same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->device == b->device;
}

/* In order of address. All zeroes is an empty one. */
struct maps {
	VEC(struct mapping) mappings;
	struct bytes text;
};

/* Replace what `maps` holds. `pid` may be any live thread; `fd` is an open maps file. */
int maps_read(struct maps *maps, pid_t pid, struct error *err);
int maps_read_fd(struct maps *maps, int fd, struct error *err);
void maps_free(struct maps *maps);

const struct mapping *maps_find(const struct maps *maps, uint64_t runtime_address);

/*
 * Opens the very file that is mapped, whatever has become of its path, in whichever mount
 * namespace. The object's path is the mapping's, without " (deleted)". -ENOEXEC if it is not ELF.
 * As a last resort it is a copy (see file_copy.h).
 */
int mapping_open(pid_t pid, const struct mapping *mapping, struct object **out, struct error *err);

/* Never a copy, on which a kernel uprobe would not fire. */
int mapping_open_original(pid_t pid, const struct mapping *mapping, struct object **out,
			  struct error *err);

/* Whether it could be a program's code after a move to huge pages. */
bool mapping_is_moved_code(const struct mapping *mapping);

/* Whether it is a file's code, or a part of a file that lies next to what may be its moved code. */
bool mapping_leads_to_code(const struct maps *maps, const struct mapping *mapping);

/*
 * Whether such a `mapping` belongs to a complete, private load of `object`, with every
 * segment in its place. If so, runtime address = link address + *load_bias.
 *
 * A loader clears the start of .bss, which shares a page with the file's data, just after it has
 * mapped that page, and maps cannot show this. It is done by the loader's next system call.
 */
bool mapping_load_bias(const struct maps *maps, const struct mapping *mapping,
		       const struct object *object, uint64_t *load_bias);
