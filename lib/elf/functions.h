/* The symbols that name a file's functions, from the file itself and from its debug file. */
#pragma once

#include "elf/names.h"
#include "elf/object.h"

struct function_symbol {
	struct symbol symbol;
	struct name_parts name; /* with the version, from wherever the file keeps it */
	bool is_local;
	bool is_ifunc;
};

/* Returns 0 to go on. */
typedef int function_visitor(void *context, const struct function_symbol *function);

/*
 * Visits the functions that have code here, or with `name` only those that share its name_key().
 * Several tables may give the same one. Returns the first result that is not 0.
 */
int object_each_function(struct object *object, const char *name, function_visitor *visit,
			 void *context, struct error *err);

/* A copy that lives as long as the object, made once for each text. NULL if memory ran out. */
const char *object_keep_name(struct object *object, struct span name);

/* Whether only its exported functions have names, here or in a debug file. */
bool object_is_stripped(struct object *object);

/* Whether Go's own table covers the code there. It shows which functions have been inlined. */
bool object_go_table_covers(struct object *object, uint64_t link_address);
/* Whether it shows a copy of this one, in code that no DWARF describes. */
bool object_go_table_inlines(struct object *object, const char *name);

/* Why a Go program's own table gives no names, as "its .gopclntab is damaged"; or NULL. */
const char *object_go_names_problem(struct object *object);

/* Whether it has DWARF, here or in a debug file. */
bool object_has_debug_info(struct object *object);

/*
 * Why split DWARF could not be had, as "the split DWARF in a.dwo is missing": for the code at an
 * address, or for any unit. NULL if nothing is missing.
 */
const char *object_missing_dwarf_at(struct object *object, uint64_t link_address);
const char *object_missing_dwarf(struct object *object);

/* Whether the user has set DEBUGINFOD_URLS. */
bool debuginfod_is_wanted(void);

/*
 * If so, downloads a debug file that this machine lacks. That can take minutes, so never call it
 * while a target is stopped; and call it before the object's DWARF is first used.
 */
void object_fetch_debug_file(struct object *object);
