#include "backend/backend.h"

#include <sys/epoll.h>

void session_list_commands(struct session *session)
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
	session_list_commands(session);
	vec_each(target, &session->targets)
		session_set_target(&session->state, target->pid, backend->kind, reason);
	return backend->start(session, err);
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
