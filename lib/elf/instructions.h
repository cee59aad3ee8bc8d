/* Decoding a file's own code, whatever a process has in its place. */
#pragma once

#include "arch/thunk.h"
#include "elf/types.h"

/* Returns false if the file has no valid instruction at that address. */
bool decode_in_file(struct decoder *decoder, const struct object *object, uint64_t link_address,
		    struct instruction *out);

/* Gives an address with the segment around it. False unless that is code for this machine. */
bool object_code_context(const struct object *object, uint64_t link_address,
			 struct code_context *out);

/* Gives the bytes of the .text section and their link addresses, or returns NULL. */
const uint8_t *object_text(const struct object *object, struct code_range *range);

/* The result's kind is THUNK_NONE unless a thunk starts at the address. */
struct thunk object_thunk_at(const struct object *object, struct decoder *decoder,
			     uint64_t link_address);

/*
 * Like object_thunk_at(), for the target of a jump. There a bare jump or return counts too, if its
 * symbol has the name of a thunk.
 */
struct thunk object_thunk_called(struct object *object, struct decoder *decoder,
				 uint64_t link_address);

/* Returns where a function's own instructions begin, after any header that it jumps over. */
uint64_t object_after_header(const struct object *object, uint64_t link_address);
