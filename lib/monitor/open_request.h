/* What the host is waiting to hear. Any part of the monitor may come upon the answer. */
#pragma once

#include "monitor/host_link.h"

/* The host has one request open at a time. */
struct open_request {
	bool open;
	enum message_type type;
	uint64_t patience_ends; /* when a start stops waiting for slow loaders */
	bool has_progressed;	/* a loader has just mapped a file, which renews that patience */
	struct error error;
};

/* The latest command, which the host asks about with REQUEST_AWAIT_EXEC. */
struct launch {
	pid_t pid; /* 0 once there is a result */
	struct error result;
};

/* Makes the error the request's result, or sends it as a warning if no request is open. */
void open_request_fail(struct open_request *request, struct host_link *host,
		       const struct error *err);

/* Notes that a command has reached its exec, if `code` is 0, or else that it never will. */
void launch_settle(struct launch *launch, pid_t pid, int code, const char *format, ...)
	PRINTF_LIKE(4, 5);
