#include "backend/monitored.h"

#include <sys/prctl.h>

static int ask(struct session *session, struct message request, struct error *err)
{
	return client_request(&session->client, request, NULL, -1, err);
}

static struct message about(const struct sdtrace_probe *probe, enum message_type type)
{
	return (struct message){.type = type,
				.probe = {probe->id, probe->state, probe->raise_only}};
}

int monitored_attach(struct session *session, const struct target *target, struct error *err)
{
	if (target->pid == getpid()) {
		/* The monitor is not our ancestor. This fails without Yama, which is fine. */
		prctl(PR_SET_PTRACER, (unsigned long)session->client.monitor_pid);
		session->client.host_may_wait = session->settings.lossless;
	}
	return ask(session,
		   (struct message){.type = REQUEST_ATTACH,
				    .target = {target->pid, target->descendants}},
		   err);
}

static int release_commands(struct session *session, struct error *err)
{
	session->commands.count = 0;
	return ask(session, (struct message){.type = REQUEST_START}, err);
}

static int add_probe(struct session *session, struct sdtrace_probe *probe, struct error *err)
{
	return client_request(&session->client, about(probe, REQUEST_ADD_PROBE), probe->text,
			      take_fd(&probe->directory_fd), err);
}

static int update_probe(struct session *session, const struct sdtrace_probe *probe,
			struct error *err)
{
	return ask(session, about(probe, REQUEST_SET_PROBE), err);
}

static int check_probe(struct session *session, const struct sdtrace_probe *probe,
		       struct error *err)
{
	return ask(session, about(probe, REQUEST_CHECK_PROBE), err);
}

static int update_mode(struct session *session, struct error *err)
{
	bool jump = session->backend->kind == SDTRACE_BACKEND_JUMP;

	return ask(session,
		   (struct message){.type = REQUEST_SET_MODE,
				    .mode = {jump, session->paused, session->jumps}},
		   err);
}

/* Whether it is let into a process depends on the process; a command is the easiest. */
static int check(struct session *session, struct error *err)
{
	int result = session_need_monitor(session, err);

	return result < 0 ? result
			  : ask(session, (struct message){.type = REQUEST_TRY_PTRACE}, err);
}

static int start(struct session *session, struct error *err)
{
	int result = session_need_monitor(session, err);

	if (result == 0)
		result = update_mode(session, err);
	vec_each(probe, &session->inbox.probes)
		if (result == 0 && (*probe)->state != PROBE_REMOVED)
			result = add_probe(session, *probe, err);
	vec_each(target, &session->targets)
		if (result == 0)
			result = monitored_attach(session, target, err);
	return result < 0 ? result : release_commands(session, err);
}

static int stop(struct session *session, struct error *err)
{
	return session->inbox.has_targets
		       ? ask(session, (struct message){.type = REQUEST_STOP}, err)
		       : 0;
}

static void poll_monitor(struct session *session, bool thoroughly)
{
	if (thoroughly)
		ask(session, (struct message){.type = REQUEST_SYNC}, NULL);
	else
		client_receive(&session->client);
}

#define MONITORED_OPERATIONS                                                                  \
	.check = check, .start = start, .attach = monitored_attach,                           \
	.release_commands = release_commands, .add_probe = add_probe,                         \
	.update_probe = update_probe, .check_probe = check_probe, .update_mode = update_mode, \
	.stop = stop, .poll = poll_monitor

const struct backend ptrace_backend = {.kind = SDTRACE_BACKEND_PTRACE, MONITORED_OPERATIONS};
const struct backend jump_backend = {.kind = SDTRACE_BACKEND_JUMP, MONITORED_OPERATIONS};
