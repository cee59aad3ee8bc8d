/*
 * The shared memory of all address spaces, for what has to be shown in each of them at once.
 *
 * Most of that is the monitor's part in keeping every effect after its cause. It tells trampolines
 * when their clock needs a fence, and tells the reader when a sideband event is stuck in the
 * monitor's queue. consume/horizon.h has the reader's part.
 */
#pragma once

#include "base/vec.h"
#include "shm/region.h"

struct regions {
	VEC(struct region *) all;
	uint64_t last_id;	/* the host knows each region by a number, which counts up */
	pid_t reader;		/* the host's thread that uses the tracer */
	size_t writers;		/* threads that may hit a site, in all address spaces */
	bool has_kernel_beside; /* a kernel backend has targets too, which cannot be counted */
	uint64_t unsent_since;	/* in ticks; 0 while the host has been sent all it has to know */
};

/* Fills in a new region, and keeps it up to date from then on. False if memory ran out. */
MUST_CHECK bool regions_add(struct regions *regions, struct region *region);
void regions_remove(struct regions *regions, const struct region *region);

/* A thread has to be counted before it can run any trampoline. */
void regions_add_writer(struct regions *regions);
void regions_remove_writer(struct regions *regions);

void regions_note_kernel_beside(struct regions *regions);
void regions_set_unsent_since(struct regions *regions, uint64_t ticks);

/* Names the thread that must never wait for room, or READER_STUCK to let every thread drop hits. */
void regions_show_reader(const struct regions *regions, pid_t tid);
