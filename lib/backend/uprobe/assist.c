#include "backend/uprobe/assist.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include "backend/monitor_client/monitored.h"

static int ask(struct assist *assist, struct message request, struct error *err)
{
	return client_request(&assist->session->client, request, NULL, -1, err);
}

int assist_load_commands(struct assist *assist, struct error *err)
{
	return assist->session->commands.count
		       ? ask(assist, (struct message){.type = REQUEST_RUN_TO_LOADER_DONE}, err)
		       : 0;
}

static int copy_of(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int assist_begin(struct assist *assist, struct error *err)
{
	struct session *session = assist->session;
	struct message request = {.type = REQUEST_ASSIST, .assist = {assist->definitions->group}};

	session->client.is_assistant = true;
	if (!session->client.monitor_pid || assist->monitor_knows)
		return 0;
	assist->monitor_knows = true;
	return client_request(&session->client, request, NULL, copy_of(assist->definitions->fd),
			      err);
}

int assist_tidy(struct assist *assist, struct error *err)
{
	struct message request = {.type = REQUEST_TIDY, .assist = {assist->definitions->group}};

	return client_request(&assist->session->client, request, NULL,
			      copy_of(assist->definitions->fd), err);
}

static int need_monitor(struct assist *assist, struct error *err)
{
	int result = assist->monitor_knows ? 0 : session_need_monitor(assist->session, err);

	return result < 0 ? result : assist_begin(assist, err);
}

static int tell_probe(struct assist *assist, const struct sdtrace_probe *public, struct error *err)
{
	enum probe_state state = public->state == PROBE_ENABLED && assist->session->paused
					 ? PROBE_DISABLED
					 : public->state;
	uint32_t id = 0;

	while (id < assist->probes.count && assist->probes.items[id].public != public)
		id++;

	bool is_new = id == assist->probes.count;
	struct message request = {
		.type = is_new ? REQUEST_ADD_PROBE : REQUEST_SET_PROBE,
		.probe = {id, state, .raise_only = true, .only_awkward = !public->raise_only},
	};

	if (state == (is_new ? PROBE_REMOVED : assist->probes.items[id].state))
		return 0;
	if (is_new && !vec_push(&assist->probes, (struct assisted_probe){public, state}))
		return fail_memory(err);
	assist->probes.items[id].state = state;
	return client_request(&assist->session->client, request, public->text,
			      copy_of(public->directory_fd), err);
}

static void warn_of_semaphores(struct assist *assist, pid_t pid, const char *obstacle)
{
	assist->session->state.incomplete = true;
	session_warn(
		&assist->session->state, pid,
		"guarded hits may be missing: it takes ptrace to raise a semaphore alone, one in "
		".bss, or one in a file linked by lld or mold, and %s",
		obstacle);
}

int assist_attach(struct assist *assist, const struct target *target, struct error *err)
{
	struct error why;

	if (!assist->is_attached)
		return 0;

	int result = monitored_attach(assist->session, target, &why);

	if (result == -ENOMEM || result == -EPIPE)
		return fail(err, -result, "%s", why.text);
	if (result < 0 && result != -ESRCH)
		warn_of_semaphores(assist, target->pid, why.text);
	return 0;
}

static int attach_all(struct assist *assist, struct error *err)
{
	struct tracked_process *process;
	int result = 0;

	assist->is_attached = true;
	map_each(process, &assist->tracker->processes) {
		struct target target = {process->pid, assist->session->settings.follow &&
							      !process->has_bystanders};

		if (result == 0 && !process->ended_by)
			result = assist_attach(assist, &target, err);
	}
	return result;
}

static void report_raised(struct assist *assist, const struct uprobe_probe *probe)
{
	vec_each(site, &probe->public->sites)
		if ((*site)->public.mechanism == SDTRACE_SITE_PENDING &&
		    probe->public->raise_only && probe_is_wanted(assist->uprobes, probe))
			(*site)->public.mechanism = SDTRACE_SITE_RAISED;
}

/*
 * Warns of semaphores that nothing will raise. Beside the monitor, the kernel has only the
 * processes that the monitor could not keep, so the monitor cannot assist there.
 */
static void do_without(struct assist *assist)
{
	struct tracked_process *process;
	bool is_needed = false;

	vec_each(probe, &assist->uprobes->probes)
		is_needed |= probe->needs_monitor && probe_is_wanted(assist->uprobes, probe);
	map_each(process, &assist->tracker->processes) {
		const struct sdtrace_target *target =
			target_list_find(&assist->session->state.target_list, process->pid);

		if (!is_needed || process->was_warned_of || !target || !target->reason)
			continue;
		process->was_warned_of = true;
		warn_of_semaphores(assist, process->pid, target->reason);
	}
}

int assist_update(struct assist *assist, struct error *err)
{
	int result = 0;

	if (assist->is_beside_monitor) {
		do_without(assist);
		return 0;
	}
	vec_each(probe, &assist->uprobes->probes) {
		if (result < 0 || !probe->needs_monitor)
			continue;
		result = need_monitor(assist, err);
		if (result == 0)
			result = tell_probe(assist, probe->public, err);
		if (result == 0)
			report_raised(assist, probe);
	}
	if (result < 0 || assist->is_attached || !assist->probes.count)
		return result;
	return attach_all(assist, err);
}

int assist_release_commands(struct assist *assist, struct error *err)
{
	struct message request = {.type = assist->is_attached ? REQUEST_START : REQUEST_LEAVE};

	if (!assist->session->commands.count)
		return 0;
	assist->session->commands.count = 0;
	return ask(assist, request, err);
}

void assist_poll(struct assist *assist)
{
	struct client *client = &assist->session->client;

	client_receive(client);
	if (client->channel.failure)
		epoll_ctl(assist->session->epoll_fd, EPOLL_CTL_DEL, client->channel.fd, NULL);
}

int assist_stop(struct assist *assist, struct error *err)
{
	return assist->session->client.has_targets && !assist->is_beside_monitor
		       ? ask(assist, (struct message){.type = REQUEST_STOP}, err)
		       : 0;
}

void assist_free(struct assist *assist)
{
	vec_free(&assist->probes);
}
