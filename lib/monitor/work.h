/* What is done in an address space once its world has stopped, and preparing for that. */
#pragma once

#include "monitor/monitor.h"

/*
 * Takes a step of all work that has been put off. Then does the work of each address space that has
 * come to rest, and lets it go on.
 */
void work_run(struct monitor *monitor);
