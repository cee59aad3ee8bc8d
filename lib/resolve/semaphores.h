/* Which semaphores a kernel backend has to leave to the monitor. */
#pragma once

#include "elf/object.h"
#include "ir/site_spec.h"

/* Whether the kernel, given the site's semaphore as a file offset, always raises the right copy. */
bool kernel_can_raise(const struct object *object, const struct site_spec *site);
