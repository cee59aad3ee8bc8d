/*
 * While threads and processes come and go, one stop follows soon on another. The monitor then polls
 * for a moment before it sleeps, if that takes a processor from nobody.
 */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "monitor/ptrace/spin.h"
#include "monitor/ptrace/wait_status.h"

struct turnover {
	uint64_t lasts_until;
	uint64_t next_look; /* at the machine's load */
	bool has_room;
	struct spin spin;
};

/* For each report, before its thread is resumed. */
void turnover_note(struct turnover *turnover, enum report_kind kind);

/* Returns whether a descriptor is ready. It ends by the deadline, unless that is 0. */
bool turnover_poll(struct turnover *turnover, struct pollfd *fds, nfds_t count, uint64_t deadline);
