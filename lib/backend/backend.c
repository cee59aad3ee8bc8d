#include "backend/backend.h"

#include <sys/epoll.h>

#include "backend/kernel/backends.h"
#include "backend/monitored.h"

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

int backend_start(struct session *session, enum sdtrace_backend choice, struct error *err)
{
	if (session->all_processes &&
	    (choice == SDTRACE_BACKEND_PTRACE || choice == SDTRACE_BACKEND_JUMP))
		return fail(err, ENOTSUP,
			    "to trace every process, use the tracefs or perf backend");
	session->backend = backend_of(choice);
	if (!session->backend && session->all_processes) {
		int result = choose_for_all(session, err);

		if (result < 0)
			return result;
	} else if (!session->backend) {
		session->backend = &tracefs_backend;

		int result = tracefs_start_if_suitable(session, err);

		if (result <= 0)
			return result;
		session->backend = &jump_backend;
	}
	return session->backend->start(session, err);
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
