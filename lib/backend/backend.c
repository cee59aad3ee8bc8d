#include "backend/backend.h"

#include <sys/epoll.h>

#include "backend/auto_select.h"
#include "backend/monitor_client/monitored.h"
#include "backend/uprobe/backends.h"

const struct backend *backend_of(enum sdtrace_backend kind)
{
	static const struct backend *const all[] = {&tracefs_backend, &perf_backend,
						    &ptrace_backend, &jump_backend};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i]->kind == kind)
			return all[i];
	return NULL;
}

static int choose_for_all(struct session *session, struct error *err)
{
	struct error tracefs, perf;

	if (tracefs_backend.check(session, &tracefs) == 0)
		session->backend = &tracefs_backend;
	else if (perf_backend.check(session, &perf) == 0)
		session->backend = &perf_backend;
	else
		return fail(err, tracefs.code,
			    "only a kernel backend can trace every process. tracefs: %s. perf: %s",
			    tracefs.text, perf.text);
	return 0;
}

/* Before they run, since the monitor may then report that one cannot have jumps. */
static void list_commands(struct session *session)
{
	enum sdtrace_backend kind = session->backend->kind;

	vec_each(command, &session->commands)
		session_set_target(&session->state, *command,
				   kind == SDTRACE_BACKEND_AUTO ? SDTRACE_BACKEND_JUMP : kind,
				   NULL);
}

int backend_start_one(struct session *session, const struct backend *backend, const char *reason,
		      struct error *err)
{
	session->backend = backend;
	list_commands(session);
	vec_each(target, &session->targets)
		session_set_target(&session->state, target->pid, backend->kind, reason);
	return backend->start(session, err);
}

int backend_start(struct session *session, struct error *err)
{
	enum sdtrace_backend choice = session->choice;

	if (session->all_processes &&
	    (choice == SDTRACE_BACKEND_PTRACE || choice == SDTRACE_BACKEND_JUMP))
		return fail(err, ENOTSUP,
			    "to trace every process, use the tracefs or perf backend");
	if (choice != SDTRACE_BACKEND_AUTO)
		return backend_start_one(session, backend_of(choice), NULL, err);
	if (session->all_processes) {
		int result = choose_for_all(session, err);

		return result < 0 ? result : session->backend->start(session, err);
	}
	session->backend = &auto_backend;
	list_commands(session);
	return auto_backend.start(session, err);
}

int backend_attach(struct session *session, const struct target *target, struct error *err)
{
	int result = session->backend->attach(session, target, err);

	if (result == 0 && session->backend != &auto_backend)
		session_set_target(&session->state, target->pid, session->backend->kind, NULL);
	return result;
}

int backend_release_command(struct session *session, struct error *err)
{
	list_commands(session);
	return session->backend->release_commands(session, err);
}

static int send_debug_dir(struct session *session, const char *path, struct error *err)
{
	return client_request(&session->client, (struct message){.type = REQUEST_ADD_DEBUG_DIR},
			      path, -1, err);
}

int session_add_debug_dir(struct session *session, const char *path, struct error *err)
{
	struct debug_dirs *dirs = &session->debug_dirs;
	int result = debug_dirs_add(dirs, path, err);

	if (result < 0 || !session->client.monitor_pid)
		return result;
	return send_debug_dir(session, dirs->paths.items[dirs->paths.count - 1], err);
}

int session_need_monitor(struct session *session, struct error *err)
{
	struct client *client = &session->client;

	if (client->monitor_pid)
		return 0;

	int result = client_start(client, session->monitor_path, &session->settings, err);

	if (result == 0 && epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, client->channel.fd,
				     &(struct epoll_event){.events = EPOLLIN}) < 0)
		return fail_errno(err, "cannot watch the monitor's socket");
	vec_each(path, &session->debug_dirs.paths)
		if (result == 0)
			result = send_debug_dir(session, *path, err);
	return result;
}
