/* What a kernel backend asks of the monitor: launches, awkward semaphores, and tidying up. */
#pragma once

#include "backend/uprobe/kernel.h"

/* Has the held commands' loaders map their libraries. */
int assist_load_commands(struct kernel *kernel, struct error *err);

/* From now on the monitor only assists. */
int assist_begin(struct kernel *kernel, struct error *err);

/* Has a monitor that traces by itself remove the definitions, should the host die. */
int assist_tidy(struct kernel *kernel, struct error *err);

/* Has the monitor raise the semaphores that are left to it, attaching it if that is new. */
int assist_update(struct kernel *kernel, struct error *err);

int assist_attach(struct kernel *kernel, const struct target *target, struct error *err);

/* Lets the held commands run, with the monitor attached only if it has work there. */
int assist_release_commands(struct kernel *kernel, struct error *err);

void assist_poll(struct kernel *kernel);
int assist_stop(struct kernel *kernel, struct error *err);
