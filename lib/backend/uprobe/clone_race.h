/*
 * A child copies its parent's events early in the clone, and shows in /proc only at the end. One
 * that is being made while an event is opened would neither inherit it nor be found. Opening a
 * uprobe makes that likely, since it holds up every fork between those two points.
 */
#pragma once

#include "backend/uprobe/kernel.h"
#include "proc/status.h"

/*
 * Waits until each of these threads has been seen outside a clone: asleep, or running its program.
 * One that keeps to the kernel, as a virtual machine's does, is given up on after a while.
 */
int births_await(struct kernel *kernel, const struct pids *tids, struct error *err);
