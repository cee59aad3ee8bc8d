/*
 * Processes that we let go of before their end. Each still counts as a target, and gets its exit
 * event when a pidfd says that it has ended.
 */
#pragma once

#include "base/vec.h"

struct monitor;

struct departure {
	pid_t pid;
	int fd;
	uint64_t ended_at;  /* 0 while it runs */
	uint64_t next_look; /* for its status */
};

struct departures {
	VEC(struct departure) all;
	int epoll_fd; /* readable when one has ended; -1 until it is needed */
};

/* While we still trace the process, so that its pid is not another's. */
void departures_add(struct monitor *monitor, pid_t pid);

/* For a process whose end is reported in the usual way after all. */
void departures_remove(struct monitor *monitor, pid_t pid);

/* When the descriptor is readable. */
void departures_collect(struct monitor *monitor);

/* Reports those that have ended. After a stop it forgets all. */
void departures_report(struct monitor *monitor);

void departures_free(struct monitor *monitor);
