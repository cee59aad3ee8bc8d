/* The exchange of build ids, by which the host and the monitor refuse a peer of another build. */
#pragma once

#include "base/error.h"

/* The host calls this before it starts the monitor, and handshake_finish() afterwards. */
int handshake_begin(int socket_fd, struct error *err);

/* Waits for the monitor's greeting, and fails with -EPROTO if it is of another build. */
int handshake_finish(int socket_fd, struct error *err);

/* The monitor's side. Returns whether the host is of this build; if it is not, it has been told. */
bool handshake_answer(int socket_fd);
