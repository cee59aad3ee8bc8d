/* What is said when a name or a type is wrong. Each function gives a value that is a mistake. */
#pragma once

#include "dwarf/type_index.h"
#include "dwarf/type_members.h"
#include "lang/value.h"

/* The value has no `parts`: "members" or "elements". */
struct value advise_on_type(struct lowering *lowering, const struct value *value,
			    const char *parts);

struct value advise_on_declaration(struct lowering *lowering, const struct type_facts *facts,
				   enum type_completion completion);

/* `search` and `path` are what type_find_member() gave. */
struct value advise_on_member(struct lowering *lowering, const struct type_facts *facts,
			      const char *name, enum member_search search,
			      const struct member_path *path);

struct value advise_on_enumerator(struct lowering *lowering, const struct type_facts *facts,
				  const char *name);
