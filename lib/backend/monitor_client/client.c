#include "backend/monitor_client/client.h"

#include <poll.h>
#include <sys/socket.h>

#include "backend/monitor_client/spawn.h"
#include "base/check.h"
#include "base/debug_log.h"
#include "base/shortage.h"
#include "elf/open.h"
#include "ipc/handshake.h"
#include "ipc/site_batch.h"
#include "proc/pidfd.h"

/* The monitor has deadlines of its own. This timeout is for a monitor that is stopped or stuck. */
#define REPLY_TIMEOUT (120 * NS_PER_SECOND)
#define EXIT_TIMEOUT_MS 2000
#define MOST_FILLS 256

/*
 * A request that is cancelled still gets this long for its reply. The monitor may just have let a
 * command run, which a failed start would kill.
 */
#define CANCEL_GRACE (200 * NS_PER_MS)
#define CANCEL_POLL_MS 20

void client_init(struct client *client, struct session_state *state, const struct cancel *cancel)
{
	*client = (struct client){
		.state = state, .cancel = cancel, .channel.fd = -1, .monitor_fd = -1};
}

/* ---- Starting the monitor ---- */

int client_start(struct client *client, const char *given_path, const struct settings *settings,
		 struct error *err)
{
	struct message hello = {.type = REQUEST_HELLO, .hello = {getpid(), *settings}};
	char path[PATH_MAX];
	struct error why;
	struct debug_log log;
	int result = debug_log_open(&log, err);
	AUTO_CLOSE int log_fd = log.fd;

	if (result < 0 || (result = monitor_locate(given_path, path, err)) < 0 ||
	    (result = monitor_spawn(path, err)) < 0)
		return result;
	client->channel = (struct channel){.fd = result};
	result = handshake_finish(client->channel.fd, &why);
	if (result == 0)
		result = client_request(client, hello, NULL, take_fd(&log_fd), &why);
	if (result == 0 && (client->monitor_fd = pidfd_for(client->monitor_pid)) < 0)
		result = fail_errno(&why, "cannot open a descriptor for it");
	if (result == 0)
		return 0;
	client_free(client);
	client_init(client, client->state, client->cancel);
	if (result == -ECANCELED)
		return cancel_check(client->cancel, err);
	return fail(err, is_shortage(result) ? -result : ENOPKG, "the monitor %s does not work: %s",
		    path, why.text);
}

/* ---- Talking to the monitor ---- */

/* A record names its site by an id, which has to be the site's position in the host's list. */
static void on_sites(struct client *client, const struct received *received)
{
	struct session_state *state = client->state;

	if (!CHECK(&state->failure,
		   received->message.sites.first_id == RECORD_FIRST_SITE + state->sites.count))
		return;

	struct site_reader reader =
		site_reader_over(received->data, received->message.size, &state->plans);
	struct site_spec site;
	int result;

	while ((result = site_reader_next(&reader, &site)) > 0) {
		session_add_site(state, received->message.sites.probe, reader.file, &site);
		site_free(&site);
	}
	if (result < 0)
		client->channel.failure = result;
	site_reader_free(&reader);
}

/*
 * A site has one state for all processes, so a refusal in one of them becomes a warning before a
 * later state overwrites it.
 */
static void set_site_state(struct client *client, uint32_t id, enum sdtrace_mechanism mechanism,
			   const char *reason)
{
	const struct session_site *known = session_site(client->state, id);

	if (known && known->public.mechanism == SDTRACE_SITE_REFUSED &&
	    mechanism != SDTRACE_SITE_REFUSED && known->public.reason &&
	    known->public.reason != client->told_refusal) {
		client->told_refusal = known->public.reason;
		client->state->incomplete = true;
		session_warn(
			client->state, 0,
			"%s is armed now, but was refused earlier or in another process, where "
			"its hits are not seen: %s",
			known->public.name, known->public.reason);
	}
	session_set_site(client->state, id, mechanism, reason);
}

static void on_site_states(struct client *client, const struct received *received)
{
	struct cursor data = cursor_over(received->data, received->message.size, HOST_BIG_ENDIAN);
	const char *reason = cursor_string(&data);

	while (reason && cursor_left(&data) >= sizeof(uint32_t))
		set_site_state(client, (uint32_t)cursor_unsigned(&data, sizeof(uint32_t)),
			       received->message.states.mechanism, reason);
}

static void on_file(struct session_state *state, struct received *received)
{
	const struct message *message = &received->message;
	struct images *images = &state->mappings.images;
	struct image *image = NULL;
	struct object *object;
	struct stat status;
	struct error err;

	if (received->fd < 0 && message->has_fd)
		session_warn(state, 0,
			     "stacks end at %s: no descriptor was free for it; raise ulimit -n",
			     received->data);
	else if (fstat(received->fd, &status) < 0 ||
		 memcmp(&status.st_mtim, &message->file.mtime, sizeof(status.st_mtim)) != 0)
		session_warn(state, 0, "stacks end at %s: it has changed since it was mapped",
			     received->data);
	else if (object_open_fd(take_fd(&received->fd), received->data, &object, &err) < 0)
		session_warn(state, 0, "%s; stacks end there", err.text);
	else
		image = images_add_file(images, message->file.key, object);
	if (image)
		images_hold(images, image);
}

static void on_outcome(struct session_state *state, const struct received *received)
{
	pid_t pid = received->message.attached.pid;
	enum attach_outcome outcome = received->message.attached.outcome;

	if (outcome == ATTACH_TAKEN)
		session_set_target(state, pid, SDTRACE_BACKEND_JUMP, NULL);
	else if (outcome == ATTACH_BREAKPOINTS && target_list_find(&state->target_list, pid))
		session_set_target(state, pid, SDTRACE_BACKEND_PTRACE, received->data);
	else
		session_add_handover(state, pid, outcome, received->message.attached.descendants,
				     received->data);
}

static void on_message(struct client *client, struct received *received)
{
	const struct message *m = &received->message;
	struct session_state *state = client->state;

	if (client->is_assistant && m->type == MESSAGE_SIDEBAND &&
	    m->sideband.type == SDTRACE_EVENT_WARNING)
		session_add_sideband(state,
				     (struct sideband_event){m->sideband.type, m->sideband.pid,
							     .value = m->sideband.value},
				     received->data);
	if (client->is_assistant && m->type != MESSAGE_REPLY && m->type != MESSAGE_TARGETS &&
	    m->type != MESSAGE_FAREWELL)
		return;
	switch (m->type) {
	case MESSAGE_REPLY:
		client->replied = true;
		client->monitor_pid = m->reply.monitor;
		error_set(&client->reply, m->reply.code, "%s", received->data);
		break;
	case MESSAGE_SITES:
		on_sites(client, received);
		break;
	case MESSAGE_SITE_STATES:
		on_site_states(client, received);
		break;
	case MESSAGE_REGION:
		session_add_ring_set(state, &m->region, received->fd);
		break;
	case MESSAGE_REGION_END:
		session_end_ring_set(state, m->region.id);
		break;
	case MESSAGE_SIDEBAND:
		state->incomplete |= m->sideband.is_gap;
		session_add_sideband(state,
				     (struct sideband_event){m->sideband.type, m->sideband.pid,
							     m->sideband.tid, m->sideband.value,
							     m->sideband.ticks, NULL},
				     received->data);
		break;
	case MESSAGE_FILE:
		on_file(state, received);
		break;
	case MESSAGE_FILE_END:
		images_end(&state->mappings.images, m->file.key);
		break;
	case MESSAGE_PLACEMENT:
		mapping_history_place(&state->mappings, m->placement.pid, m->placement.ticks,
				      m->placement.range, m->placement.key, m->placement.load_bias);
		break;
	case MESSAGE_TARGETS:
		client->has_targets = m->targets.any;
		if (!client->is_assistant)
			state->has_targets = m->targets.any;
		break;
	case MESSAGE_OUTCOME:
		on_outcome(state, received);
		break;
	case MESSAGE_FAREWELL:
		if (received->data[0])
			error_set(&client->farewell, m->reply.code, "the monitor has given up: %s",
				  received->data);
		else
			error_set_system(&client->farewell, m->reply.code,
					 "the monitor has given up");
		client->channel.failure = -EPIPE;
		break;
	default:
		client->channel.failure = -EPROTO;
	}
}

bool client_monitor_has_died(const struct client *client)
{
	int failure = client->channel.failure;

	return !client->farewell.code && (failure == -EPIPE || failure == -ECONNRESET);
}

static int fail_lost(const struct client *client, struct error *err)
{
	if (client->farewell.code)
		return fail(err, client->farewell.code, "%s", client->farewell.text);
	if (client_monitor_has_died(client))
		return fail(err, EPIPE, "the monitor has died");
	if (client->channel.failure == -ECANCELED)
		return fail(err, ECANCELED, "the start was cancelled");
	if (client->channel.failure == -ETIMEDOUT)
		return fail(err, EPIPE, "the monitor does not answer");
	return fail_system(err, -client->channel.failure, "cannot talk to the monitor");
}

static void note_loss_of_monitor(struct client *client)
{
	struct session_state *state = client->state;
	struct error why;

	fail_lost(client, &why);
	if (client->is_assistant && client->has_targets) {
		state->incomplete = true;
		session_warn_of(
			state, 0, &why,
			client_monitor_has_died(client)
				? "the semaphores that it raised stay so, and a process that "
				  "loads a library will be killed by its breakpoint"
				: "the semaphores that it raised are down again");
	}
	if (!client->is_assistant && client->has_targets && state->has_targets) {
		error_set(&state->failure, why.code, "%s; %s", why.text,
			  client_monitor_has_died(client)
				  ? "the targets run on untraced, with their semaphores raised, "
				    "but breakpoints kill one that has no rescue handler"
				  : "tracing has ended");
		state->has_targets = false;
		state->incomplete = true;
	}
	client->has_targets = false;
	shutdown(client->channel.fd, SHUT_RDWR);
}

static void receive(struct client *client, bool only_to_reply)
{
	struct received received;
	bool any = client->channel.fd >= 0;

	for (size_t i = 0; any && i < MOST_FILLS; i++) {
		channel_fill(&client->channel);
		for (any = false; channel_take(&client->channel, &received); any = true) {
			on_message(client, &received);
			close_fd(&received.fd);
			if (only_to_reply && client->replied)
				return;
		}
	}
	client->has_unread = any;
	if (client->channel.failure && !any)
		note_loss_of_monitor(client);
}

void client_receive(struct client *client)
{
	receive(client, false);
}

int client_request(struct client *client, struct message request, const char *text, int fd,
		   struct error *err)
{
	struct channel *channel = &client->channel;
	uint64_t deadline = monotonic_ns() + REPLY_TIMEOUT;
	bool is_cancelled = cancel_is_requested(client->cancel);

	if (is_cancelled && !channel->failure)
		channel->failure = -ECANCELED;
	client->replied = false;
	client->sender = request.sender = gettid();
	channel_send_text(channel, request, text, fd);
	for (channel_flush(channel); !client->replied && !channel->failure;
	     channel_flush(channel)) {
		struct pollfd socket = {channel->fd,
					POLLIN | (channel_has_output(channel) ? POLLOUT : 0), 0};
		int ready = poll(&socket, 1, CANCEL_POLL_MS);

		/*
		 * A monitor that still sends anything is not stuck, and a host that was itself
		 * suspended meanwhile finds the reply waiting.
		 */
		if (ready > 0 && !is_cancelled)
			deadline = monotonic_ns() + REPLY_TIMEOUT;
		if (ready == 0 && monotonic_ns() > deadline && !is_cancelled)
			channel->failure = -ETIMEDOUT;
		/*
		 * After a start, what follows the reply is left unread, or the sites that the host
		 * sees would depend on timing.
		 */
		receive(client, request.type == REQUEST_START);
		if (!is_cancelled && (is_cancelled = cancel_is_requested(client->cancel)))
			deadline = monotonic_ns() + CANCEL_GRACE;
		if (is_cancelled && !client->replied && monotonic_ns() > deadline)
			channel->failure = -ECANCELED;
	}
	if (client->replied)
		return client->reply.code ? fail(err, client->reply.code, "%s", client->reply.text)
					  : 0;
	client_receive(client);
	return fail_lost(client, err);
}

void client_dismiss(struct client *client)
{
	if (!client->monitor_pid)
		return;
	shutdown(client->channel.fd, SHUT_RDWR); /* a forked child may hold a copy */
	/* The monitor is only our child if the host collects orphans. */
	if (pidfd_wait(client->monitor_fd, EXIT_TIMEOUT_MS))
		pidfd_reap(client->monitor_fd);
}

void client_free(struct client *client)
{
	channel_close(&client->channel);
	close_fd(&client->monitor_fd);
}
