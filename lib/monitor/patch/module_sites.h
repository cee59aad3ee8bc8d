/* Finding a module's sites, and doing the slow part of arming them while its threads still run. */
#pragma once

#include "monitor/process/address_space.h"

/* Finds the sites of all probes in a module, and warns if it cannot. */
void module_resolve(struct address_space *space, struct module *module);

/* Whether the site should be armed now. */
bool site_is_wanted(const struct monitor *monitor, const struct site *site);

/* Whether any module that is not armed yet has something to arm. The others count as armed then. */
bool modules_need_arming(struct address_space *space);

/* These decode and search the code around one site, or around all that are wanted. */
void modules_prepare_site(const struct monitor *monitor, struct file *file, uint64_t link_address);
void modules_prepare(struct address_space *space);
