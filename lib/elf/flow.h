/* What a file says about where control goes: frames, and the pointers that the loader fills in. */
#pragma once

#include "elf/object.h"

/*
 * The canonical frame address before the instruction at an address, as a register plus an offset.
 * False if the file has no unwind entry for it, or one that needs an expression.
 */
bool object_frame_address(struct object *object, uint64_t link_address, uint16_t *dwarf_register,
			  int64_t *offset);

/* The link address that the pointer at `slot` will hold, if that lies in this file. */
bool object_pointer_at(struct object *object, uint64_t slot, uint64_t *out);

/* A word that the loader fills with the address of a function. */
struct function_slot {
	uint64_t link_address;
	const char *symbol; /* the one that it asks for, without a version; or NULL */
	uint64_t resolver;  /* if it has no symbol: the IFUNC resolver in this file */
};

/* In a static program too. */
int object_function_slots(struct object *object, const struct function_slot **slots, size_t *count,
			  struct error *err);

/* Whether the Go toolchain built it; and if so, whether the function there is Go's own kind. */
bool object_is_go(struct object *object);
bool object_has_go_convention(struct object *object, uint64_t link_address);
