/* Warnings of the few ways in which ptrace itself changes what a program does. */
#pragma once

#include "monitor/space.h"

void hazards_of_file(struct space *space, struct object *object);

/* After arming. */
void hazards_of_signals(struct space *space);
