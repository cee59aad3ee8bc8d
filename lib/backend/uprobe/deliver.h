/* Reading the kernel's rings into the session state. */
#pragma once

#include "backend/uprobe/kernel.h"

/* Delivers what was stamped before now, or as much as fits. Returns whether that was all. */
bool deliver(struct kernel *kernel);
