/*
 * What the link of an address space leads to until that has rings.
 *
 * A beacon is one read-only page that looks like a region's header, and whose index is empty. So a
 * trampoline sees there whether the monitor is alive, finds no ring, and rings the doorbell. It
 * holds nothing else, so unlike the rings it is inherited by a fork, and a child that never hits a
 * probe has to map nothing.
 */
#pragma once

#include "monitor/ptrace/inject.h"

struct beacon {
	size_t users; /* address spaces, which all have it at the same address */
	uint64_t runtime_address;
	struct robust_list *liveness;
};

/* Maps a new one in the target. Returns NULL if that fails, and leaves nothing there. */
struct beacon *beacon_new(struct injection *injection);

/* These accept NULL. */
struct beacon *beacon_share(struct beacon *beacon);
void beacon_release(struct monitor *monitor, struct beacon *beacon);
