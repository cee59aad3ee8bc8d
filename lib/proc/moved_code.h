/*
 * Code that a program has moved out of its file's mapping, as some do to get huge pages. A kernel
 * uprobe belongs to the file. It never fires in such a copy, and if it was there first, the copy
 * holds a breakpoint that nothing handles.
 */
#pragma once

#include "proc/maps.h"

/*
 * The mapping after this executable one, if it continues a load of some other file; or NULL. When
 * all of a file's code has been moved, only its later segments still name the file.
 */
const struct mapping *moved_code_origin(const struct maps *maps, const struct mapping *mapping);

enum code_backing {
	CODE_NOT_LOADED,
	CODE_IN_FILE,
	CODE_MOVED,
};

/* What a process runs at this address of `object`, whose file has that inode. */
enum code_backing moved_code_at(const struct maps *maps, const struct object *object,
				uint64_t inode, uint64_t link_address);

/* Guesses from a program's imports whether it will move its code. Nothing else shows that ahead. */
bool moved_code_is_likely(const struct object *object);
