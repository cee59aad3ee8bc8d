/* Every address in a file's code where control might arrive other than from the instruction before.
 */
#pragma once

#include "object/object.h"

/* One bit for each byte of code. Some are set in error; only short branches are missing. */
struct landings {
	uint64_t start; /* link addresses */
	uint64_t end;
	uint8_t *bits;
};

int landings_find(struct landings *landings, struct object *object, struct error *err);
void landings_free(struct landings *landings);

void landings_add(struct landings *landings, uint64_t link_address);
bool landings_have(const struct landings *landings, uint64_t link_address);

/* Whether a table of 32-bit distances into code could start there. */
bool landings_table_at(const struct landings *landings, const struct object *object,
		       uint64_t link_address);
