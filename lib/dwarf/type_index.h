/* Types by name: the definition of a struct that one unit only declares. */
#pragma once

#include "dwarf/type_model.h"

struct type_index;

enum type_completion {
	TYPE_IS_COMPLETE,
	TYPE_IS_UNDEFINED,
	TYPE_IS_AMBIGUOUS, /* units define it in different ways */
};

/*
 * Replaces a declaration by the definition, and leaves other types alone. The first declaration
 * takes a pass over all the file's units. With no `object`, none is completed.
 */
enum type_completion type_complete(struct object *object, struct type_facts *facts);

/* "outer::name", which lives as long as the object. NULL if it has none, or memory ran out. */
const char *type_qualified_name(struct object *object, const struct type_facts *facts);

void type_index_free(struct type_index *index);
