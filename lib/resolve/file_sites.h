/* Adding the sites of the registry's probes to its files, and keeping them in order. */
#pragma once

#include "resolve/registry.h"

/* The position of the first site at or after a link address, in a list that is in order. */
size_t sites_from(const struct site_list *sites, uint64_t link_address);

/* Whether every probe has been tried on the file. */
bool registry_is_resolved(const struct registry *registry, const struct file *file);

/*
 * Tries the next probe that is new to the file, and sets `added` to its sites, in the order of
 * their ids. Returns 1 if it has tried one, and 0 if none is left. A failure concerns that probe
 * alone, and may leave some sites in `added`; the caller goes on until it gets 0. A large
 * resolution takes several calls.
 */
int registry_resolve_next(struct registry *registry, struct file *file, struct site_list *added,
			  struct error *err);

/*
 * Appends to `out` the sites in `caller` that follow a tail call from `departure` to a return
 * address. Those that the file lacked are made, and appended to `added` too.
 */
int registry_resolve_caller(struct registry *registry, const struct site *departure,
			    struct file *caller, uint64_t return_address, struct site_list *out,
			    struct site_list *added, struct error *err);
