/* The thunks in a file's code, and the headers of its functions. */
#pragma once

#include "arch/thunk.h"
#include "elf/object.h"

struct thunk object_thunk_at(const struct object *object, struct decoder *decoder,
			     uint64_t link_address);

/* The same at a jump's target, where it may also be one that the program itself supplies. */
struct thunk object_thunk_called(struct object *object, struct decoder *decoder,
				 uint64_t link_address);

/* Where the instructions of the function at an address begin: after any header that it jumps over.
 */
uint64_t object_after_header(const struct object *object, uint64_t link_address);
