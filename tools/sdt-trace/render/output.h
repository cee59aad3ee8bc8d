/*
 * Where events go. Formats only fill the buffer; the run loop writes it out between events, so
 * lines stay whole and a write that blocks never keeps it from detaching.
 */
#pragma once

#include "sdt-trace/support/buffer.h"

#define OUTPUT_BATCH ((size_t)64 << 10)

struct output {
	struct buffer buffer;
	size_t written;	  /* of the buffer */
	const char *path; /* NULL for standard output */
	int fd;
	bool failed; /* this has been reported, and the rest is dropped */
};

/*
 * These two report their own failures. Opening keeps the file's contents until output_truncate().
 */
bool output_open(struct output *output, const char *path);
bool output_truncate(struct output *output);

/* Writes once. Returns false if a signal, or a short write, leaves some for another call. */
bool output_flush(struct output *output);

void output_fail(struct output *output, int code);

/* Returns whether all was written. */
bool output_close(struct output *output);
