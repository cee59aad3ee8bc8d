/*
 * The monitor's end of the link to the host, and what the host has been told. Messages are queued,
 * so a slow host never stalls a target.
 */
#pragma once

#include "base/map.h"
#include "ipc/channel.h"
#include "monitor/ring/regions.h"

/* The host's group of events in tracefs, which would outlive a host that is killed. */
struct host_group {
	int fd; /* uprobe_events, or -1 if the host has no group */
	uint64_t number;
};

struct host_link {
	struct channel channel;
	pid_t pid;
	int pidfd; /* readable once the host has ended */
	struct host_group *group;
	const struct settings *settings;
	struct regions *regions;

	struct map warned; /* the hashes of the warnings that it has had */
	bool has_targets;  /* as far as it knows */
};

/* The time now, in the unit that records have. */
uint64_t host_ticks(const struct host_link *host);

/* Sends as much of the queue as the socket takes. */
void host_flush(struct host_link *host);

/*
 * To be called after queueing a region or a sideband event, which the reader needs before the hits
 * that follow. If the socket is full, the reader is told to hold those hits back.
 */
void host_flush_before_hits(struct host_link *host);

/* Sends a sideband event: a fork, an exec or an exit. */
void host_notify(struct host_link *host, enum sdtrace_event_type type, pid_t pid, pid_t tid,
		 int value, const char *text);

/* Sends a warning. Each text goes once, for the first process that it applies to. */
void host_warn(struct host_link *host, pid_t pid, const char *format, ...) PRINTF_LIKE(3, 4);

/* Warns that hits go unseen. From then on the count of lost hits is only a bound. */
void host_warn_of_gap(struct host_link *host, pid_t pid, const char *format, ...) PRINTF_LIKE(3, 4);

/* Warns of a failure, and of the hits that it costs. A shortage also fails a start. */
void host_warn_of(struct host_link *host, pid_t pid, const struct error *cause, const char *effect);

void host_link_close(struct host_link *host);
