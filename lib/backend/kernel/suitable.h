/* Whether `auto` should take tracefs. */
#pragma once

#include "backend/kernel/kernel.h"

/* Whether a site lies in a command's loader, which runs before the libraries are known. */
bool kernel_probes_a_loader(const struct kernel *kernel);

/* From the files known so far: why tracefs would do less than was asked. False if it would not. */
bool kernel_falls_short(const struct kernel *kernel, struct error *why);

/* Whether the jump backend would be let into every target. */
bool session_permits_ptrace(const struct session *session);
