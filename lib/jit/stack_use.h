/* How much of a thread's stack a hit takes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How far below the stack pointer a trampoline may write, unless it saves scalable vectors. */
size_t trampoline_most_stack(bool tight_frame);
