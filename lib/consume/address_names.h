/* What sym() shows: an address of a process, as it was at the time of a hit. */
#pragma once

#include "consume/frames.h"

/* All zeroes, but for the first two members, is an empty one. */
struct address_names {
	struct mapping_history *mappings;
	struct frame_table *frames; /* which keeps the symbols' names */
	struct bytes_map known;	    /* by image and link address */
};

/*
 * Returns "symbol" or "symbol+0x10"; "file+0x1a2b" in a file with no symbol there; or else the
 * address in hexadecimal. The caller frees it. NULL if memory ran out.
 */
char *address_name(struct address_names *names, pid_t pid, uint64_t ticks,
		   uint64_t runtime_address);

void address_names_free(struct address_names *names);
