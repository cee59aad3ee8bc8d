/*
 * The two backends whose work the kernel does. They differ only in their source of events. All the
 * rest is shared, and is cut into parts that each own their state and use only those above them:
 *
 *	rings             the kernel's buffers, read as one stream in order of time
 *	uprobe_set        the registry, and a uprobe for each of its sites
 *	tracefs, pmu      the sources, which make events of uprobes; see event.h
 *	placer            the offset and the semaphore that the kernel is given for a site
 *	process_tracker   the processes that are followed
 *	perf_fds          a descriptor for each event, thread and CPU
 *	arming            the events, which are open while their probe is wanted
 *	rewrites          probed files that are overwritten in place
 *	moved_sites       sites that a process has moved to anonymous memory
 *	late_files        files that were found late, and are released when nothing maps them
 *	discovery         the files to search, from paths and mappings
 *	mapping_recorder  what each process has mapped, for stacks
 *	sideband          the kernel's records of forks, execs, mappings and exits
 *	delivery          samples, as records for the session
 *	assist            what only the monitor can do
 */
#include "backend/uprobe/backends.h"

#include <stdio.h>
#include <sys/epoll.h>

#include "backend/name_check.h"
#include "backend/uprobe/arming.h"
#include "backend/uprobe/assist.h"
#include "backend/uprobe/delivery.h"
#include "backend/uprobe/pmu.h"
#include "backend/uprobe/tracefs.h"
#include "proc/program.h"
#include "proc/refusal.h"

struct kernel {
	struct session *session;
	int epoll_fd; /* for the rings and the processes */
	bool has_targets;
	struct tick_clock clock;
	struct perf_rings rings;
	struct uprobe_set uprobes;
	struct event_source *source; /* NULL if it could not be opened */
	struct placer placer;
	struct process_tracker tracker;
	struct perf_fds fds;
	struct arming arming;
	struct rewrites rewrites;
	struct moved_sites moved_sites;
	struct late_files late_files;
	struct discovery discovery;
	struct mapping_recorder recorder;
	struct sideband sideband;
	struct delivery delivery;
	struct assist assist;
};

/* ---- Making and freeing ---- */

static void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	assist_free(&kernel->assist);
	delivery_free(&kernel->delivery);
	perf_fds_free(&kernel->fds);
	sideband_free(&kernel->sideband);
	mapping_recorder_free(&kernel->recorder);
	discovery_free(&kernel->discovery);
	late_files_free(&kernel->late_files);
	moved_sites_free(&kernel->moved_sites);
	rewrites_free(&kernel->rewrites);
	arming_free(&kernel->arming);
	process_tracker_free(&kernel->tracker);
	uprobe_set_free(&kernel->uprobes);
	perf_rings_close(&kernel->rings);
	if (kernel->source)
		kernel->source->ops->close(kernel->source);
	close_fd(&kernel->epoll_fd);
	free(kernel);
}

static void release(struct session *session)
{
	kernel_free(take_pointer(session->kernel));
}

/* Gives each part pointers to the parts that it uses. */
static void connect_parts(struct kernel *kernel, const struct event_source_ops *ops)
{
	struct session *session = kernel->session;
	struct event_source *source = kernel->source;
	struct uprobe_set *uprobes = &kernel->uprobes;
	struct process_tracker *tracker = &kernel->tracker;
	struct perf_fds *fds = &kernel->fds;
	struct tick_clock *clock = &kernel->clock;

	*clock = (struct tick_clock){.session = session};
	kernel->placer = (struct placer){.source = source};
	*tracker = (struct process_tracker){.session = session, .clock = clock, .epoll_fd = -1};
	*fds = (struct perf_fds){
		.session = session, .source = ops, .rings = &kernel->rings, .tracker = tracker};
	kernel->arming = (struct arming){.uprobes = uprobes, .source = source, .fds = fds};
	kernel->rewrites = (struct rewrites){.uprobes = uprobes};
	kernel->moved_sites = (struct moved_sites){.uprobes = uprobes};
	kernel->late_files = (struct late_files){
		.uprobes = uprobes, .tracker = tracker, .fds = fds, .rewrites = &kernel->rewrites};
	kernel->discovery = (struct discovery){.session = session,
					       .uprobes = uprobes,
					       .placer = &kernel->placer,
					       .rewrites = &kernel->rewrites,
					       .moved_sites = &kernel->moved_sites,
					       .late_files = &kernel->late_files,
					       .tracker = tracker};
	kernel->recorder =
		(struct mapping_recorder){.session = session, .tracker = tracker, .clock = clock};
	kernel->sideband = (struct sideband){.session = session,
					     .uprobes = uprobes,
					     .fds = fds,
					     .tracker = tracker,
					     .discovery = &kernel->discovery,
					     .recorder = &kernel->recorder};
	kernel->delivery = (struct delivery){.session = session,
					     .source = source,
					     .rings = &kernel->rings,
					     .fds = fds,
					     .tracker = tracker,
					     .recorder = &kernel->recorder,
					     .sideband = &kernel->sideband,
					     .clock = clock};
	kernel->assist = (struct assist){.session = session,
					 .uprobes = uprobes,
					 .tracker = tracker,
					 .definitions = source ? &source->definitions : NULL};
}

/* After a failure too, what is in `*out` can be stopped, and has to be freed. */
static int kernel_new(struct session *session, const struct event_source_ops *ops,
		      struct kernel **out, struct error *err)
{
	struct kernel *kernel = *out = malloc(sizeof(*kernel));

	if (!kernel)
		return fail_memory(err);
	*kernel = (struct kernel){.session = session, .epoll_fd = -1};
	uprobe_set_init(&kernel->uprobes, session);

	int result = ops->open(&kernel->uprobes, &kernel->source, err);

	connect_parts(kernel, ops);
	return result;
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

	kernel->tracker.epoll_fd = kernel->epoll_fd;
	if (result == 0)
		result = perf_fds_init(&kernel->fds, err);
	sideband_init(&kernel->sideband);
	return result;
}

static int check(struct session *session, const struct event_source_ops *ops, struct error *err)
{
	struct kernel *kernel;
	int result = kernel_new(session, ops, &kernel, err);

	if (result == 0)
		result = open_rings(kernel, err);
	if (result == 0)
		result = placer_try(kernel->source, false, err);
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
	return result < 0 ? result : process_tracker_add(&kernel->tracker, pid, left_out, err);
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
			result = process_tracker_add(&kernel->tracker, *command, NULL, err);
	return result;
}

/* Arms all that is wanted now. The monitor's semaphores go up last, and so lose no hit. */
static int update(struct kernel *kernel, struct error *err)
{
	int result = arming_update(&kernel->arming, err);

	rewrites_allow(&kernel->rewrites);
	late_files_close(&kernel->late_files);
	if (result < 0) {
		perf_fds_undo(&kernel->fds);
		return result;
	}
	perf_fds_begin(&kernel->fds);
	uprobe_set_note_armed(&kernel->uprobes);
	return assist_update(&kernel->assist, err);
}

/* The sideband event comes before the scan, so that no file is mapped unseen between the two. */
static int take_in(struct kernel *kernel, const struct pids *roots, struct error *err)
{
	int result = sideband_open(&kernel->sideband, roots, err);

	if (result == 0)
		result = discovery_scan(&kernel->discovery, err);
	/*
	 * Arming follows the scan, which would take our own uprobes for a debugger's breakpoints.
	 */
	if (result == 0)
		result = arming_extend(&kernel->arming, roots, err);
	mapping_recorder_scan(&kernel->recorder, false);
	if (result < 0)
		perf_fds_undo(&kernel->fds);
	return result < 0 ? result : update(kernel, err);
}

/* `result` is that of adding the target to the tracker. */
static int finish_attach(struct kernel *kernel, const struct target *target, int result,
			 struct error *err)
{
	pid_t pid = target->pid;

	if (result == 0)
		result = take_in(kernel, &(struct pids){&pid, 1, 1}, err);
	if (result == 0)
		result = assist_attach(&kernel->assist, target, err);
	if (result < 0)
		process_tracker_undo(&kernel->tracker);
	process_tracker_begin(&kernel->tracker);
	kernel->session->state.has_targets |= result == 0;
	return result;
}

static int attach(struct session *session, const struct target *target, struct error *err)
{
	struct kernel *kernel = session->kernel;

	if (process_tracker_find(&kernel->tracker, target->pid))
		return 0;
	return finish_attach(kernel, target, add_target(kernel, target, err), err);
}

static int load_commands(struct kernel *kernel, struct error *err)
{
	int result = assist_load_commands(&kernel->assist, err);

	return result < 0 || !kernel->session->commands.count
		       ? result
		       : discovery_scan(&kernel->discovery, err);
}

static int release_commands(struct session *session, struct error *err)
{
	struct kernel *kernel = session->kernel;
	int result = assist_begin(&kernel->assist, err);

	if (result == 0)
		result = add_commands(kernel, err);
	if (result == 0)
		result = take_in(kernel, &session->commands, err);
	if (result == 0)
		result = load_commands(kernel, err);
	if (result == 0)
		result = update(kernel, err);
	process_tracker_begin(&kernel->tracker);
	session->state.has_targets = true;

	/* Whatever went wrong, the command must not be left stopped. */
	int released = assist_release_commands(&kernel->assist, result < 0 ? NULL : err);

	return result < 0 ? result : released;
}

/* ---- Starting ---- */

/* Finds the sites in all that can be known before a command runs at all. */
static int survey(struct session *session, const struct event_source_ops *ops, struct error *err)
{
	int result = kernel_new(session, ops, &session->kernel, err);
	struct kernel *kernel = session->kernel;

	if (result == 0)
		result = open_rings(kernel, err);
	/* The monitor only tidies up after a dead host, so it is optional unless one was named. */
	if (result == 0 && kernel->source->definitions.fd >= 0) {
		int started = session_need_monitor(session, session->monitor_path ? err : NULL);

		result = session->monitor_path ? started : 0;
	}
	vec_each(target, &session->targets)
		if (result == 0)
			result = add_target(kernel, target, err);
	if (result == 0)
		result = add_commands(kernel, err);
	if (result == 0)
		result = sideband_open(&kernel->sideband, NULL, err);
	if (result == 0)
		result = discovery_add_probes(&kernel->discovery, err);
	return result < 0 ? result : discovery_scan(&kernel->discovery, err);
}

/* A command's loader runs before its libraries are known, so a site there is armed first. */
static bool kernel_probes_a_loader(const struct kernel *kernel)
{
	vec_each(file, &kernel->uprobes.files) {
		const struct object_facts *facts = object_facts((*file)->file->object);

		if (kernel->session->commands.count && (*file)->is_mapped &&
		    facts->position_independent && !facts->interpreter)
			return true;
	}
	return false;
}

static int commit(struct kernel *kernel, struct error *err)
{
	struct session_state *state = &kernel->session->state;
	int result = assist_begin(&kernel->assist, err);

	session_drop_process_events(state);
	kernel->session->settings.use_counter = false;
	mapping_recorder_take_over(&kernel->recorder);
	state->has_targets = true;
	if (result == 0 && kernel_probes_a_loader(kernel))
		result = update(kernel, err);
	if (result == 0)
		result = load_commands(kernel, err);
	if (result == 0)
		result = name_check_finish(kernel->session, err);
	if (result == 0)
		result = update(kernel, err);
	process_tracker_begin(&kernel->tracker);
	return result < 0 ? result : assist_release_commands(&kernel->assist, err);
}

static int start(struct session *session, const struct event_source_ops *ops, struct error *err)
{
	if (session->settings.lossless && (session->choice == ops->kind || session->all_processes))
		return fail(err, ENOTSUP,
			    "the %s backend cannot make a target wait for the reader; for lossless "
			    "tracing use jump or ptrace",
			    ops == &pmu_source ? "perf" : "tracefs");

	if (session->settings.lossless)
		session_warn(
			&session->state, 0,
			"ptrace is not possible, and a kernel backend cannot make a target wait "
			"for the reader");

	int result = survey(session, ops, err);

	return result < 0 ? result : commit(session->kernel, err);
}

/* ---- Beside the monitor ---- */

int tracefs_start_beside_monitor(struct session *session, struct error *err)
{
	int result = kernel_new(session, &tracefs_source, &session->kernel, err);
	struct kernel *kernel = session->kernel;

	if (result == 0)
		result = open_rings(kernel, err);
	if (result == 0)
		result = assist_tidy(&kernel->assist, err);
	if (result < 0) {
		release(session);
		return result;
	}
	kernel->tracker.is_beside_monitor = kernel->assist.is_beside_monitor = true;
	mapping_recorder_join(&kernel->recorder);
	return 0;
}

/* It takes ptrace to read an IFUNC's choice from the process, as `jump` would have done. */
static void warn_of_ifuncs(struct kernel *kernel, pid_t pid)
{
	vec_each(probe, &kernel->uprobes.probes) {
		bool names_ifunc = false;

		vec_each(known, &probe->public->sites)
			names_ifunc |= (*known)->flow.resolver != 0;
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
	int result = discovery_add_probes(&kernel->discovery, err);

	if (result == 0)
		result = add_process(kernel, pid, children, err);
	result = finish_attach(kernel, &(struct target){pid, false}, result, err);
	if (result < 0)
		return result;
	session_set_target(&session->state, pid, SDTRACE_BACKEND_TRACEFS, reason);
	warn_of_ifuncs(kernel, pid);
	return assist_update(&kernel->assist, err);
}

bool kernel_follows(const struct session *session, pid_t pid)
{
	return session->kernel && process_tracker_has(&session->kernel->tracker, pid);
}

bool kernel_has_targets(const struct session *session)
{
	return session->kernel && session->kernel->has_targets;
}

/* ---- While it runs ---- */

static int add_probe(struct session *session, struct sdtrace_probe *probe, struct error *err)
{
	int result = discovery_add_probes(&session->kernel->discovery, err);

	mapping_recorder_join(&session->kernel->recorder);
	mapping_recorder_scan(&session->kernel->recorder, false);
	if (result == 0)
		result = discovery_scan(&session->kernel->discovery, err);
	if (result == 0)
		result = update(session->kernel, err);
	/* The host gets no handle for the probe, and so could never take it out. */
	if (result < 0 && result != -ETIMEDOUT) {
		probe->state = PROBE_REMOVED;
		update(session->kernel, NULL);
	}
	return result;
}

/* The record of a new mapping may not have been read yet, and the change has to hold there too. */
static int refresh(struct kernel *kernel, struct error *err)
{
	struct error why;

	if (discovery_scan(&kernel->discovery, &why) < 0)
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
	/* Beside the monitor, the refused sites may be its own, which this registry lacks. */
	if (probe->sites.count)
		return fail(err, ENOTSUP, "no site of %s can be armed: %s",
			    probe->sites.items[0]->public.name,
			    probe->sites.items[0]->public.reason);

	const struct registry *registry = &session->kernel->uprobes.registry;
	const struct probe *known = registry_probe(registry, probe->id);

	return known ? registry_check_probe(registry, known, err)
		     : fail(err, ENOENT, "%s was never looked for", probe->text);
}

static int stop(struct session *session, struct error *err)
{
	struct kernel *kernel = session->kernel;

	if (!kernel)
		return 0;
	perf_fds_silence_all(&kernel->fds);
	arming_stop(&kernel->arming);
	sideband_stop(&kernel->sideband);
	rewrites_stop(&kernel->rewrites);
	uprobe_set_close_files(&kernel->uprobes);
	return assist_stop(&kernel->assist, err);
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
	assist_poll(&kernel->assist);

	size_t uprobes = kernel->uprobes.all.count;
	bool drained = delivery_run(&kernel->delivery);
	struct error err;

	if (rewrites_poll(&kernel->rewrites) && discovery_renew(&kernel->discovery, &err) < 0)
		session_warn(&session->state, 0, "a rewritten file is not traced: %s", err.text);
	if (kernel->uprobes.all.count > uprobes)
		late_files_retire(&kernel->late_files, &kernel->discovery.seen_files);
	if (kernel->uprobes.all.count > uprobes || arming_has_stale_uprobes(&kernel->arming))
		arm_late_files(kernel);
	session->state.has_targets = kernel->has_targets =
		!session->state.failure.code &&
		(!drained || (!kernel->sideband.is_stopped &&
			      (session->all_processes || kernel->tracker.processes.count)));
}

static int start_tracefs(struct session *session, struct error *err)
{
	return start(session, &tracefs_source, err);
}

static int start_perf(struct session *session, struct error *err)
{
	return start(session, &pmu_source, err);
}

static int check_tracefs(struct session *session, struct error *err)
{
	return check(session, &tracefs_source, err);
}

static int check_perf(struct session *session, struct error *err)
{
	return check(session, &pmu_source, err);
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
