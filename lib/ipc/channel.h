/* Messages over a stream socket, queued on both sides so that neither ever blocks the other. */
#pragma once

#include "ipc/protocol.h"

struct queued_fd {
	size_t position; /* in `out`, of the message that it goes with */
	int fd;		 /* -1 while it is parked */
	struct parked_file *parked;
};

struct channel {
	int fd;
	int failure; /* a negative errno, once the channel is of no more use */
	struct bytes in, out;
	size_t in_taken, out_sent;
	size_t out_last;   /* the size of the last message in `out`, with its data */
	bool is_congested; /* too many descriptors are in flight, and no poll tells when that ends
			    */
	VEC(int) in_fds;
	VEC(struct queued_fd) out_fds;
};

/* Queues a message. The channel takes over `fd`, which may be -1. */
void channel_send(struct channel *channel, struct message message, const void *data, size_t size,
		  int fd);

/* Queues a message whose data is a string, or nothing if `text` is NULL. */
void channel_send_text(struct channel *channel, struct message message, const char *text, int fd);

/* Lends the last message that was queued, with its data. False if any of it has been sent. */
bool channel_last(const struct channel *channel, struct message *message, const char **data);

/* Adds to the data of the message that channel_last() has just given. */
void channel_extend_last(struct channel *channel, const void *data, size_t size);

/* These two send what is queued, and read what has arrived, as far as they can without waiting. */
void channel_flush(struct channel *channel);
void channel_fill(struct channel *channel);

/*
 * Sends a last message even after a failure. What is queued is dropped, since a reply among it is
 * no longer true. This needs no memory, and may wait.
 */
void channel_send_last(struct channel *channel, struct message message, const char *text);

static inline bool channel_has_output(const struct channel *channel)
{
	return !channel->failure && channel->out_sent < channel->out.count;
}

struct received {
	struct message message;
	const char *data; /* followed by a NUL; lent until the next fill */
	int fd;		  /* the caller's to close; -1 if there is none, or no room for it */
};

/* Takes the next whole message that channel_fill() has read. False if there is none. */
bool channel_take(struct channel *channel, struct received *out);

void channel_close(struct channel *channel);
