#include "backend/uprobe/backends.h"

#include <stdio.h>
#include <sys/epoll.h>

#include "backend/name_check.h"
#include "backend/uprobe/arming.h"
#include "backend/uprobe/assist.h"
#include "backend/uprobe/catalog.h"
#include "backend/uprobe/deliver.h"
#include "backend/uprobe/perf_fds.h"
#include "backend/uprobe/placements.h"
#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/rewrites.h"
#include "proc/program.h"

/* ---- Making and freeing ---- */

static void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	taps_free(kernel);
	family_free(kernel);
	placements_free(kernel);
	catalog_forget_files(kernel);
	decoder_free(kernel->decoder);
	known_names_free(&kernel->names);
	vec_each(event, &kernel->events)
		event_release(*event);
	vec_each(probe, &kernel->probes) {
		probe_free(probe->parsed);
		vec_free(&probe->fresh);
		vec_free(&probe->events);
	}
	vec_each(uprobe, &kernel->uprobes) {
		free((*uprobe)->args);
		free(*uprobe);
	}
	vec_free(&kernel->events);
	vec_free(&kernel->probes);
	vec_free(&kernel->uprobes);
	vec_free(&kernel->record);
	perf_rings_close(&kernel->rings);
	close_fd(&kernel->definitions.fd);
	close_fd(&kernel->tracefs_fd);
	close_fd(&kernel->epoll_fd);
	free(kernel);
}

static void release(struct session *session)
{
	kernel_free(take_pointer(session->kernel));
}

static int kernel_new(struct session *session, const struct interface *interface,
		      struct kernel **out, struct error *err)
{
	struct kernel *kernel = *out = malloc(sizeof(*kernel));

	if (!kernel)
		return fail_memory(err);
	*kernel = (struct kernel){.session = session,
				  .interface = interface,
				  .epoll_fd = -1,
				  .tracefs_fd = -1,
				  .definitions.fd = -1};
	return interface->open(kernel, err);
}

static int open_rings(struct kernel *kernel, struct error *err)
{
	struct session *session = kernel->session;
	uint64_t size = session->settings.ring_size;

	kernel->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (kernel->epoll_fd < 0 || epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, kernel->epoll_fd,
					      &(struct epoll_event){.events = EPOLLIN}) < 0)
		return perf_explain(errno, "an epoll descriptor", err);

	int result = perf_rings_open(&kernel->rings, size, size == SDTRACE_BUFFER_DEFAULT,
				     kernel->epoll_fd, err);

	return result < 0 ? result : taps_init(kernel, err);
}

static int check(struct session *session, const struct interface *interface, struct error *err)
{
	struct kernel *kernel;
	int result = kernel_new(session, interface, &kernel, err);

	if (result == 0)
		result = open_rings(kernel, err);
	if (result == 0)
		result = arming_try(kernel, false, err);
	kernel_free(kernel);
	return result;
}

/* ---- Targets ---- */

static int add_process(struct kernel *kernel, pid_t pid, struct pids *left_out, struct error *err)
{
	pid_t tid = process_live_thread(pid);
	struct maps maps = {0};
	int result = maps_read(&maps, tid, NULL);
	char name[32];

	if (result == 0 && maps.mappings.count == 0)
		result = -ESRCH;
	maps_free(&maps);
	if (result < 0)
		return process_explain_refusal(pid, -result, err);
	snprintf(name, sizeof(name), "process %d", pid);
	result = program_check(tid, name, err);
	return result < 0 ? result : family_add(kernel, pid, left_out, err);
}

static int add_target(struct kernel *kernel, const struct target *target, struct error *err)
{
	AUTO_VEC struct pids left_out = {0};

	return add_process(kernel, target->pid, target->descendants ? NULL : &left_out, err);
}

static int add_commands(struct kernel *kernel, struct error *err)
{
	int result = 0;

	vec_each(command, &kernel->session->commands)
		if (result == 0)
			result = family_add(kernel, *command, NULL, err);
	return result;
}

/* Arms all that is wanted now. Semaphores that the monitor raises go up last, and so lose no hit.
 */
static int update(struct kernel *kernel, struct error *err)
{
	int result = arming_update(kernel, err);

	rewrites_allow(kernel);
	if (result < 0) {
		taps_undo(kernel);
		return result;
	}
	taps_begin(kernel);
	vec_each(probe, &kernel->probes)
		probe->is_armed = probe_is_wanted(kernel, probe);
	return assist_update(kernel, err);
}

/* The news comes first, so that no file is mapped unseen between the scan and it. */
static int take_in(struct kernel *kernel, const struct pids *roots, struct error *err)
{
	int result = taps_open(kernel, &kernel->news, roots, err);

	if (result == 0)
		result = catalog_scan(kernel, err);
	/* Only now, or the scan would take our own uprobes for a debugger's breakpoints. */
	if (result == 0)
		result = arming_extend(kernel, roots, err);
	placements_scan(kernel, false);
	if (result < 0)
		taps_undo(kernel);
	return result < 0 ? result : update(kernel, err);
}

/* `result` is that of adding the target to the family. */
static int finish_attach(struct kernel *kernel, const struct target *target, int result,
			 struct error *err)
{
	pid_t pid = target->pid;

	if (result == 0)
		result = take_in(kernel, &(struct pids){&pid, 1, 1}, err);
	if (result == 0)
		result = assist_attach(kernel, target, err);
	if (result < 0)
		family_undo(kernel);
	family_begin(kernel);
	kernel->session->state.has_targets |= result == 0;
	return result;
}

static int attach(struct session *session, const struct target *target, struct error *err)
{
	struct kernel *kernel = session->kernel;

	if (map_get(&kernel->processes, (uint64_t)target->pid))
		return 0;
	return finish_attach(kernel, target, add_target(kernel, target, err), err);
}

static int load_commands(struct kernel *kernel, struct error *err)
{
	int result = assist_load_commands(kernel, err);

	return result < 0 || !kernel->session->commands.count ? result : catalog_scan(kernel, err);
}

static int release_commands(struct session *session, struct error *err)
{
	struct kernel *kernel = session->kernel;
	int result = kernel->monitor_knows ? 0 : assist_begin(kernel, err);

	if (result == 0)
		result = add_commands(kernel, err);
	if (result == 0)
		result = take_in(kernel, &session->commands, err);
	if (result == 0)
		result = load_commands(kernel, err);
	if (result == 0)
		result = update(kernel, err);
	family_begin(kernel);
	session->state.has_targets = true;

	/* Whatever went wrong, the command must not be left held. */
	int released = assist_release_commands(kernel, result < 0 ? NULL : err);

	return result < 0 ? result : released;
}

/* ---- Starting ---- */

/* Finds the sites in all that can be known before a command runs at all. */
static int survey(struct session *session, const struct interface *interface, struct error *err)
{
	AUTO_VEC struct pids tids = {0};
	int result = kernel_new(session, interface, &session->kernel, err);
	struct kernel *kernel = session->kernel;

	if (result == 0)
		result = open_rings(kernel, err);
	/* Only to tidy up after a dead host, so tracing can do without it, unless one was named. */
	if (result == 0 && kernel->definitions.fd >= 0) {
		int started = session_need_monitor(session, session->monitor_path ? err : NULL);

		result = session->monitor_path ? started : 0;
	}
	vec_each(target, &session->targets)
		if (result == 0)
			result = add_target(kernel, target, err);
	if (result == 0)
		result = add_commands(kernel, err);
	if (result == 0)
		result = taps_open(kernel, &kernel->news, NULL, err);
	if (result == 0)
		result = catalog_add_probes(kernel, err);
	return result < 0 ? result : catalog_scan(kernel, err);
}

/* A command's loader runs before its libraries are known, so a site there is armed first. */
static bool kernel_probes_a_loader(const struct kernel *kernel)
{
	vec_each(file, &kernel->files) {
		const struct object_facts *facts = object_facts((*file)->object);

		if (kernel->session->commands.count && (*file)->is_mapped &&
		    facts->position_independent && !facts->interpreter)
			return true;
	}
	return false;
}

static int commit(struct kernel *kernel, struct error *err)
{
	struct session_state *state = &kernel->session->state;
	int result = assist_begin(kernel, err);

	session_drop_monitors_notices(state);
	kernel->session->settings.use_counter = false;
	placements_begin(kernel);
	state->has_targets = true;
	if (result == 0 && kernel_probes_a_loader(kernel))
		result = update(kernel, err);
	if (result == 0)
		result = load_commands(kernel, err);
	if (result == 0)
		result = name_check_finish(kernel->session, err);
	if (result == 0)
		result = update(kernel, err);
	family_begin(kernel);
	return result < 0 ? result : assist_release_commands(kernel, err);
}

static int start(struct session *session, const struct interface *interface, struct error *err)
{
	if (session->settings.lossless &&
	    (session->choice == interface->kind || session->all_processes))
		return fail(err, ENOTSUP,
			    "the %s backend cannot make a target wait for the reader; for lossless "
			    "tracing use jump or ptrace",
			    interface == &pmu_interface ? "perf" : "tracefs");

	if (session->settings.lossless)
		session_warn(
			&session->state, 0,
			"ptrace is not possible, and a kernel backend cannot make a target wait "
			"for the reader");

	int result = survey(session, interface, err);

	return result < 0 ? result : commit(session->kernel, err);
}

/* ---- Beside the monitor ---- */

int tracefs_start_beside_monitor(struct session *session, struct error *err)
{
	int result = kernel_new(session, &tracefs_interface, &session->kernel, err);
	struct kernel *kernel = session->kernel;

	if (result == 0)
		result = open_rings(kernel, err);
	if (result == 0)
		result = assist_tidy(kernel, err);
	if (result < 0) {
		release(session);
		return result;
	}
	kernel->is_beside_monitor = true;
	kernel->keeps_history = session->settings.stacks;
	return 0;
}

/* It takes ptrace to read the choice from the process, which `jump` would have done. */
static void warn_of_ifuncs(struct kernel *kernel, pid_t pid)
{
	vec_each(probe, &kernel->probes) {
		bool names_ifunc = false;

		vec_each(known, &probe->public->sites)
			names_ifunc |= (*known)->site.flow.resolver != 0;
		if (!names_ifunc || probe->public->state == PROBE_REMOVED)
			continue;
		kernel->session->state.incomplete = true;
		session_warn(
			&kernel->session->state, pid,
			"%s names an IFUNC, and without ptrace its choice in process %d is not "
			"known, so the hits of every implementation count",
			probe->public->text, pid);
	}
}

int kernel_attach_alone(struct session *session, pid_t pid, const char *reason,
			struct pids *children, struct error *err)
{
	struct kernel *kernel = session->kernel;
	int result = catalog_add_probes(kernel, err);

	if (result == 0)
		result = add_process(kernel, pid, children, err);
	result = finish_attach(kernel, &(struct target){pid, false}, result, err);
	if (result < 0)
		return result;
	session_set_target(&session->state, pid, SDTRACE_BACKEND_TRACEFS, reason);
	warn_of_ifuncs(kernel, pid);
	return assist_update(kernel, err);
}

bool kernel_follows(const struct session *session, pid_t pid)
{
	return session->kernel && family_has(session->kernel, pid);
}

bool kernel_has_targets(const struct session *session)
{
	return session->kernel && session->kernel->has_targets;
}

/* ---- While it runs ---- */

static int add_probe(struct session *session, struct sdtrace_probe *probe, struct error *err)
{
	int result = catalog_add_probes(session->kernel, err);

	if (result == 0)
		result = catalog_scan(session->kernel, err);
	if (result == 0)
		result = update(session->kernel, err);
	/* The host gets no handle for it, and so could never take it out. */
	if (result < 0 && result != -ETIMEDOUT) {
		probe->state = PROBE_REMOVED;
		update(session->kernel, NULL);
	}
	return result;
}

/* The news of a file may not have been read yet, and the change has to hold there too. */
static int refresh(struct kernel *kernel, struct error *err)
{
	struct error why;

	if (catalog_scan(kernel, &why) < 0)
		session_warn(&kernel->session->state, 0, "%s; new files are not traced", why.text);
	return update(kernel, err);
}

static int update_mode(struct session *session, struct error *err)
{
	return refresh(session->kernel, err);
}

static int update_probe(struct session *session, const struct sdtrace_probe *probe,
			struct error *err)
{
	int result = refresh(session->kernel, err);

	if (result < 0 && probe->state == PROBE_ENABLED)
		session->state.probes.items[probe->id]->state = PROBE_DISABLED;
	return result;
}

static int check_probe(struct session *session, const struct sdtrace_probe *probe,
		       struct error *err)
{
	if (!session->kernel)
		return fail(err, EINVAL, "the tracer has failed to start");
	return catalog_explain(session->kernel, probe, err);
}

static int stop(struct session *session, struct error *err)
{
	struct kernel *kernel = session->kernel;

	if (!kernel)
		return 0;
	kernel->is_stopped = true;
	arming_stop(kernel);
	vec_each(file, &kernel->files)
		rewrites_unguard(*file);
	catalog_forget_files(kernel);
	return assist_stop(kernel, err);
}

static void arm_late_files(struct kernel *kernel)
{
	struct error err;

	if (update(kernel, &err) == 0)
		return;
	kernel->session->state.incomplete = true;
	session_warn(&kernel->session->state, 0, "a new file is not traced: %s", err.text);
}

static void poll_kernel(struct session *session, bool thoroughly)
{
	struct kernel *kernel = session->kernel;

	/* Sites are filed before they are armed, so there is never one to wait for. */
	if (thoroughly || !kernel || !kernel->rings.is_open)
		return;
	assist_poll(kernel);

	size_t uprobes = kernel->uprobes.count;
	bool drained = deliver(kernel);
	struct error err;

	if (rewrites_poll(kernel) && catalog_renew(kernel, &err) < 0)
		session_warn(&session->state, 0, "a rewritten file is not traced: %s", err.text);
	if (kernel->uprobes.count > uprobes || kernel->has_stale_uprobes)
		arm_late_files(kernel);
	session->state.has_targets = kernel->has_targets =
		!session->state.failure.code &&
		(!drained ||
		 (!kernel->is_stopped && (session->all_processes || kernel->processes.count)));
}

static int start_tracefs(struct session *session, struct error *err)
{
	return start(session, &tracefs_interface, err);
}

static int start_perf(struct session *session, struct error *err)
{
	return start(session, &pmu_interface, err);
}

static int check_tracefs(struct session *session, struct error *err)
{
	return check(session, &tracefs_interface, err);
}

static int check_perf(struct session *session, struct error *err)
{
	return check(session, &pmu_interface, err);
}

#define KERNEL_OPERATIONS                                                                     \
	.attach = attach, .release_commands = release_commands, .add_probe = add_probe,       \
	.update_probe = update_probe, .check_probe = check_probe, .update_mode = update_mode, \
	.stop = stop, .poll = poll_kernel, .release = release

const struct backend tracefs_backend = {.kind = SDTRACE_BACKEND_TRACEFS,
					.check = check_tracefs,
					.start = start_tracefs,
					KERNEL_OPERATIONS};
const struct backend perf_backend = {
	.kind = SDTRACE_BACKEND_PERF, .check = check_perf, .start = start_perf, KERNEL_OPERATIONS};
