/* Getting a file back from a process's memory, when no name or descriptor leads to it any more. */
#pragma once

#include "proc/maps.h"

/*
 * Returns a memfd with the contents of the ELF file behind `mapping`, or -1. The process must also
 * map all of it shared, as libsdtprovider does: private pages may have been relocated or patched.
 */
int mapping_copy_file(pid_t pid, const struct mapping *mapping);
