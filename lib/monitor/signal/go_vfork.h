/*
 * Go blocks all signals around its vfork, and its handler ends a child that gets one all the same.
 * The child's calls pass hooks, whose doorbell would be such a signal if the monitor died just
 * then.
 *
 * The child is about to reset every handler. So the doorbell's is reset for it before it runs,
 * which it cannot tell.
 */
#pragma once

#include "monitor/process/address_space.h"

/* For a thread at its first stop. */
void go_vfork_on_birth(struct thread *thread);
