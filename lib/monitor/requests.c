#include "monitor/requests.h"

#include <fcntl.h>

#include "ipc/stack_plan.h"
#include "monitor/patch/module_sites.h"
#include "monitor/patch/span_rules.h"
#include "monitor/process/attach.h"
#include "monitor/process/departures.h"
#include "monitor/process/run_to_loader_done.h"
#include "monitor/process/tracees.h"
#include "monitor/ptrace/stop_world.h"

/*
 * A start waits for the loader to map a command's libraries, so that it can name their sites. It
 * waits this long for each next one; the time that it takes to arm them does not count.
 */
#define LOADER_PATIENCE NS_PER_SECOND

/* A kernel backend waits longer, since libraries that it does not wait for are armed late. */
#define RUN_TO_LOADER_PATIENCE (10 * NS_PER_SECOND)

static const char *name_of(enum message_type type)
{
	static const char *const names[] = {
		[REQUEST_HELLO] = "hello",
		[REQUEST_ADD_DEBUG_DIR] = "add debug dir",
		[REQUEST_ADD_PROBE] = "add probe",
		[REQUEST_SET_PROBE] = "set probe",
		[REQUEST_CHECK_PROBE] = "check probe",
		[REQUEST_SET_MODE] = "set mode",
		[REQUEST_LAUNCH] = "launch",
		[REQUEST_AWAIT_EXEC] = "await exec",
		[REQUEST_ATTACH] = "attach",
		[REQUEST_START] = "start",
		[REQUEST_STOP] = "stop",
		[REQUEST_SYNC] = "sync",
		[REQUEST_TRY_PTRACE] = "try ptrace",
		[REQUEST_RUN_TO_LOADER_DONE] = "run to loader done",
		[REQUEST_ASSIST] = "assist",
		[REQUEST_TIDY] = "tidy",
		[REQUEST_LEAVE] = "leave",
	};

	return type < ARRAY_SIZE(names) && names[type] ? names[type] : "unknown";
}

static void rebuild_all(struct monitor *monitor)
{
	if (monitor->state != MONITOR_TRACING)
		return;
	vec_each(space, &monitor->tracees.spaces)
		modules_prepare(*space);
	vec_each(space, &monitor->tracees.spaces) {
		(*space)->stop.owed = !process_is_kept_back(address_space_process(*space));
		stop_world(*space, WORK_REBUILD);
	}
}

static void stop_all(struct monitor *monitor)
{
	if (monitor_is_stopping(monitor))
		return;
	monitor_set_state(monitor, MONITOR_STOPPING);
	vec_each(space, &monitor->tracees.spaces) {
		struct process *process = address_space_process(*space);

		if (process->state == PROCESS_LAUNCHING)
			process_set_state(monitor, process, PROCESS_ABORTED);
		if (process_is_kept_back(process))
			kill(process->pid, SIGKILL);
		(*space)->stop.owed = true;
		stop_world(*space, WORK_LEAVE);
	}
}

static void leave_all(struct monitor *monitor)
{
	run_to_loader_cancel(monitor);
	vec_each(space, &monitor->tracees.spaces) {
		(*space)->stop.owed = true;
		stop_world(*space, WORK_LEAVE);
	}
}

static void keep_host_group(struct monitor *monitor, const struct received *request)
{
	if (request->fd >= 0)
		*monitor->host.group = (struct host_group){fcntl(request->fd, F_DUPFD_CLOEXEC, 0),
							   request->message.assist.group};
}

static void start(struct monitor *monitor)
{
	if (monitor->state == MONITOR_SETUP)
		monitor_set_state(monitor, MONITOR_TRACING);
}

static void assist(struct monitor *monitor, const struct received *request)
{
	monitor->mode.assisting = true;
	start(monitor);
	monitor->settings.stacks = monitor->settings.mappings = false;
	keep_host_group(monitor, request);
}

void requests_abandon(struct monitor *monitor)
{
	stop_all(monitor);
	monitor_set_state(monitor, MONITOR_EXITING);
}

static int greet(struct monitor *monitor, struct received *request, struct error *err)
{
	if (monitor->registry.decoder)
		return fail(err, EPROTO, "the host has said hello twice");
	monitor->host.pid = request->message.hello.host;
	monitor->settings = request->message.hello.settings;
	monitor->log.fd = take_fd(&request->fd);
	return decoder_new(&monitor->registry.decoder, err);
}

/* The greeting may have come before any probe was known. */
static void widen_settings(struct monitor *monitor, const struct message *added)
{
	struct settings *settings = &monitor->settings;

	if (monitor->mode.assisting)
		return;
	settings->stacks |= added->probe.stacks;
	settings->mappings |= added->probe.stacks || added->probe.names_symbols;
	settings->nesting |= added->probe.nesting;
}

static int serve_probe(struct monitor *monitor, const struct received *request, struct error *err)
{
	const struct message *message = &request->message;

	if (message->type == REQUEST_ADD_PROBE) {
		struct probe model = {.id = message->probe.id,
				      .state = message->probe.state,
				      .raise_only = message->probe.raise_only,
				      .only_awkward = message->probe.only_awkward,
				      .stacks = message->probe.stacks,
				      .symbols_only = message->probe.symbols_only,
				      .spans = message->probe.spans};

		if (model.spans.least)
			model.spans.least = span_rules_quick(&monitor->settings, model.spans.least);

		int result = registry_add_probe(&monitor->registry, &model, request->data,
						request->fd, err);

		widen_settings(monitor, message);
		if (result == 0)
			rebuild_all(monitor);
		return result;
	}

	struct probe *probe = registry_probe(&monitor->registry, message->probe.id);

	if (!probe)
		return fail(err, EINVAL, "the probe has been removed");
	if (message->type == REQUEST_CHECK_PROBE)
		return registry_check_probe(&monitor->registry, probe, err);
	probe->state = message->probe.state;

	rebuild_all(monitor);
	return 0;
}

static int attach(struct requests *requests, struct monitor *monitor, struct error *err)
{
	return attach_process(monitor, requests->attach.target.pid,
			      requests->attach.target.descendants, take_pointer(requests->preview),
			      err);
}

/* Until its hooks are armed, a process can tell that it is seized. So its files are read first. */
static void continue_attach(struct requests *requests, struct monitor *monitor)
{
	struct error err;

	if (monitor_is_stopping(monitor))
		address_space_free(take_pointer(requests->preview));
	else if (modules_prepare(requests->preview) && attach(requests, monitor, &err) < 0)
		open_request_fail(&monitor->request, &monitor->host, &err);
}

static int serve(struct requests *requests, struct monitor *monitor, struct received *request,
		 struct error *err)
{
	const struct message *message = &request->message;

	switch (message->type) {
	case REQUEST_HELLO:
		return greet(monitor, request, err);
	case REQUEST_ADD_DEBUG_DIR:
		return debug_dirs_add(&monitor->debug_dirs, request->data, err);
	case REQUEST_ADD_PROBE:
	case REQUEST_SET_PROBE:
	case REQUEST_CHECK_PROBE:
		return serve_probe(monitor, request, err);
	case REQUEST_SET_MODE:
		monitor->mode.jump_backend = message->mode.jump_backend;
		monitor->announcer.usual_stack_size =
			monitor->mode.jump_backend ? STACK_IN_TARGET : STACK_BY_MONITOR;
		monitor->mode.paused = message->mode.paused;
		monitor->mode.jumps = message->mode.jumps;
		monitor->settings.handover.hands_over = message->mode.hands_over;
		rebuild_all(monitor);
		return 0;
	case REQUEST_LAUNCH:
		monitor->launch = (struct launch){.pid = message->target.pid};
		return attach_launch(monitor, message->target.pid, err);
	case REQUEST_ATTACH:
		monitor->settings.handover = message->target.rules;
		requests->attach = *message;
		requests->preview = attach_preview(monitor, message->target.pid);
		return requests->preview ? 0 : attach(requests, monitor, err);
	case REQUEST_START:
		start(monitor);
		run_to_loader_cancel(monitor);
		vec_each(space, &monitor->tracees.spaces)
			(*space)->stop.owed =
				(*space)->state != SPACE_RUNNING || (*space)->stop.is_put_off;
		return 0;
	case REQUEST_STOP:
		stop_all(monitor);
		return 0;
	case REQUEST_TRY_PTRACE:
		return attach_try(err);
	case REQUEST_RUN_TO_LOADER_DONE:
		run_to_loader_done(monitor);
		return 0;
	case REQUEST_ASSIST:
		assist(monitor, request);
		return 0;
	case REQUEST_TIDY:
		regions_note_kernel_beside(&monitor->regions);
		keep_host_group(monitor, request);
		return 0;
	case REQUEST_LEAVE:
		leave_all(monitor);
		return 0;
	case REQUEST_AWAIT_EXEC:
	case REQUEST_SYNC:
		return 0;
	default:
		return fail(err, EPROTO, "the monitor does not know request %d",
			    (int)message->type);
	}
}

void requests_serve(struct requests *requests, struct monitor *monitor)
{
	struct open_request *open = &monitor->request;
	struct received request;

	if (open->open || monitor->state == MONITOR_EXITING ||
	    !channel_take(&monitor->host.channel, &request))
		return;
	*open = (struct open_request){.open = true, .type = request.message.type};
	debug_log(&monitor->log, "request begins: %s", name_of(open->type));
	reader_watchdog_set(&requests->watchdog, monitor, request.message.sender);
	requests->has_removed |=
		open->type == REQUEST_SET_PROBE && request.message.probe.state == PROBE_REMOVED;
	if (serve(requests, monitor, &request, &open->error) == 0)
		open->error.code = 0;
	close_fd(&request.fd);
	open->has_progressed = true;
}

static bool is_done(struct monitor *monitor)
{
	struct open_request *open = &monitor->request;

	if (open->type == REQUEST_AWAIT_EXEC) {
		open->error = monitor->launch.result;
		return monitor->launch.pid == 0;
	}
	if (open->type == REQUEST_SYNC)
		return true;
	vec_each(space, &monitor->tracees.spaces)
		open->has_progressed |= (*space)->loader.starting && (*space)->stop.is_put_off;
	if (open->has_progressed)
		open->patience_ends = monotonic_ns() + (open->type == REQUEST_RUN_TO_LOADER_DONE
								? RUN_TO_LOADER_PATIENCE
								: LOADER_PATIENCE);
	open->has_progressed = false;
	if (open->type == REQUEST_RUN_TO_LOADER_DONE) {
		monitor_wake_at(monitor, open->patience_ends);
		return !run_to_loader_is_busy(monitor) || monotonic_ns() >= open->patience_ends;
	}

	bool patient = open->type == REQUEST_START && monotonic_ns() < open->patience_ends;

	if (patient)
		monitor_wake_at(monitor, open->patience_ends);
	vec_each(space, &monitor->tracees.spaces)
		if ((*space)->stop.owed ||
		    (patient && ((*space)->loader.starting || (*space)->state != SPACE_RUNNING)))
			return false;
	return true;
}

/*
 * Frees the removed probes, unless a worker, or an address space that is still to be rebuilt, may
 * point at them.
 */
static void purge(struct requests *requests, struct monitor *monitor)
{
	if (monitor->workers.busy_count)
		return;
	vec_each(space, &monitor->tracees.spaces)
		if ((*space)->stop.work ||
		    ((*space)->proc.memory_fd < 0 && (*space)->armed.sites.count))
			return;
	registry_purge(&monitor->registry);
	requests->has_removed = false;
}

void requests_finish(struct requests *requests, struct monitor *monitor)
{
	struct open_request *open = &monitor->request;

	if (requests->preview)
		continue_attach(requests, monitor);

	bool has_targets = departures_are_pending(monitor);

	for (size_t i = 0; !has_targets && i < monitor->tracees.spaces.count; i++)
		has_targets = monitor->tracees.spaces.items[i]->state != SPACE_LEFT;
	if (requests->has_removed)
		purge(requests, monitor);
	if (has_targets != monitor->host.has_targets)
		channel_send(&monitor->host.channel,
			     (struct message){.type = MESSAGE_TARGETS, .targets = {has_targets}},
			     NULL, 0, -1);
	monitor->host.has_targets = has_targets;
	if (!open->open || requests->preview || !is_done(monitor))
		return;
	channel_send_text(
		&monitor->host.channel,
		(struct message){.type = MESSAGE_REPLY, .reply = {open->error.code, monitor->pid}},
		open->error.code ? open->error.text : NULL, -1);
	debug_log(&monitor->log, "request ends: %s, errno %d", name_of(open->type),
		  open->error.code);
	open->open = false;
}
