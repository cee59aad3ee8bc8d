#include "backend/monitor_client/monitored.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "backend/name_check.h"

static int ask(struct session *session, struct message request, struct error *err)
{
	return client_request(&session->client, request, NULL, -1, err);
}

/* The id is the field to match, or else those that both ends list. False if they are too many. */
static bool find_ids(const struct slow_spans *slow, struct span_watch *watch)
{
	const char *name;

	if (slow->match) {
		watch->ids[watch->id_count++] = span_id_hash(slow->match);
		return true;
	}
	for (size_t i = 0; (name = probe_field_name(slow->end->parsed, i)); i++) {
		if (!probe_lists_field(slow->start->parsed, name))
			continue;
		if (watch->id_count == SPAN_MOST_IDS)
			return false;
		watch->ids[watch->id_count++] = span_id_hash(name);
	}
	return true;
}

/* The sites of a probe on returns see the entries too, so calls need only their end. */
static struct span_watch watch_for(const struct sdtrace_probe *probe)
{
	const struct slow_spans *slow = &probe->wants.slow;
	struct span_watch watch = {.least = slow->least, .is_end = slow->is_end};

	if (!slow->least || slow->are_calls)
		return slow->is_end ? watch : (struct span_watch){0};
	watch.start = slow->start->id;
	watch.pairing = slow->match ? PAIRS_IN_PROCESS : PAIRS_IN_THREAD;
	return slow->start != slow->end && find_ids(slow, &watch) ? watch : (struct span_watch){0};
}

static struct message about(const struct sdtrace_probe *probe, enum message_type type)
{
	return (struct message){.type = type,
				.probe = {.id = probe->id,
					  .state = probe->state,
					  .raise_only = probe->raise_only,
					  .names_symbols = probe_names_symbols(probe->parsed),
					  .stacks = probe->wants.stacks,
					  .nesting = probe->wants.nesting,
					  .symbols_only = probe->wants.symbols_only,
					  .spans = watch_for(probe)}};
}

int monitored_attach_by(struct session *session, const struct target *target,
			struct handover_rules rules, struct error *err)
{
	rules.descendants = target->descendants;
	if (target->pid == getpid()) {
		/* The monitor is not our ancestor. This fails without Yama, which is fine. */
		prctl(PR_SET_PTRACER, (unsigned long)session->client.monitor_pid);
		session->client.host_may_wait = session->settings.lossless;
	}
	return ask(session,
		   (struct message){.type = REQUEST_ATTACH,
				    .target = {target->pid, target->descendants, rules}},
		   err);
}

int monitored_attach(struct session *session, const struct target *target, struct error *err)
{
	return monitored_attach_by(session, target, (struct handover_rules){0}, err);
}

static bool is_auto(const struct session *session)
{
	return session->backend->kind == SDTRACE_BACKEND_AUTO;
}

static int release_commands(struct session *session, struct error *err)
{
	int result =
		session->names_await_libraries
			? ask(session, (struct message){.type = REQUEST_RUN_TO_LOADER_DONE}, err)
			: 0;

	if (result == 0)
		result = name_check_finish(session, err);
	session->commands.count = 0;
	return result < 0 ? result : ask(session, (struct message){.type = REQUEST_START}, err);
}

static int add_probe(struct session *session, struct sdtrace_probe *probe, struct error *err)
{
	int fd = probe->directory_fd < 0 ? -1 : fcntl(probe->directory_fd, F_DUPFD_CLOEXEC, 0);

	if (probe->directory_fd >= 0 && fd < 0)
		return fail_errno(err, "cannot pass on the folder where %s starts", probe->text);
	return client_request(&session->client, about(probe, REQUEST_ADD_PROBE), probe->text, fd,
			      err);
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
	bool jump = session->backend->kind != SDTRACE_BACKEND_PTRACE;

	return ask(
		session,
		(struct message){.type = REQUEST_SET_MODE,
				 .mode = {jump, session->paused, session->jumps, is_auto(session)}},
		err);
}

/* Whether ptrace is let in depends on the process, so this tries the easiest case: a command. */
static int check(struct session *session, struct error *err)
{
	int result = session_need_monitor(session, err);

	return result < 0 ? result
			  : ask(session, (struct message){.type = REQUEST_TRY_PTRACE}, err);
}

int monitored_begin(struct session *session, struct error *err)
{
	int result = update_mode(session, err);

	vec_each(probe, &session->state.probes)
		if (result == 0 && (*probe)->state != PROBE_REMOVED)
			result = add_probe(session, *probe, err);
	return result;
}

static int start(struct session *session, struct error *err)
{
	int result = session_need_monitor(session, err);

	if (result == 0)
		result = monitored_begin(session, err);
	vec_each(target, &session->targets)
		if (result == 0)
			result = monitored_attach(session, target, err);
	return result < 0 ? result : release_commands(session, err);
}

static int stop(struct session *session, struct error *err)
{
	return session->client.has_targets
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
