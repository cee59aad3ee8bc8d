#include "ipc/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include "ipc/parked_file.h"

#define LAST_PATIENCE_MS 1000
#define READ_SIZE ((size_t)64 << 10)
#define KEPT_QUEUE_SIZE ((size_t)1 << 20)

union fd_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

/* ---- Queued descriptors ---- */

static bool ends(const struct message *end, const struct message *start)
{
	if (end->type == MESSAGE_REGION_END)
		return start->type == MESSAGE_REGION && start->region.id == end->region.id;
	return start->type == MESSAGE_FILE && start->file.key == end->file.key;
}

/* A region or a file that ends before it has been sent gives up its descriptor. */
static void park_what_ends(struct channel *channel, const struct message *end)
{
	for (size_t i = channel->out_fds.count; i-- > 0;) {
		struct queued_fd *queued = &channel->out_fds.items[i];
		const uint8_t *at = channel->out.items + queued->position;
		struct message start;

		memcpy(&start, at, sizeof(start));
		if (!ends(end, &start))
			continue;
		if (queued->fd >= 0)
			queued->parked =
				parked_file_new(queued->fd, (const char *)at + sizeof(start));
		if (queued->parked)
			close_fd(&queued->fd);
		return;
	}
}

static void drop_first_fd(struct channel *channel)
{
	struct queued_fd *fds = channel->out_fds.items;

	close_fd(&fds[0].fd);
	memmove(fds, fds + 1, --channel->out_fds.count * sizeof(*fds));
}

/* If the file cannot be had again, its message goes without it. */
static void unpark_if_due(struct channel *channel)
{
	struct queued_fd *first = channel->out_fds.items;

	if (!channel->out_fds.count || first->position != channel->out_sent || !first->parked)
		return;
	first->fd = parked_file_open(first->parked);
	parked_file_free(take_pointer(first->parked));
	if (first->fd >= 0)
		return;
	channel->out.items[first->position + offsetof(struct message, has_fd)] = false;
	drop_first_fd(channel);
}

static void drop_queued_fds(struct channel *channel)
{
	vec_each(queued, &channel->out_fds) {
		close_fd(&queued->fd);
		parked_file_free(queued->parked);
	}
	channel->out_fds.count = 0;
}

/* ---- Sending and receiving ---- */

/* A queue that never runs empty would otherwise keep all that has gone through it. */
static void drop_sent(struct channel *channel)
{
	struct message message;
	size_t sent = 0;

	if (channel->out_sent < MAX(KEPT_QUEUE_SIZE, channel->out.count / 2))
		return;
	for (size_t end = 0; end <= channel->out_sent; end += sizeof(message) + message.size + 1) {
		sent = end;
		memcpy(&message, channel->out.items + end, sizeof(message));
	}
	channel->out.count -= sent;
	channel->out_sent -= sent;
	memmove(channel->out.items, channel->out.items + sent, channel->out.count);
	vec_each(queued, &channel->out_fds)
		queued->position -= sent;
}

void channel_send(struct channel *channel, struct message message, const void *data, size_t size,
		  int fd)
{
	message.size = (uint32_t)size;
	message.has_fd = fd >= 0;
	if (message.type == MESSAGE_REGION_END || message.type == MESSAGE_FILE_END)
		park_what_ends(channel, &message);
	/* A message is queued whole or not at all, so that a farewell can still follow. */
	if (!channel->failure && vec_reserve(&channel->out, sizeof(message) + size + 1) &&
	    (fd < 0 ||
	     vec_push(&channel->out_fds, (struct queued_fd){channel->out.count, fd, NULL}))) {
		fd = -1;
		channel->out_last = sizeof(message) + size + 1;
		if (bytes_append(&channel->out, &message, sizeof(message)) &&
		    bytes_append(&channel->out, data, size) && bytes_append(&channel->out, "", 1))
			return;
	}
	close_fd(&fd);
	if (!channel->failure)
		channel->failure = -ENOMEM;
}

void channel_send_text(struct channel *channel, struct message message, const char *text, int fd)
{
	channel_send(channel, message, text, text ? strlen(text) : 0, fd);
}

bool channel_last(const struct channel *channel, struct message *message, const char **data)
{
	if (!channel_has_output(channel) ||
	    channel->out.count - channel->out_sent < channel->out_last)
		return false;

	const uint8_t *start = channel->out.items + channel->out.count - channel->out_last;

	memcpy(message, start, sizeof(*message));
	*data = (const char *)start + sizeof(*message);
	return true;
}

void channel_extend_last(struct channel *channel, const void *data, size_t size)
{
	if (!vec_reserve(&channel->out, size)) {
		channel->failure = -ENOMEM;
		return;
	}

	uint8_t *end = channel->out.items + channel->out.count;
	uint32_t data_size = (uint32_t)(channel->out_last - sizeof(struct message) - 1 + size);

	memcpy(end - channel->out_last + offsetof(struct message, size), &data_size,
	       sizeof(data_size));
	*(uint8_t *)mempcpy(end - 1, data, size) = 0;
	channel->out.count += size;
	channel->out_last += size;
}

/* Sends up to the next message that has a descriptor, so that each goes with its own bytes. */
static ssize_t send_some(struct channel *channel)
{
	struct queued_fd *fds = channel->out_fds.items;
	bool with_fd = channel->out_fds.count && fds[0].position == channel->out_sent;
	size_t end = channel->out_fds.count > with_fd ? fds[with_fd].position : channel->out.count;
	struct iovec piece = {channel->out.items + channel->out_sent, end - channel->out_sent};
	union fd_control control = {.space = {0}};
	struct msghdr header = {.msg_iov = &piece, .msg_iovlen = 1};

	if (with_fd) {
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fds[0].fd, sizeof(int));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}

	ssize_t sent = sendmsg(channel->fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent > 0 && with_fd)
		drop_first_fd(channel);
	return sent;
}

void channel_flush(struct channel *channel)
{
	while (channel_has_output(channel)) {
		unpark_if_due(channel);

		ssize_t sent = send_some(channel);

		channel->is_congested = sent < 0 && errno == ETOOMANYREFS;
		if (sent < 0 && (errno == EAGAIN || errno == ETOOMANYREFS)) {
			drop_sent(channel);
			return;
		}
		if (sent < 0 && errno != EINTR)
			channel->failure = -errno;
		if (sent > 0)
			channel->out_sent += (size_t)sent;
	}
	if (channel->out_sent < channel->out.count)
		return;
	channel->out.count = channel->out_sent = 0;
	if (channel->out.capacity > KEPT_QUEUE_SIZE)
		vec_free(&channel->out);
}

/* Drops the queue, but for the rest of a message that is partly sent. */
static void drop_unsent(struct channel *channel)
{
	struct message message;
	size_t end = 0;

	for (; end < channel->out_sent; end += sizeof(message) + message.size + 1)
		memcpy(&message, channel->out.items + end, sizeof(message));
	channel->out.count = end;
	drop_queued_fds(channel);
}

void channel_send_last(struct channel *channel, struct message message, const char *text)
{
	struct iovec pieces[] = {{&message, sizeof(message)},
				 {as_pointer((uintptr_t)text), strlen(text) + 1}};
	struct pollfd room = {channel->fd, POLLOUT, 0};
	uint64_t deadline = monotonic_ns() + LAST_PATIENCE_MS * NS_PER_MS;

	message.size = (uint32_t)strlen(text);
	drop_unsent(channel);
	channel->failure = 0;
	while (channel_has_output(channel) && monotonic_ns() < deadline) {
		poll(&room, 1, LAST_PATIENCE_MS);
		channel_flush(channel);
	}
	if (channel->out_sent == channel->out.count)
		sendmsg(channel->fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2},
			MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns whether there may be more. */
static bool receive_some(struct channel *channel)
{
	union fd_control control;
	struct iovec piece = {channel->in.items + channel->in.count, READ_SIZE};
	struct msghdr header = {.msg_iov = &piece,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = sizeof(control)};
	ssize_t got = recvmsg(channel->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	int fd = -1;

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return errno == EINTR;
	if (got <= 0) {
		if (!channel->failure)
			channel->failure = got < 0 ? -errno : -EPIPE;
		return false;
	}
	channel->in.count += (size_t)got;
	if (header.msg_controllen >= CMSG_LEN(sizeof(int)))
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	if (fd < 0 && !(header.msg_flags & MSG_CTRUNC))
		return (size_t)got == READ_SIZE;
	channel->in_fds.items[channel->in_fds.count++] = fd;
	return false; /* one at a time, so that a backlog cannot use up the host's descriptors */
}

void channel_fill(struct channel *channel)
{
	channel->in.count -= channel->in_taken;
	if (channel->in_taken)
		memmove(channel->in.items, channel->in.items + channel->in_taken,
			channel->in.count);
	channel->in_taken = 0;
	do {
		if (!vec_reserve(&channel->in, READ_SIZE) || !vec_reserve(&channel->in_fds, 1)) {
			channel->failure = -ENOMEM;
			return;
		}
	} while (receive_some(channel));
}

bool channel_take(struct channel *channel, struct received *out)
{
	size_t left = channel->in.count - channel->in_taken;

	if (left < sizeof(out->message))
		return false;
	memcpy(&out->message, channel->in.items + channel->in_taken, sizeof(out->message));
	if (left - sizeof(out->message) <= out->message.size)
		return false;
	out->data = (const char *)channel->in.items + channel->in_taken + sizeof(out->message);
	out->fd = -1;
	channel->in_taken += sizeof(out->message) + out->message.size + 1;
	if (out->message.has_fd && channel->in_fds.count) {
		out->fd = channel->in_fds.items[0];
		vec_remove_value(&channel->in_fds, out->fd);
	}
	return true;
}

void channel_close(struct channel *channel)
{
	vec_each(fd, &channel->in_fds)
		close_fd(fd);
	drop_queued_fds(channel);
	vec_free(&channel->in_fds);
	vec_free(&channel->out_fds);
	vec_free(&channel->in);
	vec_free(&channel->out);
	close_fd(&channel->fd);
	*channel = (struct channel){.fd = -1, .failure = -EPIPE};
}
