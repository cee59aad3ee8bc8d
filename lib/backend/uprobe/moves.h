/*
 * The uprobe PMU makes a uprobe for each CPU, which records a hit only if the thread is on that CPU
 * when its turn comes. The kernel can move the thread between two turns, and the hit is then
 * recorded twice or never. The records do not show which, so this watches for such moves.
 */
#pragma once

#include "backend/uprobe/kernel.h"

/* Makes the event for news also sample where a thread is whenever it changes CPU. */
void moves_watch(struct perf_event_attr *news);

/* Warns, and makes the loss inexact, if the thread was at a site. */
void moves_take(struct kernel *kernel, const struct perf_record *sample);
