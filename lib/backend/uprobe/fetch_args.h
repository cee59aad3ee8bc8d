/*
 * A site's program as tracefs fetch arguments. These only copy the registers and the memory that
 * the program reads, and the interpreter then runs it on that copy.
 *
 * The kernel gives zeroes for memory that it cannot read, and tells of a fault only in a string. So
 * each read has a witness: a string argument that is there to succeed or fail with it. Strings
 * themselves are copied as arrays, since the kernel's own come whole or not at all.
 */
#pragma once

#include "backend/uprobe/event.h"

#define FETCH_ARGS_MAX 100 /* of the kernel's 128, which leaves room for the id and the like */

/* Sets uprobe->args, and marks the fields that cannot be fetched. False if memory ran out. */
bool fetch_args_compile(struct uprobe *uprobe, size_t string_size);

/* `args` may be NULL, for none. */
struct slot_counts fetch_args_slots(const struct fetch_args *args);

/* Appends the arguments, padded to the event's slots. False if they do not fit. */
bool fetch_args_print(const struct uprobe *uprobe, const struct slot_counts *slots,
		      size_t string_size, char *text, size_t size);

/* `data` is the arguments of one hit, after the site's id. The snapshot has its uprobe and pc. */
bool fetch_args_read(const struct slot_counts *slots, size_t string_size, const uint8_t *data,
		     size_t size, struct snapshot *snapshot);
