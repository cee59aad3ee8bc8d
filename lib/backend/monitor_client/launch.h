/* Starting a command as the host's child, under the monitor from before its exec. */
#pragma once

#include "backend/monitor_client/client.h"

struct child {
	pid_t pid;
	int fd;	       /* a pidfd, or -1 once it is reaped */
	bool released; /* it has been allowed to run */
};

struct children {
	struct child *items;
	size_t count;
	size_t capacity;
};

/* On success the command is stopped before its first instruction. On failure it is gone. */
int launch(struct client *client, char *const argv[], const struct sdtrace_spawn_options *options,
	   struct child *out, struct error *err);

/* Kills and reaps the child. */
void child_destroy(struct child *child);
