/* Which files a space has loaded, and where. */
#pragma once

#include "monitor/process/address_space.h"

/*
 * Brings the modules up to date with the maps, and forgets what was armed in those that are gone.
 * `fresh` says that no code of a new one can have run.
 */
int modules_scan(struct address_space *space, bool fresh, struct error *err);

/* Forgets a module and what was armed in it. Another takes its place in the list. */
void modules_drop(struct address_space *space, struct module *module);

struct module *modules_find(const struct address_space *space, uint64_t runtime_address);

/* Finds the sites of all probes in a module, and warns if it cannot. */
void module_resolve(struct address_space *space, struct module *module);

bool site_is_wanted(const struct monitor *monitor, const struct site *site);

/* Whether a module that is not armed yet has a site that should be. */
bool modules_need_arming(struct address_space *space);

/* These do the slow part of arming, which needs no thread stopped. */
void modules_prepare_site(const struct monitor *monitor, struct file *file, uint64_t link_address);
void modules_prepare(struct address_space *space);
