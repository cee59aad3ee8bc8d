/*
 * The table by which Go's runtime walks its own stacks, .gopclntab. No stripping removes it, and
 * it has each function's name, frame size, source lines and inlined calls. It has no types.
 */
#pragma once

#include "base/cursor.h"
#include "elf/internal.h"

/* What a function gives a value for at each of its instructions. */
enum go_column {
	GO_FRAME_SIZE, /* how far the stack pointer has moved since the entry */
	GO_FILE,
	GO_LINE,
	GO_INLINED_CALL, /* the innermost, by number; or -1 */
	GO_COLUMN_COUNT,
};

struct go_function {
	const struct go_table *table;
	const char *name;
	struct code_range range;	   /* up to the next function, so with any padding */
	uint32_t columns[GO_COLUMN_COUNT]; /* offsets into `runs`; 0 for none */
	uint32_t first_file;
	uint32_t argument_size; /* on the stack, with results and the room to spill registers */
	bool is_outermost;	/* nothing calls it */
	size_t data_count;
	uint64_t data_list; /* a link address */
};

/* Instructions that share a value. */
struct go_run {
	struct code_range range;
	int32_t value;
	struct cursor rest;
	const struct go_function *function;
};

/* Returns NULL if the file has no table that can be read. A table lives as long as the object. */
const struct go_table *go_table(struct object *object);

/* How many bytes a function that checks for room on the stack leaves free, at the least. */
uint32_t go_stack_reserve(const struct go_table *table);

/* Functions are numbered in order of address. Returns false if the function's record is damaged. */
bool go_function(const struct go_table *table, size_t index, struct go_function *out);
bool go_function_at(struct object *object, uint64_t link_address, struct go_function *out);

/* Starts on a column, with an empty run before the first real one. */
struct go_run go_runs(const struct go_function *function, enum go_column column);
bool go_run_next(struct go_run *run);
/* Moves on to the run that has the address. False if none has. */
bool go_run_seek(struct go_run *run, uint64_t link_address);

/* Returns -1 where the function has no value in that column. */
int32_t go_value_at(const struct go_function *function, enum go_column column,
		    uint64_t link_address);

/* The path for a value of GO_FILE, or NULL. */
const char *go_file(const struct go_function *function, int32_t number);

/* For a value of GO_INLINED_CALL: the callee, and an instruction that has the line of the call. */
bool go_inlined_call(const struct go_function *function, int32_t number, const char **name,
		     uint64_t *call_address);
bool go_function_inlines(const struct go_function *function, const char *name);

/* Whether the file has one of the sections that only Go's linker makes. */
bool object_has_go_sections(const struct object *object);
