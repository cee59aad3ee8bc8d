/*
 * Changing a target's code while its world is stopped. Changes that follow one another in a page
 * take one system call. The monitor's death cannot tear the write of a page, so the target still
 * sees the changes in their order.
 */
#pragma once

#include "monitor/patch/code_reader.h"

/* Start with {.space = ...}, and end with code_writer_flush(). */
struct code_writer {
	const struct address_space *space;
	struct code_page page;
	size_t changed_start, changed_end; /* the offsets of what is not written yet */
	size_t comparisons;		   /* with the file */
	int failure;			   /* the errno of the last write that failed, or 0 */
};

/* Whether the target has these bytes, or will have after the flush. */
bool code_writer_finds(struct code_writer *writer, uint64_t runtime_address, const uint8_t *code,
		       size_t size);

void code_writer_put(struct code_writer *writer, uint64_t runtime_address, const uint8_t *code,
		     size_t size);

void code_writer_flush(struct code_writer *writer);
