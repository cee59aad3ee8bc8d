/* The general facts of an open ELF file, and its segments. elf/open.h makes an object. */
#pragma once

#include "base/cancel.h"
#include "elf/names.h"
#include "elf/types.h"

const char *object_path(const struct object *object);

int object_fd(const struct object *object);

/* Closes the object's descriptor, which is -1 from then on. Queries work as before. */
void object_drop_fd(struct object *object);

const struct object_facts *object_facts(const struct object *object);

/* The object borrows `dirs`, which may be NULL. Set them before the first query. */
void object_set_debug_dirs(struct object *object, const struct debug_dirs *dirs);
const struct debug_dirs *object_debug_dirs(const struct object *object);

/* The object borrows `cancel`, which may be NULL. */
void object_set_cancel(struct object *object, const struct cancel *cancel);

/* Long queries ask this as they go, and give up. If it is true, object_vouch() fails for good. */
bool object_is_cancelled(struct object *object);

/*
 * libelf and libdw answer "there is none" when an allocation fails, so a run of queries starts with
 * shortage_watch() and ends with this call. It fails if resources ran out in this run or an earlier
 * one, and otherwise returns `result`.
 */
int object_vouch(struct object *object, int result, struct error *err);

/* Whether the file has a soname that starts with `prefix`. */
bool object_is_named(const struct object *object, const char *prefix);

/* Whether the file is a program. A library that can also be run does not count. */
bool object_is_program(const struct object *object);

/* Returns a copy of `name` that lives as long as the object, or NULL if memory ran out. */
const char *object_keep_name(struct object *object, struct span name);

/* Returns the loadable segments, in order of address. */
const struct segment *object_segments(const struct object *object, size_t *count);
const struct segment *object_segment_at(const struct object *object, uint64_t link_address);

/* False if the file does not back that address. */
bool object_file_offset(const struct object *object, uint64_t link_address, uint64_t *out);

/* The file's bytes from that address to the end of its segment, or NULL. */
const uint8_t *object_bytes(const struct object *object, uint64_t link_address, size_t *size);

/* Whether the loader makes all of [start, end) read-only once it has relocated the file. */
bool object_is_relro(const struct object *object, uint64_t start, uint64_t end);
