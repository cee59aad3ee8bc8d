/* Where a young process has its tripwires; see process/youth.h. All is for a stopped world. */
#pragma once

#include "monitor/process/address_space.h"

bool module_has_wanted_site(const struct address_space *space, const struct module *module);

/* Each of these returns false if it cannot be done, and may leave some tripwires then. */

/* On the loader's call that sets up the first thread. */
bool tripwire_at_thread_setup(struct address_space *space, const struct module *loader);

/* On _dl_debug_state(). */
bool tripwire_at_loader_hook(struct address_space *space, const struct module *loader);

/* On each site that is wanted and, if there is any, on each way to a seccomp filter. */
bool tripwires_at_sites(struct address_space *space);
