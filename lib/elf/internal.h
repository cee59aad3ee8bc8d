/* The inside of an object, which the modules of lib/elf and lib/dwarf share. */
#pragma once

#include <gelf.h>

#include "base/cancel.h"
#include "base/cursor.h"
#include "base/letter_pairs.h"
#include "base/map.h"
#include "base/shortage.h"
#include "base/vec.h"
#include "elf/types.h"

struct section {
	const char *name; /* "" if it has none */
	GElf_Shdr header;
};

struct elf_symbol {
	struct symbol symbol;
	uint8_t type;	 /* STT_* */
	uint8_t binding; /* STB_* */
	bool is_static;	 /* local to its source file, and not made so by the linker */
	uint32_t index;	 /* in its table */
};

struct versions {
	bool loaded;
	struct cursor numbers; /* one for each entry of .dynsym */
	struct map names;      /* by number */
};

struct function {
	struct code_range range;
	const struct elf_symbol *entry;
	uint64_t reach; /* the last end of this function and of those before it */
};

/* The defined symbols of .dynsym and .symtab. */
struct symbols {
	bool loaded;
	bool has_symtab;
	VEC(struct elf_symbol) all;

	size_t lookups;
	uint32_t *buckets; /* a hash index by name_key(), of positions plus one; built if it pays */
	uint32_t *chains;

	size_t searches_by_clues;
	struct letter_pairs *pairs; /* of each name in `all`; built if it pays */

	uint32_t *heads; /* the first bytes of each name in `all`; built for a search by prefix */

	bool functions_sorted;
	VEC(struct function) functions; /* by address */
	size_t hint;			/* for ranges_up_to_near() */
	struct code_range last_asked;	/* addresses that all lie in `last_found` */
	const struct symbol *last_found;

	bool parts_found;
	VEC(const struct elf_symbol *) parts; /* those that may be a FUNCTION_PART */

	struct versions versions;

	bool mini_debug_sought;
	struct object *mini_debug;
};

struct pointer {
	struct code_range place;
	uint64_t target; /* 0 unless it lies in this file */
};

/* The words of the file that have a relocation. */
struct pointers {
	bool loaded;
	bool unreadable;
	VEC(struct pointer) all; /* by place */
	VEC(struct function_slot) slots;
};

struct go_layout;

/* Go's .gopclntab, as elf/go_table.h reads it. */
struct go_table {
	bool sought;
	const struct go_layout *layout; /* NULL unless the other members are valid */
	const char *problem;		/* why a table that is there cannot be read; or NULL */
	struct object *object;
	uint8_t instruction_size; /* the size of the shortest instruction */
	size_t word_size;
	size_t function_count;
	struct code_range code;
	uint64_t function_data; /* the link address from which a function's data is counted */
	uint64_t functions_address;
	struct cursor names;
	struct cursor file_numbers; /* for each package, the offsets of its files' paths */
	struct cursor files;
	struct cursor runs;
	struct cursor functions; /* an index by address, and then their records */
};

struct go_facts {
	bool loaded;
	bool is_go;
	bool uses_registers;
	struct code_range code;
	struct go_table table;
};

/* An FDE of .eh_frame. */
struct frame {
	struct code_range range;
	uint64_t lsda; /* link address of its exception table, or 0 */
};

struct frames {
	bool loaded;
	int result;	       /* the result of loading; after a failure `all` is incomplete */
	VEC(struct frame) all; /* by address */
	size_t hint;	       /* for ranges_up_to_near() */
};

/* The words of the GOT that hold the addresses of the file's own variables. */
struct data_slots {
	bool sought;
	bool is_complete;
	struct map by_address; /* from a variable's link address to that of its word */
};

struct object {
	char *path;
	int fd;
	Elf *elf;
	const uint8_t *image; /* the whole file */
	size_t size;
	size_t moves; /* see object_move_on() */
	bool owns_image;
	int shortage; /* an errno, once an answer may have been cut short for want of resources */
	const struct cancel *cancel; /* or NULL */
	bool is_debug_part;	     /* opened only for another object's symbols and DWARF */

	GElf_Ehdr header;
	struct object_facts facts;
	bool debug_only; /* a separate debug file, whose code and data are left out */
	VEC(struct segment) segments;
	VEC(GElf_Phdr) program_headers;
	VEC(struct section) sections;
	Elf_Data *dynamic; /* or NULL */
	bool is_program;

	bool notes_loaded;
	VEC(struct note) notes;
	struct map kept_names; /* see object_keep_name() */
	struct symbols symbols;
	struct frames frames;

	struct pointers pointers;
	struct data_slots data_slots;
	struct go_facts go;

	const struct debug_dirs *debug_dirs; /* or NULL */
	bool debug_file_sought;
	struct object *debug_file;

	/* lib/dwarf keeps here what it has read, and object_close() frees that. NULL until then. */
	struct debug_info *debug_info;
	struct cfi *cfi;
	struct code_frames *code_frames;
	struct forwarders *forwarders;
};

static inline size_t object_word_size(const struct object *object)
{
	return object->facts.is_64_bit ? 8 : 4;
}

/* Wraps an address as the target's arithmetic would. */
static inline uint64_t object_wrap(const struct object *object, uint64_t link_address)
{
	return extend(link_address, object_word_size(object), false);
}

static inline bool object_holds(const struct object *object, uint64_t file_offset, uint64_t size)
{
	return file_offset <= object->size && size <= object->size - file_offset;
}

#define fail_corrupt(err, object, format, ...)                                                   \
	fail(err, EBADMSG, "%s is corrupt: " format "; rebuild or reinstall it", (object)->path, \
	     ##__VA_ARGS__)

static inline bool symbol_is_function(const struct elf_symbol *entry)
{
	return entry->type == STT_FUNC || entry->type == STT_GNU_IFUNC;
}
