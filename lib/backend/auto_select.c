#include "backend/auto_select.h"

#include "backend/monitor_client/monitored.h"
#include "backend/uprobe/backends.h"
#include "backend/uprobe/definitions.h"

/* ---- Choosing for one process ---- */

static bool is_refusal(int result)
{
	return result == -EPERM || result == -EACCES;
}

/* This cheap test saves most users from having a sandboxed process attached twice. */
static bool may_use_tracefs(const struct session *session)
{
	AUTO_CLOSE int fd = session->kernel ? -1 : tracefs_open(NULL);

	return session->kernel || fd >= 0;
}

static int ask_monitor(struct session *session, const struct target *target, bool may_decline,
		       struct error *err)
{
	const struct settings *settings = &session->settings;
	struct handover_rules rules = {
		.hands_over = true,
		/* The kernel cannot make a target wait, and cuts stacks at untouched pages. */
		.may_decline = may_decline && !settings->lossless && !settings->stacks &&
			       may_use_tracefs(session),
		.offers_children = session->kernel,
	};

	return monitored_attach_by(session, target, rules, err);
}

/* The children that the process has already are queued, so that each gets its own choice. */
static int give_to_kernel(struct session *session, const struct target *target, const char *reason,
			  struct error *err)
{
	AUTO_VEC struct pids children = {0};
	int result = session->kernel ? 0 : tracefs_start_beside_monitor(session, err);

	if (result == 0)
		result = kernel_attach_alone(session, target->pid, reason, &children, err);
	if (result < 0)
		return result;
	if (session->settings.lossless)
		session_warn(&session->state, target->pid,
			     "ptrace is not possible in process %d, so it has the tracefs backend, "
			     "which cannot make it wait for the reader",
			     target->pid);
	vec_each(child, &children)
		if (target->descendants)
			session_add_handover(&session->state, *child, ATTACH_UNTRIED, true, "");
	return 0;
}

/* If the kernel cannot take the process either, the monitor's refusal best names the way out. */
static int take_refused(struct session *session, const struct target *target,
			const struct error *refusal, struct error *err)
{
	struct error why;

	if (!may_use_tracefs(session))
		return fail(err, refusal->code, "%s", refusal->text);

	int result = give_to_kernel(session, target, refusal->text, &why);
	const struct error *cause = is_refusal(result) || !session->kernel ? refusal : &why;

	return result < 0 ? fail(err, cause->code, "%s", cause->text) : 0;
}

static int take(struct session *session, const struct target *target, struct error *err)
{
	size_t known = session->state.target_list.targets.count;
	struct error why;

	if (kernel_follows(session, target->pid))
		return 0;

	int result = ask_monitor(session, target, true, &why);

	/* If the monitor has taken the process, the refusal is about one of its descendants. */
	if (is_refusal(result) && session->state.target_list.targets.count == known)
		return take_refused(session, target, &why, err);
	return result < 0 ? fail(err, -result, "%s", why.text) : 0;
}

static int take_handover(struct session *session, const struct handover *handover,
			 struct error *err)
{
	struct target target = {handover->pid, handover->descendants};
	struct error refusal;

	if (handover->outcome != ATTACH_BREAKPOINTS && kernel_follows(session, target.pid))
		return 0;
	switch (handover->outcome) {
	case ATTACH_BREAKPOINTS:
		/* A command that is not listed yet, or a later child, has no entry to update. */
		if (target_list_find(&session->state.target_list, target.pid))
			session_set_target(&session->state, target.pid, SDTRACE_BACKEND_PTRACE,
					   handover->reason);
		return 0;
	case ATTACH_REFUSED:
		error_set(&refusal, EPERM, "%s", handover->reason);
		return take_refused(session, &target, &refusal, err);
	case ATTACH_DECLINED:
		if (give_to_kernel(session, &target, handover->reason, NULL) == 0)
			return 0;
		return ask_monitor(session, &target, false, err);
	default:
		return take(session, &target, err);
	}
}

/* The loop goes by index, since taking one handover can queue more. */
static void take_handovers(struct session *session)
{
	struct session_state *state = &session->state;

	for (size_t i = 0; i < state->handovers.count && !session->is_stopped; i++) {
		struct handover handover = state->handovers.items[i];
		struct error err;

		if (take_handover(session, &handover, &err) < 0 && err.code != ESRCH) {
			state->incomplete = true;
			session_warn_of(state, handover.pid, &err, "it is not traced");
		}
	}
	state->handovers.count = 0;
}

static int attach(struct session *session, const struct target *target, struct error *err)
{
	struct session_state *state = &session->state;
	size_t sites = state->sites.count,
	       targets = state->target_list.counts[SDTRACE_BACKEND_TRACEFS];
	int result = take(session, target, err);

	take_handovers(session);
	/* The monitor finds a process's sites before it knows whether it will keep the process. */
	if (state->target_list.counts[SDTRACE_BACKEND_TRACEFS] > targets)
		session_unlist_pending(state, sites);
	return result;
}

/* A command will map files and may move its code, so it always stays with the monitor. */
static int release_commands(struct session *session, struct error *err)
{
	return jump_backend.release_commands(session, err);
}

/* ---- Starting ---- */

/* Gives the whole session to a kernel backend, if it works. If not, `err` stands. */
static int start_without_monitor(struct session *session, const struct backend *backend,
				 struct error *err)
{
	if (session->commands.count || session->kernel || backend->check(session, NULL) < 0)
		return negative_errno(err->code);
	client_dismiss(&session->client);
	client_free(&session->client);
	client_init(&session->client, &session->state, &session->cancel);
	session_unlist_pending(&session->state, 0);
	return backend_start_one(session, backend, err->text, err);
}

static int start(struct session *session, struct error *err)
{
	int result = session_need_monitor(session, err);
	size_t refused = 0;

	if (result == -ENOPKG && !session->monitor_path)
		return start_without_monitor(session, &tracefs_backend, err);
	if (result == 0)
		result = monitored_begin(session, err);
	if (result < 0)
		return result;
	vec_each(target, &session->targets) {
		result = attach(session, target, err);
		if (result < 0 && !is_refusal(result))
			return result;
		refused += result < 0;
	}
	/* `perf` probes a file in every process, and would overwrite the jumps of other targets. */
	if (refused && refused == session->targets.count)
		return start_without_monitor(session, &perf_backend, err);
	return refused ? negative_errno(err->code) : release_commands(session, err);
}

/* ---- While it runs ---- */

static int add_probe(struct session *session, struct sdtrace_probe *probe, struct error *err)
{
	int result = jump_backend.add_probe(session, probe, err);

	/* After a timeout the probe stands. After any other failure the host gets no handle. */
	if (result < 0 && result != -ETIMEDOUT) {
		probe->state = PROBE_REMOVED;
		return result;
	}

	int in_kernel = session->kernel ? tracefs_backend.add_probe(session, probe, err) : 0;

	if (probe->state == PROBE_REMOVED)
		jump_backend.update_probe(session, probe, NULL);
	return in_kernel < 0 ? in_kernel : result;
}

/* The kernel goes first, since it disables a probe that it fails to enable. */
static int update_probe(struct session *session, const struct sdtrace_probe *probe,
			struct error *err)
{
	int in_kernel = session->kernel ? tracefs_backend.update_probe(session, probe, err) : 0;
	int result = jump_backend.update_probe(session, probe, in_kernel < 0 ? NULL : err);

	return in_kernel < 0 ? in_kernel : result;
}

static int update_mode(struct session *session, struct error *err)
{
	int in_kernel = session->kernel ? tracefs_backend.update_mode(session, err) : 0;
	int result = jump_backend.update_mode(session, in_kernel < 0 ? NULL : err);

	return in_kernel < 0 ? in_kernel : result;
}

/* Only a backend that has had targets knows the names to offer. */
static int check_probe(struct session *session, const struct sdtrace_probe *probe,
		       struct error *err)
{
	const struct target_list *list = &session->state.target_list;
	bool kernel_has_all = list->counts[SDTRACE_BACKEND_TRACEFS] == list->targets.count;

	if (session->kernel && (kernel_has_all || probe->sites.count))
		return tracefs_backend.check_probe(session, probe, err);
	return jump_backend.check_probe(session, probe, err);
}

static int stop(struct session *session, struct error *err)
{
	int result = jump_backend.stop(session, err);

	session->is_stopped = true;
	tracefs_backend.stop(session, NULL);
	return result;
}

static void poll_both(struct session *session, bool thoroughly)
{
	struct session_state *state = &session->state;

	jump_backend.poll(session, thoroughly);
	if (thoroughly)
		return;
	take_handovers(session);
	if (!session->kernel)
		return;

	uint64_t latest = state->mappings.latest;

	tracefs_backend.poll(session, false);
	/*
	 * The reader takes `mappings.latest` to mean that the monitor has sent all its mappings up
	 * to that time. The kernel backend has moved it on, so the monitor must catch up.
	 */
	if (session->settings.mappings && state->mappings.latest != latest &&
	    session->client.has_targets)
		jump_backend.poll(session, true);
	session_sort_sideband(state);
	state->has_targets =
		kernel_has_targets(session) ||
		((session->client.has_targets || state->handovers.count) && !session->is_stopped);
}

static void release(struct session *session)
{
	tracefs_backend.release(session);
}

const struct backend auto_backend = {.kind = SDTRACE_BACKEND_AUTO,
				     .start = start,
				     .attach = attach,
				     .release_commands = release_commands,
				     .add_probe = add_probe,
				     .update_probe = update_probe,
				     .check_probe = check_probe,
				     .update_mode = update_mode,
				     .stop = stop,
				     .poll = poll_both,
				     .release = release};
