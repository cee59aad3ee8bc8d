/*
 * Checking that a target has the code that a file has, before a patch is planned for it. A plan
 * asks about each patch several times, so the last page that was read is kept.
 */
#pragma once

#include "monitor/patch/code_page.h"

/* Start with all zeroes. */
struct code_reader {
	struct code_page page;
	struct map poked; /* by page: a bit for each byte that one of our patches has replaced */

	/*
	 * Code that differs while threads run may be that of a library which is being loaded anew,
	 * so only a stopped world can tell. Nor can the arena grow meanwhile.
	 */
	bool threads_run;
	bool needs_stop; /* for either reason; the planner then takes its step again */
};

/* Has the reader pass over the bytes that these patches have replaced. False if memory ran out. */
MUST_CHECK bool code_reader_overlook(struct code_reader *reader, const struct armed *armed);

void code_reader_free(struct code_reader *reader);

/* Whether the target has this code at an address. It asks space->code_reader, if there is one. */
bool code_reader_finds(const struct address_space *space, uint64_t runtime_address,
		       const uint8_t *code, size_t size);
