/* Reading the dynamic loader's own account of its files: struct r_debug and its list, in link.h. */
#pragma once

#include "monitor/process/address_space.h"

/* RT_ADD or RT_DELETE if any namespace is in that state, and otherwise RT_CONSISTENT. */
int link_map_state(const struct address_space *space);

/* Marks the modules that are sure to have been loaded with the program. No other thread may run. */
void link_map_mark_permanent(struct address_space *space);

/* Whether the loader lists each module that `counts`. The caller has to hold up the loader. */
bool link_map_has_all(const struct address_space *space,
		      bool (*counts)(const struct address_space *, const struct module *));
