#include "backend/dispatch.h"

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
	session_list_commands(session);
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
	session_list_commands(session);
	return session->backend->release_commands(session, err);
}
