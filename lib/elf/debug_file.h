/* Finding the separate files that hold an object's symbols and DWARF. */
#pragma once

#include "base/cursor.h"
#include "elf/types.h"

/* Returns the object's debug file, which the object owns, or NULL. */
struct object *object_debug_file(struct object *object);

/* Whether the file has DWARF, in itself or in its debug file. */
bool object_has_debug_info(struct object *object);

/*
 * If the user has set DEBUGINFOD_URLS, downloads a debug file that this machine lacks. That can
 * take minutes, so never call it while a target is stopped. Call it before the object's DWARF is
 * first used.
 */
void object_fetch_debug_file(struct object *object);

/*
 * Opens the file to which dwz has moved part of the DWARF of `source`, which is `object` or its
 * debug file. Returns NULL if it is not found. The caller closes the result.
 */
struct object *debug_supplement_open(const struct object *object, const struct object *source,
				     const char *name, struct cursor build_id);

/*
 * The next two functions offer the paths where split DWARF may be, until the visitor returns true.
 */
typedef bool path_visitor(void *context, const char *path);
bool debug_each_package_path(struct object *object, path_visitor *visit, void *context);

/* `compiled_in` is the folder where the compiler ran, or NULL. */
bool debug_each_dwo_path(const struct object *object, const char *compiled_in, const char *name,
			 path_visitor *visit, void *context);
