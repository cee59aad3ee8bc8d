#include "backend/monitor_client/client.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "backend/monitor_client/locate.h"
#include "base/debug_log.h"
#include "base/shortage.h"
#include "elf/open.h"
#include "ipc/handshake.h"
#include "proc/pidfd.h"

/* The monitor has deadlines of its own; this one is for when it is stopped or stuck itself. */
#define REPLY_TIMEOUT (120 * NS_PER_SECOND)
#define EXIT_TIMEOUT_MS 2000
#define MIDDLE_STACK ((size_t)256 << 10)
#define MOST_FILLS 256

void client_init(struct client *client, struct session_state *state)
{
	*client = (struct client){.state = state, .channel.fd = -1, .monitor_fd = -1};
}

/* ---- Starting the monitor ---- */

struct spawning {
	char *argv[2];
	VEC(char *) envp;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
};

static int run_middle(void *argument)
{
	struct spawning *s = argument;
	pid_t pid;

	return posix_spawn(&pid, s->argv[0], &s->actions, &s->attributes, s->argv, s->envp.items);
}

/*
 * Through a middle process that exits at once. It has no exit signal, so neither the host's SIGCHLD
 * handler nor its waitpid(-1) ever sees it, and it shares our memory, however large that is.
 */
static int spawn_detached(struct spawning *s)
{
	char *stack = mmap(NULL, MIDDLE_STACK, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	sigset_t all, before;
	int status = 0;

	if (stack == MAP_FAILED)
		return errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t middle = clone(run_middle, stack + MIDDLE_STACK, CLONE_VM | CLONE_VFORK, s);
	int code = middle < 0 ? errno : 0;

	if (middle > 0 && TEMP_FAILURE_RETRY(waitpid(middle, &status, __WALL)) == middle &&
	    WIFEXITED(status))
		code = WEXITSTATUS(status);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	munmap(stack, MIDDLE_STACK);
	return code;
}

/* What is preloaded into the host has no business in the monitor, and might start another. */
static bool copy_environment(struct spawning *s)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
		    strncmp(*variable, "LD_AUDIT=", strlen("LD_AUDIT=")) != 0 &&
		    !vec_push(&s->envp, *variable))
			return false;
	return vec_push(&s->envp, NULL);
}

/* Returns 0 or a positive errno. Both descriptors lie above the numbers that they are to get. */
static int spawn_monitor(char *path, int socket_fd, int host_fd)
{
	struct spawning s = {.argv = {path, NULL}};
	sigset_t all;
	int code = ENOMEM;

	sigfillset(&all);
	posix_spawnattr_init(&s.attributes);
	posix_spawnattr_setsigdefault(&s.attributes, &all);
	posix_spawnattr_setflags(&s.attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&s.actions);
	if (copy_environment(&s) &&
	    posix_spawn_file_actions_adddup2(&s.actions, socket_fd, MONITOR_SOCKET_FD) == 0 &&
	    posix_spawn_file_actions_adddup2(&s.actions, host_fd, MONITOR_HOST_FD) == 0)
		code = spawn_detached(&s);
	posix_spawn_file_actions_destroy(&s.actions);
	posix_spawnattr_destroy(&s.attributes);
	vec_free(&s.envp);
	return code;
}

static int move_up(int fd)
{
	int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, MONITOR_HOST_FD + 1);

	close_fd(&fd);
	return moved;
}

static int connect_monitor(struct client *client, char *path, struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "cannot make a socket for the monitor");

	AUTO_CLOSE int ours = move_up(pair[0]);
	AUTO_CLOSE int theirs = move_up(pair[1]);
	AUTO_CLOSE int host_fd = move_up(pidfd_for(getpid()));

	if (ours < 0 || theirs < 0 || host_fd < 0)
		return fail_errno(err, "cannot open descriptors for the monitor%s",
				  errno == ENOSYS ? ", which needs Linux 5.4" : "");

	int result = handshake_begin(ours, err);

	if (result < 0)
		return result;

	int code = spawn_monitor(path, theirs, host_fd);

	if (code) {
		error_set_system(err, code, "cannot run the monitor %s", path);
		return code == EAGAIN || code == ENOMEM ? -code : -ENOPKG;
	}
	client->channel = (struct channel){.fd = take_fd(&ours)};
	return 0;
}

int client_start(struct client *client, const char *given_path, const struct settings *settings,
		 struct error *err)
{
	struct message hello = {.type = REQUEST_HELLO, .hello = {getpid(), *settings}};
	char path[PATH_MAX];
	struct error why;
	struct debug_log log;
	int result = debug_log_open(&log, err);
	AUTO_CLOSE int log_fd = log.fd;

	if (result < 0 || (result = locate_monitor(given_path, path, err)) < 0 ||
	    (result = connect_monitor(client, path, err)) < 0)
		return result;
	result = handshake_finish(client->channel.fd, &why);
	if (result == 0)
		result = client_request(client, hello, NULL, take_fd(&log_fd), &why);
	if (result == 0 && (client->monitor_fd = pidfd_for(client->monitor_pid)) < 0)
		result = fail_errno(&why, "cannot open a descriptor for it");
	if (result == 0)
		return 0;
	client_free(client);
	client_init(client, client->state);
	return fail(err, is_shortage(result) ? -result : ENOPKG, "the monitor %s does not work: %s",
		    path, why.text);
}

/* ---- Talking to it ---- */

static void file_site(struct client *client, const struct received *received)
{
	AUTO_FREE char *file = NULL;
	struct site_spec site;
	int result = site_decode(received->data, received->message.size, &file, &site);

	if (result < 0)
		client->channel.failure = result;
	else
		session_add_site(client->state, received->message.site.probe, file, &site);
}

/* A site has one state for all processes, so a refusal that it overwrites has to be told here. */
static void file_site_state(struct client *client, const struct received *received)
{
	const struct session_site *known = session_site(client->state, received->message.site.id);
	enum sdtrace_mechanism mechanism = received->message.site.mechanism;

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
	session_set_site(client->state, received->message.site.id, mechanism, received->data);
}

static void file_object(struct session_state *state, struct received *received)
{
	struct object *object;
	struct error err;

	if (received->fd < 0)
		session_warn(state, 0,
			     "stacks end at %s: no descriptor was free for it; raise ulimit -n",
			     received->data);
	else if (object_open_fd(take_fd(&received->fd), received->data, &object, &err) < 0)
		session_warn(state, 0, "%s; stacks end there", err.text);
	else
		mapping_history_add_file(&state->mappings, received->message.placement.key, object);
}

static void file_fate(struct session_state *state, const struct received *received)
{
	pid_t pid = received->message.fate.pid;
	enum fate fate = received->message.fate.fate;

	if (fate == FATE_TAKEN)
		session_set_target(state, pid, SDTRACE_BACKEND_JUMP, NULL);
	else if (fate == FATE_BREAKPOINTS && roster_find(&state->roster, pid))
		session_set_target(state, pid, SDTRACE_BACKEND_PTRACE, received->data);
	else
		session_add_handover(state, pid, fate, received->message.fate.descendants,
				     received->data);
}

static void file_message(struct client *client, struct received *received)
{
	const struct message *m = &received->message;
	struct session_state *state = client->state;

	if (client->is_assistant && m->type == MESSAGE_SIDEBAND &&
	    m->sideband.type == SDTRACE_EVENT_WARNING)
		session_add_notice(state,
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
	case MESSAGE_SITE:
		file_site(client, received);
		break;
	case MESSAGE_SITE_STATE:
		file_site_state(client, received);
		break;
	case MESSAGE_REGION:
		feed_add(state, &m->region, received->fd);
		break;
	case MESSAGE_REGION_END:
		feed_end(state, m->region.id);
		break;
	case MESSAGE_SIDEBAND:
		state->incomplete |= m->sideband.is_gap;
		session_add_notice(state,
				   (struct sideband_event){m->sideband.type, m->sideband.pid,
							   m->sideband.tid, m->sideband.value,
							   m->sideband.ticks, NULL},
				   received->data);
		break;
	case MESSAGE_FILE:
		file_object(state, received);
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
	case MESSAGE_FATE:
		file_fate(state, received);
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

/* Whether it has had no chance to restore the targets. If we hang up, it takes that for its cue. */
static bool monitor_has_died(const struct client *client)
{
	int failure = client->channel.failure;

	return !client->farewell.code && (failure == -EPIPE || failure == -ECONNRESET);
}

static int fail_lost(const struct client *client, struct error *err)
{
	if (client->farewell.code)
		return fail(err, client->farewell.code, "%s", client->farewell.text);
	if (monitor_has_died(client))
		return fail(err, EPIPE, "the monitor has died");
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
			monitor_has_died(client)
				? "the semaphores that it raised stay so, and a process that "
				  "loads a "
				  "library will be killed by its breakpoint"
				: "the semaphores that it raised are down again");
	}
	if (!client->is_assistant && client->has_targets && state->has_targets) {
		error_set(&state->failure, why.code, "%s; %s", why.text,
			  monitor_has_died(client) ? "jumps are now inert, but a breakpoint will "
						     "kill the process that "
						     "meets it, and semaphores stay raised"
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
			file_message(client, &received);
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

	client->replied = false;
	client->sender = request.sender = gettid();
	channel_send_text(channel, request, text, fd);
	for (channel_flush(channel); !client->replied && !channel->failure;
	     channel_flush(channel)) {
		struct pollfd socket = {channel->fd,
					POLLIN | (channel_has_output(channel) ? POLLOUT : 0), 0};

		/* A host that was itself suspended meanwhile finds the reply waiting. */
		if (poll(&socket, 1, 1000) == 0 && monotonic_ns() > deadline)
			channel->failure = -ETIMEDOUT;
		/* How much has come behind the reply is chance, which must not show after a start.
		 */
		receive(client, request.type == REQUEST_START);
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
	/* It is only our child if the host collects orphans. */
	if (pidfd_wait(client->monitor_fd, EXIT_TIMEOUT_MS))
		pidfd_reap(client->monitor_fd);
}

void client_free(struct client *client)
{
	channel_close(&client->channel);
	close_fd(&client->monitor_fd);
}
