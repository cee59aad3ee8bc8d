/*
 * The monitor's part in keeping every effect after its cause: it tells trampolines when their clock
 * needs a fence, and the reader when news is stuck in the monitor's queue. consume/horizon.h has
 * the reader's part.
 */
#pragma once

#include "base/util.h"

struct monitor;
struct rings;

struct ordering {
	size_t writers;		/* threads that may hit a site, in all spaces */
	bool has_kernel_beside; /* whose targets the monitor cannot count */
	uint64_t unsent_since;	/* ticks; 0 while the host has been sent all that it has to know */
};

/* Fills in a new region. */
void ordering_describe(const struct monitor *monitor, struct rings *rings);

/* A thread is counted before it can run any capture. */
void ordering_add_writer(struct monitor *monitor);
void ordering_remove_writer(struct monitor *monitor);

void ordering_note_kernel(struct monitor *monitor);

/* After queueing a region or a sideband event, which the reader needs before the hits that follow
 * it. */
void ordering_send_now(struct monitor *monitor);

/* After any other flush of the channel. */
void ordering_note_flush(struct monitor *monitor);
