/* What the files of this folder share. Nothing outside it includes this. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/shortage.h"
#include "base/vec.h"
#include "elf/flow.h"
#include "elf/go_table.h"
#include "elf/names.h"
#include "elf/object.h"
#include "elf/ranges.h"

struct section {
	const char *name; /* "" if it has none */
	GElf_Shdr header;
};

struct elf_symbol {
	struct symbol symbol;
	uint8_t type;	 /* STT_* */
	uint8_t binding; /* STB_* */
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
};

/* The defined symbols of .dynsym and .symtab. */
struct symbols {
	bool loaded;
	bool has_symtab;
	VEC(struct elf_symbol) all;

	size_t lookups;
	uint32_t *buckets; /* a hash index by name_key(), of positions plus one; built if it pays */
	uint32_t *chains;

	bool functions_sorted;
	VEC(struct function) functions; /* by address */
	uint64_t longest_function;

	struct versions versions;
	struct map kept_names; /* by hash */
	bool mini_debug_sought;
	struct object *mini_debug;
};

struct pointer {
	struct code_range place;
	uint64_t target; /* 0 unless it lies in this file */
};

/* The words that have a relocation. */
struct pointers {
	bool loaded;
	bool unreadable;
	VEC(struct pointer) all; /* by place */
	VEC(struct function_slot) slots;
};

struct frame_rules {
	bool exceptions_sought;
	Dwarf_CFI *exceptions; /* .eh_frame */
	bool debug_sought;
	Dwarf *dwarf;	      /* for .debug_frame */
	uint64_t dropped_end; /* how far its entries for dropped code reach */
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
	int result;	       /* of loading; after a failure `all` is incomplete */
	VEC(struct frame) all; /* by address */
};

struct object {
	char *path;
	int fd;
	Elf *elf;
	const uint8_t *image; /* the whole file */
	size_t size;
	bool owns_image;
	int shortage; /* an errno, once an answer may have been cut short for want of resources */
	bool is_debug_part; /* opened only for another object's symbols and DWARF */

	GElf_Ehdr header;
	struct object_facts facts;
	bool debug_only; /* a separate debug file, whose code and data are left out */
	VEC(struct segment) segments;
	VEC(GElf_Phdr) program_headers;
	VEC(struct section) sections;
	Elf_Data *dynamic; /* or NULL */

	bool notes_loaded;
	VEC(struct note) notes;
	struct symbols symbols;
	struct frames frames;
	struct frame_rules frame_rules;
	struct pointers pointers;
	struct go_facts go;
	struct debug_info *debug_info;	     /* or NULL until it is needed */
	const struct debug_dirs *debug_dirs; /* or NULL */
	bool debug_file_sought;
	struct object *debug_file;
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

#define fail_corrupt(err, object, format, ...)                                                   \
	fail(err, EBADMSG, "%s is corrupt: " format "; rebuild or reinstall it", (object)->path, \
	     ##__VA_ARGS__)

/* object.c */
int object_open_debug_part(const char *path, struct object **out);

/* identify.c: each returns 0, or fails with a sentence that says what the file is instead. */
int identify_file_type(const char *path, mode_t mode, struct error *err);
int identify_contents(const char *path, int fd, size_t size, struct error *err);

/* layout.c */
int layout_read(struct object *object, struct error *err);
const GElf_Phdr *object_program_header(const struct object *object, uint32_t type);
const GElf_Shdr *object_section(const struct object *object, const char *name);

/* A cursor that has already failed if the file does not hold those bytes. */
struct cursor object_cursor(const struct object *object, uint64_t file_offset, uint64_t size);

/* From a link address to the end of its segment. */
struct cursor object_cursor_at(const struct object *object, uint64_t link_address);

/* A table in the host's byte order, for gelf_get*(); NULL if it is empty or out of bounds. */
Elf_Data *object_table(const struct object *object, uint64_t file_offset, uint64_t size,
		       Elf_Type type);
/* The same for a section that is compressed in the file; NULL if it cannot be unpacked. */
Elf_Data *object_unpack(const struct object *object, size_t section_index);
/* The bytes of one of its sections, unpacked. The cursor has failed if `header` is NULL. */
struct cursor object_contents(const struct object *object, const GElf_Shdr *header);

/* dynamic.c */
void dynamic_read(struct object *object);
bool dynamic_value(const struct object *object, int64_t tag, uint64_t *out);
Elf_Data *dynamic_symbols(const struct object *object);
struct cursor dynamic_strings(const struct object *object);

/* The string at `offset` in a string table, or NULL. */
static inline const char *table_string(struct cursor table, uint64_t offset)
{
	return offset < cursor_left(&table) && cursor_take(&table, (size_t)offset)
		       ? cursor_string(&table)
		       : NULL;
}

/* raw_notes.c */
struct raw_note {
	uint32_t type;
	struct cursor description;
};

/* Where a walk over the notes of a file has got to. All zeroes is the start. */
struct note_walk {
	size_t next_area;
	struct cursor area;
	size_t alignment;
	bool holds_markers; /* the area is .note.stapsdt */
	bool damaged;	    /* markers may have been missed */
};

bool raw_note_next(const struct object *object, struct note_walk *walk, const char *owner,
		   struct raw_note *out);

/* Empty if the file has none. */
struct cursor object_build_id(const struct object *object);

/* symbols.c */
int symbols_load(struct object *object, struct error *err);
void symbols_free(struct symbols *symbols);

static inline bool symbol_is_function(const struct elf_symbol *entry)
{
	return entry->type == STT_FUNC || entry->type == STT_GNU_IFUNC;
}

struct symbol_search {
	size_t next; /* a position plus one */
	bool indexed;
};

/* Meets at least the symbols with the name_key() of `name`, or all for NULL, in table order. */
struct symbol_search symbols_search(struct symbols *symbols, const char *name);
const struct elf_symbol *symbols_next(const struct symbols *symbols, struct symbol_search *search);

/* Its debug file or else its MiniDebugInfo, with the symbols loaded; NULL if neither has any. */
struct object *symbols_annex(struct object *object);

/* Like object_find_symbol(), for thread-local symbols too. */
int symbols_find(struct object *object, const char *name, const struct elf_symbol **out);

/* The object itself, or its debug file if that has the .symtab which it lacks. */
struct object *symbols_richest(struct object *object);

/* The smallest sized function around an address, among the object's own symbols; or NULL. */
const struct symbol *symbols_function_at(struct object *object, uint64_t link_address);

/* go.c */
#define GO_STACK_SUFFIX ".abi0"
bool object_has_go_sections(const struct object *object);

/* go_symbols.c: for a file without .symtab. It adds none if another file has them. */
int go_symbols_add(struct object *object, struct error *err);

/* versions.c: the version of an entry of .dynsym, or NULL. */
const char *versions_find(struct object *object, uint32_t index, bool *is_default);

/* mini_debug.c: NULL if there is none. The caller closes it. */
struct object *mini_debug_open(const struct object *object);

/* relocations.c */
struct relocation {
	uint64_t place;
	uint64_t addend;
	const GElf_Sym *symbol; /* or NULL */
	uint32_t type;
	bool packed; /* from DT_RELR: it is relative, and has no type */
};

typedef void relocation_visitor(void *context, const struct relocation *relocation);
int relocations_each(const struct object *object, relocation_visitor *visit, void *context,
		     struct error *err);

/* frame_address.c: the caller frees the frame; NULL if no table covers the address. */
Dwarf_Frame *frame_rules_at(struct object *object, uint64_t link_address);
void frame_rules_free(struct frame_rules *rules);

/* frames.c */
int frames_load(struct object *object, struct error *err);
int frames_each_landing_pad(const struct object *object, const struct frame *frame,
			    void (*visit)(void *context, uint64_t link_address), void *context,
			    struct error *err);

/* debuginfod.c: where its client keeps files; NULL if it is not wanted. The caller frees it. */
char *debuginfod_cache_folder(void);

#define BUILD_ID_MAX 64

/* debug_file.c: both give NULL where there is none. The caller closes a supplement. */
struct object *object_debug_file(struct object *object);
struct object *debug_supplement_open(const struct object *object, const struct object *source,
				     const char *name, struct cursor build_id);

/* These offer the paths where split DWARF may be, until `visit` returns true; and return that. */
typedef bool path_visitor(void *context, const char *path);
bool debug_each_package_path(struct object *object, path_visitor *visit, void *context);
/* `compiled_in` is the folder where the compiler ran, or NULL. */
bool debug_each_dwo_path(const struct object *object, const char *compiled_in, const char *name,
			 path_visitor *visit, void *context);

/* operands.c: NULL, or why the value of a thread-local symbol gives no distance to the pointer. */
const char *object_thread_offset(const struct object *object, uint64_t value, uint64_t *out);

/* debug_info.c */
void debug_info_free(struct debug_info *info);
/* A section as libdw has unpacked it. `name` has no dot. */
struct cursor debug_section(Dwarf *dwarf, const char *name);
/* Steps over a length and what it counts, and returns the latter. Its offsets have 4 or 8 bytes. */
struct cursor debug_take_entry(struct cursor *section, size_t *offset_size);
