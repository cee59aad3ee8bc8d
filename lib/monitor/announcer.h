/*
 * Readies the registry's new sites for the monitor, and tells the host of each and how it is armed.
 */
#pragma once

#include "ipc/channel.h"
#include "resolve/registry.h"

struct announcer {
	struct registry *registry;
	struct channel *channel;
	const struct settings *settings;
	size_t usual_stack_size;
};

/*
 * Finds the sites of the probes that are new to the file. A failure costs only some of them. Among
 * many sites it may pause once a CLOCK_MONOTONIC time has passed, unless that is 0, and returns 1.
 */
int announcer_resolve(struct announcer *announcer, struct file *file, uint64_t deadline,
		      struct error *err);

/* Appends the sites in `caller` that follow a tail call from `departure` to a return address. */
int announcer_resolve_caller(struct announcer *announcer, const struct site *departure,
			     struct file *caller, uint64_t return_address, struct site_list *out,
			     struct error *err);

/* These call registry_set_mechanism() and registry_refuse_next_entry(), and tell the host. */
void announcer_report(struct announcer *announcer, struct site *site,
		      enum sdtrace_mechanism mechanism, const char *reason);
struct site *announcer_refuse_next_entry(struct announcer *announcer, const struct site *loop,
					 size_t *position);
