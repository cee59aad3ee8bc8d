/*
 * The implementations that a running process has chosen for the IFUNCs that are probed. They are
 * read from the words that its loader has filled in, so that the other candidates need not be
 * armed.
 */
#pragma once

#include "monitor/space.h"

/* Of one module. All zeroes says that nothing is known. */
struct choices {
	struct map known; /* a set of probe and link address: resolvers, and what they chose */
};

void choices_read(struct choices *choices, struct address_space *space,
		  const struct module *module);
bool choices_rule_out(const struct choices *choices, const struct site *site);
void choices_free(struct choices *choices);
