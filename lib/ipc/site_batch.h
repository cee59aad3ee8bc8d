/*
 * The data of a MESSAGE_SITES: the name of a file, and then sites of one probe there, whose ids are
 * in a row. A site is mostly like the one before it, so only what differs is sent, and the sites
 * that share a name or a plan in the monitor come to share it in the host.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "ir/site_spec.h"

/* Start with all zeroes. The sites must live until the batch is cleared. */
struct site_writer {
	struct bytes data;
	struct site_spec last;
	struct map plans; /* the fields that this batch holds already, by their address */
};

MUST_CHECK bool site_writer_start(struct site_writer *writer, const char *file);
MUST_CHECK bool site_writer_add(struct site_writer *writer, const struct site_spec *site);
void site_writer_free(struct site_writer *writer);

struct site_reader {
	struct cursor cursor;
	const char *file; /* lies in the data */
	struct plan_set *known_plans;
	struct site_spec sent;	     /* the last site, with the writer's pointers */
	const char *name, *function; /* the reader's copies of the last site's */
	struct map plans; /* this batch's plans, by the writer's address of their fields */
	bool out_of_memory;
};

/* Plans are shared through `known_plans`, which may serve any number of batches. */
struct site_reader site_reader_over(const void *data, size_t size, struct plan_set *known_plans);

/* Returns 1 and a site that the caller frees; 0 at the end; or -ENOMEM or -EPROTO. */
int site_reader_next(struct site_reader *reader, struct site_spec *out);
void site_reader_free(struct site_reader *reader);
