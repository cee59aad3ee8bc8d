/* Ending a stop of the world. ptrace/stop_world.h explains the whole of it. */
#pragma once

#include "monitor/process/address_space.h"

/* Resumes all threads, the held ones too. */
void release_all(struct address_space *space);

/* Resumes the threads that are not held, and puts the work off. */
void release_until_prepared(struct address_space *space);
