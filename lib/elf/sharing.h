/* What a file's tables say belongs with a piece of code: its other names, and its handlers. */
#pragma once

#include "elf/object.h"

struct code_name {
	const char *name;
	bool is_weak;
	bool is_superseded; /* only programs that were linked with an older version get it */
	bool is_ifunc;
};

/*
 * Each function symbol that starts at an address, from the file and from its debug file. Several
 * tables may give the same one. Start with *position at 0.
 */
bool object_next_name_at(struct object *object, uint64_t link_address, size_t *position,
			 struct code_name *out);

/* The landing pads to which an exception in the code at an address can lead. False if damaged. */
bool object_each_landing_pad(struct object *object, uint64_t link_address,
			     void (*visit)(void *context, uint64_t link_address), void *context);
