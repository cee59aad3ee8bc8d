/* Keeping the list of the files that an address space has loaded, and where. */
#pragma once

#include "monitor/process/address_space.h"

/*
 * Brings the modules up to date with the maps, and forgets what was armed in those that are gone.
 * `fresh` says that no code of a new one can have run.
 */
int modules_scan(struct address_space *space, bool fresh, struct error *err);

/* Forgets a module and what was armed in it. Another takes its place in the list. */
void modules_drop(struct address_space *space, struct module *module);
