/* Finding a module's sites, and doing the slow part of arming them while its threads still run. */
#pragma once

#include "monitor/process/address_space.h"

/* Finds the sites of all probes in a module, however long that takes, and warns if it cannot. */
void module_resolve(struct address_space *space, const struct module *module);

/* Whether the site should be armed now. */
bool site_is_wanted(const struct monitor *monitor, const struct site *site);

/*
 * Whether any module that is not armed yet has something to arm. The others count as armed then.
 * Where that takes long to find out, it holds the thread whose stop is being handled, and work.c
 * asks again.
 */
bool modules_need_arming(struct address_space *space);

/* Whether all modules are ready to be planned. If not, arming is put off until they are. */
bool modules_prepare(struct address_space *space);

/* Decodes and searches the code around a site that has been added to a file. */
void modules_prepare_site(struct monitor *monitor, struct file *file, uint64_t link_address);
