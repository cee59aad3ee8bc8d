/* The host's end of the monitor: starting it, making requests, and recording what it sends. */
#pragma once

#include "backend/session_state.h"
#include "base/cancel.h"
#include "ipc/channel.h"

struct client {
	struct session_state *state;
	const struct cancel *cancel; /* a request for it makes the host hang up */
	struct channel channel;
	pid_t monitor_pid; /* 0 until it is started */
	int monitor_fd;	   /* a pidfd */
	pid_t sender; /* the thread that the monitor last heard from, and takes for the reader */
	bool host_may_wait; /* the host traces itself, without loss */
	/* The monitor only assists a kernel backend, which knows the sites and processes itself. */
	bool is_assistant;
	bool has_targets;
	bool has_unread;       /* the last client_receive() stopped before the socket was empty */
	struct error farewell; /* why the monitor has given up, if its code is set */
	/* The last reason for a refusal that was warned of. Sites that share it get one warning. */
	const char *told_refusal;
	bool replied;
	struct error reply;
};

void client_init(struct client *client, struct session_state *state, const struct cancel *cancel);

/* Starts the monitor, and checks that it is of this build. `given_path` may be NULL. */
int client_start(struct client *client, const char *given_path, const struct settings *settings,
		 struct error *err);

/* Waits for the reply, and returns it. Takes over `fd`, which may be -1. `text` may be NULL. */
int client_request(struct client *client, struct message request, const char *text, int fd,
		   struct error *err);

/* Records what has arrived in the session state, without waiting. */
void client_receive(struct client *client);

/* Whether the monitor had no chance to restore the targets. It does restore them if we hang up. */
bool client_monitor_has_died(const struct client *client);

/* Has the monitor restore its targets and exit, and waits for that. */
void client_dismiss(struct client *client);

void client_free(struct client *client);
