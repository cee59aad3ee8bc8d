/* What the drivers of hand-written code know of the architecture. */
#pragma once

#if defined(__x86_64__)
#include "../x86_64/machine.h"
#elif defined(__aarch64__)
#include "../aarch64/machine.h"
#endif
