/* Deciding what the kernel is told of a site, and refusing what it would refuse or get wrong. */
#pragma once

#include "backend/uprobe/kernel.h"

/* Takes over `site`, files it in the session state, and adds its uprobe to the probe's fresh ones.
 */
int uprobes_add(struct kernel *kernel, struct kernel_probe *probe, struct probed_file *file,
		struct site_spec *site, struct error *err);

/* After the kernel has refused it with this errno; or EBUSY, for a site that is patched. */
void uprobe_refuse(struct kernel *kernel, struct uprobe *uprobe, int code);

/* Whether an errno from defining or opening an event is the fault of one of its uprobes. */
bool uprobe_is_to_blame(int code);

/* For a site that the jump backend could serve, and the kernel cannot. */
void uprobe_give_up(struct kernel *kernel, struct uprobe *uprobe, const char *reason);

/* Marks a field unavailable. False if memory ran out. */
bool uprobe_give_up_field(struct field *field, const char *reason);

/* Why neither kernel backend can start from this fetch's registers, or NULL. */
const char *uprobe_cannot_start(const struct fetch *fetch);

/* Those that a refused loop comes back to. The probe's uprobes in one file begin at `first`. */
void uprobes_refuse_unsure_entries(struct kernel *kernel, struct kernel_probe *probe, size_t first);
