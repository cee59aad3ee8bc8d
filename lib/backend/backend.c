#include "backend/backend.h"

#include <sys/epoll.h>

#include "backend/monitored.h"

int backend_choose(enum sdtrace_backend choice, const struct backend **out, struct error *err)
{
	if (choice == SDTRACE_BACKEND_TRACEFS || choice == SDTRACE_BACKEND_PERF)
		return fail(err, ENOTSUP,
			    "this version has no kernel backends; use jump or ptrace");
	*out = choice == SDTRACE_BACKEND_PTRACE ? &ptrace_backend : &jump_backend;
	return 0;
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
	return result;
}
