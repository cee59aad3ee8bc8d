#include "monitor/requests.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "ipc/stack_plan.h"
#include "monitor/process/attach.h"
#include "monitor/process/modules.h"
#include "monitor/process/run_to_loader_done.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/reader_watchdog.h"

/*
 * A start waits for the loader to map a command's libraries, so that it can name their sites. It
 * waits this long for each next one; the time that it takes to arm them does not count.
 */
#define LOADER_PATIENCE NS_PER_SECOND

/* A kernel backend waits longer, since libraries that it does not wait for are armed late. */
#define RUN_TO_LOADER_PATIENCE (10 * NS_PER_SECOND)

void requests_fail(struct monitor *monitor, const struct error *err)
{
	if (!monitor->request.open)
		monitor_warn(monitor, 0, "%s", err->text);
	else if (!monitor->request.error.code)
		monitor->request.error = *err;
}

void requests_launch_ended(struct monitor *monitor, pid_t pid, int code, const char *format, ...)
{
	va_list args;

	if (pid != monitor->launch.pid)
		return;
	va_start(args, format);
	vsnprintf(monitor->launch.result.text, sizeof(monitor->launch.result.text), format, args);
	va_end(args);
	monitor->launch.result.code = code;
	monitor->launch.pid = 0;
}

static void rebuild_all(struct monitor *monitor)
{
	if (!monitor->started || monitor->stopping)
		return;
	vec_each(space, &monitor->spaces)
		modules_prepare(*space);
	vec_each(space, &monitor->spaces) {
		(*space)->owed = !(*space)->threads.items[0]->process->never_started;
		stop_world(*space, WORK_REBUILD);
	}
}

static void stop_all(struct monitor *monitor)
{
	if (monitor->stopping)
		return;
	monitor->stopping = true;
	vec_each(space, &monitor->spaces) {
		struct process *process = (*space)->threads.items[0]->process;

		process->never_started |= process->launching;
		if (process->never_started)
			kill(process->pid, SIGKILL);
		(*space)->owed = true;
		stop_world(*space, WORK_LEAVE);
	}
}

static void leave_all(struct monitor *monitor)
{
	run_to_loader_cancel(monitor);
	vec_each(space, &monitor->spaces) {
		(*space)->owed = true;
		stop_world(*space, WORK_LEAVE);
	}
}

static void keep_host_group(struct monitor *monitor, const struct received *request)
{
	if (request->fd >= 0)
		*monitor->host_group = (struct host_group){fcntl(request->fd, F_DUPFD_CLOEXEC, 0),
							   request->message.assist.group};
}

static void assist(struct monitor *monitor, const struct received *request)
{
	monitor->assisting = monitor->started = true;
	monitor->settings.stacks = false;
	keep_host_group(monitor, request);
}

void requests_abandon(struct monitor *monitor)
{
	monitor->orphaned = true;
	stop_all(monitor);
}

static int greet(struct monitor *monitor, const struct message *request, struct error *err)
{
	if (monitor->registry.decoder)
		return fail(err, EPROTO, "the host has said hello twice");
	monitor->host = request->hello.host;
	monitor->settings = request->hello.settings;
	return decoder_new(&monitor->registry.decoder, err);
}

static int serve_probe(struct monitor *monitor, const struct received *request, struct error *err)
{
	const struct message *message = &request->message;

	if (message->type == REQUEST_ADD_PROBE) {
		struct probe model = {.id = message->probe.id,
				      .state = message->probe.state,
				      .raise_only = message->probe.raise_only,
				      .only_awkward = message->probe.only_awkward};
		int result = registry_add_probe(&monitor->registry, &model, request->data,
						request->fd, err);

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
	monitor->has_removed |= probe->state == PROBE_REMOVED;
	rebuild_all(monitor);
	return 0;
}

static int serve(struct monitor *monitor, const struct received *request, struct error *err)
{
	const struct message *message = &request->message;

	switch (message->type) {
	case REQUEST_HELLO:
		return greet(monitor, message, err);
	case REQUEST_ADD_DEBUG_DIR:
		return debug_dirs_add(&monitor->debug_dirs, request->data, err);
	case REQUEST_ADD_PROBE:
	case REQUEST_SET_PROBE:
	case REQUEST_CHECK_PROBE:
		return serve_probe(monitor, request, err);
	case REQUEST_SET_MODE:
		monitor->jump_backend = message->mode.jump_backend;
		monitor->announcer.usual_stack_size =
			monitor->jump_backend ? STACK_IN_TARGET : STACK_BY_MONITOR;
		monitor->paused = message->mode.paused;
		monitor->jumps = message->mode.jumps;
		monitor->settings.handover.hands_over = message->mode.hands_over;
		rebuild_all(monitor);
		return 0;
	case REQUEST_LAUNCH:
		monitor->launch = (struct launch){.pid = message->target.pid};
		return attach_launch(monitor, message->target.pid, err);
	case REQUEST_ATTACH:
		monitor->settings.handover = message->target.rules;
		return attach_process(monitor, message->target.pid, message->target.descendants,
				      err);
	case REQUEST_START:
		monitor->started = true;
		run_to_loader_cancel(monitor);
		vec_each(space, &monitor->spaces)
			(*space)->owed = (*space)->holding;
		return 0;
	case REQUEST_STOP:
		stop_all(monitor);
		return 0;
	case REQUEST_TRY_PTRACE:
		return attach_try(err);
	case REQUEST_ESCORT:
		run_to_loader_done(monitor);
		return 0;
	case REQUEST_ASSIST:
		assist(monitor, request);
		return 0;
	case REQUEST_TIDY:
		ordering_note_kernel(monitor);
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

void requests_serve(struct monitor *monitor)
{
	struct open_request *open = &monitor->request;
	struct received request;

	if (open->open || monitor->orphaned || !channel_take(&monitor->channel, &request))
		return;
	*open = (struct open_request){.open = true, .type = request.message.type};
	reader_set(monitor, request.message.sender);
	if (serve(monitor, &request, &open->error) == 0)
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
	if (open->has_progressed)
		open->patience_ends =
			monotonic_ns() +
			(open->type == REQUEST_ESCORT ? RUN_TO_LOADER_PATIENCE : LOADER_PATIENCE);
	open->has_progressed = false;
	if (open->type == REQUEST_ESCORT) {
		monitor_wake_at(monitor, open->patience_ends);
		return !run_to_loader_is_busy(monitor) || monotonic_ns() >= open->patience_ends;
	}

	bool patient = open->type == REQUEST_START && monotonic_ns() < open->patience_ends;

	if (patient)
		monitor_wake_at(monitor, open->patience_ends);
	vec_each(space, &monitor->spaces)
		if ((*space)->owed || (patient && ((*space)->loader.starting || (*space)->holding)))
			return false;
	return true;
}

/* A space that is still to be rebuilt may point at a removed probe's sites. */
static void purge(struct monitor *monitor)
{
	vec_each(space, &monitor->spaces)
		if ((*space)->work || ((*space)->memory_fd < 0 && (*space)->armed.sites.count))
			return;
	registry_purge(&monitor->registry);
	monitor->has_removed = false;
}

void requests_finish(struct monitor *monitor)
{
	struct open_request *open = &monitor->request;
	bool has_targets = monitor->departures.all.count;

	for (size_t i = 0; !has_targets && i < monitor->spaces.count; i++)
		has_targets = !monitor->spaces.items[i]->left;
	if (monitor->has_removed)
		purge(monitor);
	if (has_targets != monitor->had_targets)
		channel_send(&monitor->channel,
			     (struct message){.type = MESSAGE_TARGETS, .targets = {has_targets}},
			     NULL, 0, -1);
	monitor->had_targets = has_targets;
	if (!open->open || !is_done(monitor))
		return;
	channel_send_text(
		&monitor->channel,
		(struct message){.type = MESSAGE_REPLY, .reply = {open->error.code, monitor->pid}},
		open->error.code ? open->error.text : NULL, -1);
	open->open = false;
}
