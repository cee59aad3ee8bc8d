/*
 * The system calls that a young process may make. None of them moves or loads code, makes a thread
 * or a process, or changes what the process or its tracer is allowed to do. So it makes no
 * difference whether the process is armed before or after one.
 */
#pragma once

#include "arch/cpu.h"

bool call_is_plain(const struct system_call *call);

/* Whether the call maps memory that could take a copy of code, and so of its tripwires. */
bool call_makes_room_for_code(const struct system_call *call);
