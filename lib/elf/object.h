/* One ELF file. What is returned lives as long as the object; tables are read on demand. */
#pragma once

#include "arch/operand.h"
#include "base/error.h"
#include "base/range.h"
#include "elf/debug_dirs.h"

struct object;

/* The errors name the file and the cause; -ENOEXEC if it is not ELF. */
int object_open(const char *path, struct object **out, struct error *err);

/* Takes over `fd`, even on failure. `name` is only for messages and object_path(). */
int object_open_fd(int fd, const char *name, struct object **out, struct error *err);

void object_close(struct object *object);

const char *object_path(const struct object *object);
int object_fd(const struct object *object);

/* They are borrowed, and have to be set before the first query. NULL is none. */
void object_set_debug_dirs(struct object *object, const struct debug_dirs *dirs);
const struct debug_dirs *object_debug_dirs(const struct object *object);

/* Closes the descriptor, which is -1 from then on. The object works as before. */
void object_drop_fd(struct object *object);

/*
 * Ends a run of queries that shortage_watch() began. If resources ran out in it or in an earlier
 * one, no answer can be trusted, and that is the error. Otherwise returns `result`.
 */
int object_vouch(struct object *object, int result, struct error *err);

struct object_facts {
	uint16_t machine; /* e_machine */
	bool is_64_bit;
	bool big_endian;
	bool position_independent; /* ET_DYN */
	bool text_relocations;	   /* the loader rewrites its code */
	bool needs_libraries;
	uint64_t entry;		       /* a link address, or 0 */
	const char *interpreter;       /* or NULL */
	const char *soname;	       /* or NULL */
	const struct dialect *dialect; /* or NULL */
};

const struct object_facts *object_facts(const struct object *object);

/* Whether it has a soname that starts so. */
bool object_is_named(const struct object *object, const char *prefix);

/* Rather than a library, even one that can be run. */
bool object_is_program(const struct object *object);

/* A PT_LOAD. */
struct segment {
	uint64_t link_address;
	uint64_t file_offset;
	uint64_t file_size;
	uint64_t memory_size;
	bool writable;
	bool executable;
	const uint8_t *bytes; /* file_size of them */
};

/* In order of address. */
const struct segment *object_segments(const struct object *object, size_t *count);
const struct segment *object_segment_at(const struct object *object, uint64_t link_address);

/* False if the file does not back that address. */
bool object_file_offset(const struct object *object, uint64_t link_address, uint64_t *out);

/* The file's bytes from that address to the end of its segment, or NULL. */
const uint8_t *object_bytes(const struct object *object, uint64_t link_address, size_t *size);

/* Whether the loader makes all of [start, end) read-only once it has relocated the file. */
bool object_is_relro(const struct object *object, uint64_t start, uint64_t end);

/* The first bytes of the file, as far as they tell builds apart: its headers and build ID. */
const uint8_t *object_signature(const struct object *object, size_t *size);

/* ---- Markers ---- */

struct note {
	const char *provider;
	const char *name;
	const char *arguments;
	uint64_t link_address; /* after the .stapsdt.base correction, like the semaphore */
	uint64_t file_offset;
	uint64_t semaphore;
	uint64_t semaphore_offset; /* 0 if there is none, or the file does not back it */
	/* Why it must not be armed: discarded, no nop, a wild semaphore; or NULL. */
	const char *dead;
};

/* In the order of the file. */
int object_notes(struct object *object, const struct note **notes, size_t *count,
		 struct error *err);

/* Parses the note's operand at `index` with this file's symbols. False past the last. */
bool object_operand(struct object *object, const struct note *note, size_t index,
		    struct operand *out);

/* The same for text that operand_next() has cut out of a note. */
void object_parse_operand(struct object *object, const char *text, size_t length,
			  struct operand *out);

/* ---- Symbols and lines ---- */

struct symbol {
	const char *name;
	uint64_t link_address;
	uint64_t size;
	bool exported; /* from .dynsym */
};

/* A defined symbol. -ENOENT, or -ENOTUNIQ if the name stands for several addresses. */
int object_find_symbol(struct object *object, const char *name, struct symbol *out);

/* The function whose symbol covers an address. */
bool object_function_at(struct object *object, uint64_t link_address, struct symbol *out);

/* From DWARF, here or in a local debug file. */
bool object_line_at(struct object *object, uint64_t link_address, const char **source,
		    uint32_t *line);

/* ---- The shape of the code ---- */

/* The function, or part of one, around an address: from .eh_frame, or else from the symbols. */
bool object_code_range(struct object *object, uint64_t link_address, struct code_range *out);

/*
 * Calls `visit` for each code address that the file's tables say may be entered from elsewhere:
 * symbols, starts of .eh_frame entries, exception landing pads, relocation targets and aligned
 * words of data that point into code. It may give too many, never too few: it fails instead.
 * Targets that only the code computes are in no such table: those of branches, of label addresses
 * in instructions, and of switch tables that hold offsets, as position-independent ones do.
 */
int object_each_entry_point(struct object *object,
			    void (*visit)(void *context, uint64_t link_address), void *context,
			    struct error *err);
