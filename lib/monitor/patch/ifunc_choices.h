/*
 * The implementations that a running process has chosen for the IFUNCs that are probed. They are
 * read from the words that its loader has filled in, so that the other candidates need not be
 * armed.
 */
#pragma once

#include "monitor/process/address_space.h"

/* What is known of one module. All zeroes says that nothing is. */
struct ifunc_choices {
	struct map
		known; /* a set, by probe and link address, of resolvers and of what they chose */
};

void ifunc_choices_read(struct ifunc_choices *choices, struct address_space *space,
			const struct module *module);
bool ifunc_choices_rule_out(const struct ifunc_choices *choices, const struct site *site);
void ifunc_choices_free(struct ifunc_choices *choices);
