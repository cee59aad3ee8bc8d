/* Reading the kernel's rings into the inbox. */
#pragma once

#include "backend/kernel/kernel.h"

/* Delivers what was stamped before now, or as much as fits. Returns whether that was all. */
bool deliver(struct kernel *kernel);
