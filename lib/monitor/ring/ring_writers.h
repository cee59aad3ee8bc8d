/* Keeping account of the threads that write to an address space's rings. */
#pragma once

#include "monitor/ptrace/thread.h"

/*
 * Enters a thread if it is new. If it is stopped, this also notes its thread pointer as it now is.
 */
void rings_update_thread(struct thread *thread);

/* Closes its ring, which the reader then drains and frees. */
void rings_remove_thread(struct thread *thread);
