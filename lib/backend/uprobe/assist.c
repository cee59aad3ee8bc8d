#include "backend/uprobe/assist.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include "backend/monitor_client/monitored.h"
#include "backend/uprobe/arming.h"
#include "backend/uprobe/process_tracker.h"

static int ask(struct kernel *kernel, struct message request, struct error *err)
{
	return client_request(&kernel->session->client, request, NULL, -1, err);
}

int assist_load_commands(struct kernel *kernel, struct error *err)
{
	return kernel->session->commands.count
		       ? ask(kernel, (struct message){.type = REQUEST_ESCORT}, err)
		       : 0;
}

static int copy_of(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int assist_begin(struct kernel *kernel, struct error *err)
{
	struct session *session = kernel->session;
	struct message request = {.type = REQUEST_ASSIST, .assist = {kernel->definitions.group}};

	session->client.is_assistant = true;
	if (!session->client.monitor_pid)
		return 0;
	kernel->monitor_knows = true;
	return client_request(&session->client, request, NULL, copy_of(kernel->definitions.fd),
			      err);
}

int assist_tidy(struct kernel *kernel, struct error *err)
{
	struct message request = {.type = REQUEST_TIDY, .assist = {kernel->definitions.group}};

	return client_request(&kernel->session->client, request, NULL,
			      copy_of(kernel->definitions.fd), err);
}

static int need_monitor(struct kernel *kernel, struct error *err)
{
	int result = kernel->monitor_knows ? 0 : session_need_monitor(kernel->session, err);

	return result < 0 || kernel->monitor_knows ? result : assist_begin(kernel, err);
}

static int tell_probe(struct kernel *kernel, struct kernel_probe *probe, struct error *err)
{
	const struct sdtrace_probe *public = probe->public;
	enum probe_state state = public->state == PROBE_ENABLED && kernel->session->paused
					 ? PROBE_DISABLED
					 : public->state;
	struct message request = {
		.type = probe->monitor_has_it ? REQUEST_SET_PROBE : REQUEST_ADD_PROBE,
		.probe = {probe->monitor_has_it ? probe->monitor_id : kernel->monitor_probes, state,
			  .raise_only = true, .only_awkward = !public->raise_only},
	};

	if (probe->monitor_has_it ? state == probe->monitor_state : state == PROBE_REMOVED)
		return 0;
	kernel->monitor_probes += !probe->monitor_has_it;
	probe->monitor_has_it = true;
	probe->monitor_id = request.probe.id;
	probe->monitor_state = state;
	return client_request(&kernel->session->client, request, public->text,
			      copy_of(public->directory_fd), err);
}

static void warn_of_semaphores(struct kernel *kernel, pid_t pid, const char *obstacle)
{
	kernel->session->state.incomplete = true;
	session_warn(
		&kernel->session->state, pid,
		"guarded hits may be missing: it takes ptrace to raise a semaphore alone, one in "
		".bss, or one in a file linked by lld or mold, and %s",
		obstacle);
}

int assist_attach(struct kernel *kernel, const struct target *target, struct error *err)
{
	struct error why;

	if (!kernel->monitor_assists)
		return 0;

	int result = monitored_attach(kernel->session, target, &why);

	if (result == -ENOMEM || result == -EPIPE)
		return fail(err, -result, "%s", why.text);
	if (result < 0 && result != -ESRCH)
		warn_of_semaphores(kernel, target->pid, why.text);
	return 0;
}

static int attach_all(struct kernel *kernel, struct error *err)
{
	struct followed *process;
	int result = 0;

	kernel->monitor_assists = true;
	map_each(process, &kernel->processes) {
		struct target target = {process->pid, kernel->session->settings.follow &&
							      !process->has_bystanders};

		if (result == 0 && !process->ended_by)
			result = assist_attach(kernel, &target, err);
	}
	return result;
}

static void report_raised(struct kernel *kernel, const struct kernel_probe *probe)
{
	vec_each(site, &probe->public->sites)
		if ((*site)->public.mechanism == SDTRACE_SITE_PENDING &&
		    probe->public->raise_only && probe_is_wanted(kernel, probe))
			(*site)->public.mechanism = SDTRACE_SITE_RAISED;
}

/* Beside the monitor, the kernel has only the processes that the monitor could not keep. */
static void do_without(struct kernel *kernel)
{
	struct followed *process;
	bool is_needed = false;

	vec_each(probe, &kernel->probes)
		is_needed |= probe->needs_monitor && probe_is_wanted(kernel, probe);
	map_each(process, &kernel->processes) {
		const struct sdtrace_target *target =
			roster_find(&kernel->session->state.roster, process->pid);

		if (!is_needed || process->was_warned_of || !target || !target->reason)
			continue;
		process->was_warned_of = true;
		warn_of_semaphores(kernel, process->pid, target->reason);
	}
}

int assist_update(struct kernel *kernel, struct error *err)
{
	int result = 0;

	if (kernel->is_beside_monitor) {
		do_without(kernel);
		return 0;
	}
	vec_each(probe, &kernel->probes) {
		if (result < 0 || !probe->needs_monitor)
			continue;
		result = need_monitor(kernel, err);
		if (result == 0)
			result = tell_probe(kernel, probe, err);
		if (result == 0)
			report_raised(kernel, probe);
	}
	if (result < 0 || kernel->monitor_assists || !kernel->monitor_probes)
		return result;
	return attach_all(kernel, err);
}

int assist_release_commands(struct kernel *kernel, struct error *err)
{
	struct message request = {.type = kernel->monitor_assists ? REQUEST_START : REQUEST_LEAVE};

	if (!kernel->session->commands.count)
		return 0;
	kernel->session->commands.count = 0;
	return ask(kernel, request, err);
}

void assist_poll(struct kernel *kernel)
{
	struct client *client = &kernel->session->client;

	client_receive(client);
	if (client->channel.failure)
		epoll_ctl(kernel->session->epoll_fd, EPOLL_CTL_DEL, client->channel.fd, NULL);
}

int assist_stop(struct kernel *kernel, struct error *err)
{
	return kernel->session->client.has_targets && !kernel->is_beside_monitor
		       ? ask(kernel, (struct message){.type = REQUEST_STOP}, err)
		       : 0;
}
