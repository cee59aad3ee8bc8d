/* Where a young process has its tripwires; see process/youth.h. All is for a stopped world. */
#pragma once

#include "monitor/process/address_space.h"

bool module_has_wanted_site(const struct address_space *space, const struct module *module);

/* Each of these returns false if it cannot be done, and may leave some tripwires then. */

/* On the loader's call that sets up the first thread. */
bool tripwire_at_thread_setup(struct address_space *space, const struct module *loader);

/* Where _dl_start() returns to the loader's entry code, which then calls the constructors. */
bool tripwire_before_constructors(struct address_space *space, const struct module *loader);

/* On each site that is wanted and, if there is any, on each way to a seccomp filter. */
bool tripwires_at_sites(struct address_space *space);
