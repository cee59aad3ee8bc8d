/* What the names in an expression stand for at one site. */
#pragma once

#include "dwarf/variables.h"

struct scope {
	struct object *object;
	uint64_t link_address; /* somewhere in the site's function; or 0 if that is not known */
	void (*argument)(const struct scope *scope, size_t index, struct variable *out);
	void (*result)(const struct scope *scope, size_t index, struct variable *out);
	void (*variable)(const struct scope *scope, const char *name, struct variable *out);
	const struct scope *entry; /* at a return: the call's start, or NULL if that is not known */
	bool is_marker;
};
