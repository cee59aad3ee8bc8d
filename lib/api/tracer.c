/* A tracer's life: making it, giving it targets, starting, stopping and freeing it. */
#include "api/tracer.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "aggregate/table_options.h"
#include "api/downloads.h"
#include "arch/counter.h"
#include "backend/dispatch.h"
#include "backend/name_check.h"
#include "proc/exit_status.h"
#include "proc/pidfd.h"
#include "proc/refusal.h"
#include "proc/status.h"

#define ALL_FLAGS                                                                                  \
	((uint32_t)(SDTRACE_LOSSLESS | SDTRACE_NO_FOLLOW | SDTRACE_SYSTEM_CLOCK | SDTRACE_STACKS | \
		    SDTRACE_TRUST_SECCOMP | SDTRACE_NESTING))
#define LARGEST_OPTIONS 4096

const char *sdtrace_backend_name(enum sdtrace_backend backend)
{
	static const char *const names[] = {"auto", "tracefs", "perf", "ptrace", "jump"};

	return (size_t)backend < ARRAY_SIZE(names) ? names[backend] : NULL;
}

int options_copy(void *to, size_t size, const void *from, struct error *err)
{
	size_t given = from ? *(const size_t *)from : 0;

	memset(to, 0, size);
	if (from && (given < sizeof(given) || given > LARGEST_OPTIONS))
		return fail(err, EINVAL, "the options' size is %zu; set it to their sizeof", given);
	for (size_t i = size; i < given; i++)
		if (((const char *)from)[i])
			return fail(err, EINVAL,
				    "the options are from a later version of libsdtrace");
	if (given)
		memcpy(to, from, MIN(size, given));
	return 0;
}

int tracer_check(struct sdtrace *tracer, unsigned int phases, const char *call)
{
	if (!tracer)
		return -EINVAL;
	if (tracer->owner != getpid())
		return fail(&tracer->error, ECHILD,
			    "%s: the tracer belongs to process %d; a forked child can only free it",
			    call, tracer->owner);
	if (tracer->phase & phases)
		return 0;
	if (tracer->phase == PHASE_NEW)
		return fail(&tracer->error, EINVAL, "%s: call sdtrace_start first", call);
	return fail(&tracer->error, EINVAL, "%s: the tracer has %s", call,
		    tracer->phase == PHASE_RUNNING ? "started already" : "stopped; make a new one");
}

static int make_settings(const struct sdtrace_options *options, struct settings *out)
{
	size_t buffer_size = options->buffer_size ? options->buffer_size : SDTRACE_BUFFER_DEFAULT;

	if (!sdtrace_backend_name(options->backend) || options->flags & ~ALL_FLAGS ||
	    buffer_size < SDTRACE_BUFFER_MIN || buffer_size > SDTRACE_BUFFER_MAX ||
	    options->string_size > SDTRACE_STRING_MAX || options->stack_size > SDTRACE_STACK_MAX ||
	    (options->stack_size && options->stack_size < SDTRACE_STACK_MIN))
		return -EINVAL;
	*out = (struct settings){
		.ring_size = SDTRACE_BUFFER_MIN,
		.string_size = options->string_size ? options->string_size : SDTRACE_STRING_DEFAULT,
		.stack_size = options->stack_size,
		.stacks = options->flags & SDTRACE_STACKS,
		.mappings = options->flags & SDTRACE_STACKS,
		.nesting = options->flags & SDTRACE_NESTING,
		.lossless = options->flags & SDTRACE_LOSSLESS,
		.follow = !(options->flags & SDTRACE_NO_FOLLOW),
		.trust_seccomp = options->flags & SDTRACE_TRUST_SECCOMP,
		.use_counter = !(options->flags & SDTRACE_SYSTEM_CLOCK) && counter_is_usable(),
	};
	while (out->ring_size < buffer_size)
		out->ring_size *= 2;
	return 0;
}

static int open_descriptors(struct sdtrace *tracer)
{
	struct epoll_event readable = {.events = EPOLLIN};
	int *epoll_fd = &tracer->session.epoll_fd;

	if ((*epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	    (tracer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
	    (tracer->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
	    epoll_ctl(*epoll_fd, EPOLL_CTL_ADD, tracer->wake_fd, &readable) < 0 ||
	    epoll_ctl(*epoll_fd, EPOLL_CTL_ADD, tracer->timer_fd, &readable) < 0)
		return negative_errno(errno);
	return 0;
}

void tracer_set_timer(struct sdtrace *tracer, uint64_t interval)
{
	struct timespec period = {0, (long)interval};

	timerfd_settime(tracer->timer_fd, 0, &(struct itimerspec){period, period}, NULL);
}

static struct tick_scale read_scale(struct session *session)
{
	struct clock *clock = &container_of(session, struct sdtrace, session)->merge.clock;

	clock_update(clock);
	return (struct tick_scale){clock->now.ns, clock->now.ticks,
				   UINT64_MAX / MAX(clock->ns_per_tick, 1)};
}

int sdtrace_new(const struct sdtrace_options *given, struct sdtrace **out)
{
	struct sdtrace_options options;
	struct settings settings;

	if (!out)
		return -EINVAL;
	*out = NULL;
	if (options_copy(&options, sizeof(options), given, NULL) < 0 ||
	    make_settings(&options, &settings) < 0)
		return -EINVAL;

	struct sdtrace *tracer = malloc(sizeof(*tracer));

	if (!tracer)
		return -ENOMEM;
	*tracer = (struct sdtrace){
		.merge = {.session = &tracer->session,
			  .stats = &tracer->stats,
			  .calls.nests = options.flags & SDTRACE_NESTING},
		.stats = {.backend = options.backend, .lost_exact = true},
		.flags = options.flags,
		.tables.merge = &tracer->merge,
		.phase = PHASE_NEW,
		.owner = getpid(),
		.session = {.settings = settings,
			    .choice = options.backend,
			    .searched_files = {&tracer->session.debug_dirs,
					       &tracer->session.cancel},
			    .jumps = true,
			    .epoll_fd = -1,
			    .read_scale = read_scale},
		.wake_fd = -1,
		.timer_fd = -1,
	};
	client_init(&tracer->session.client, &tracer->session.state, &tracer->session.cancel);
	clock_init(&tracer->merge.clock, settings.use_counter);
	if (!settings.use_counter && !(options.flags & SDTRACE_SYSTEM_CLOCK))
		session_warn(&tracer->session.state, 0,
			     "the cycle counter is not reliable here, so each hit makes a system "
			     "call for its time");

	int result = open_descriptors(tracer);

	if (result == 0 && options.monitor_path &&
	    !(tracer->session.monitor_path = strdup(options.monitor_path)))
		result = -ENOMEM;
	if (result < 0)
		sdtrace_free(tracer);
	else
		*out = tracer;
	return result;
}

int sdtrace_add_debug_dir(struct sdtrace *tracer, const char *path)
{
	int result = tracer_check(tracer, PHASE_NEW, __func__);

	if (result < 0)
		return result;

	struct session *session = &tracer->session;

	if (session->state.probes.count || tracer->children.count)
		return fail(&tracer->error, EINVAL,
			    "%s: call it before any probe is added or command is spawned",
			    __func__);
	session->state.mappings.images.debug_dirs = &session->debug_dirs;
	return session_add_debug_dir(session, path, &tracer->error);
}

const char *sdtrace_error(const struct sdtrace *tracer)
{
	return tracer ? tracer->error.text
		      : "there is no tracer: resources ran out, or an option is unknown or out of "
			"range; buffer_size is 4 KiB to 1 GiB, string_size at most 1 MiB, and "
			"stack_size 256 bytes to 8 MiB";
}

size_t sdtrace_error_column(const struct sdtrace *tracer)
{
	return tracer ? tracer->error.column : 0;
}

const struct sdtrace_stats *sdtrace_get_stats(const struct sdtrace *tracer)
{
	return tracer ? &tracer->stats : NULL;
}

const struct sdtrace_target *sdtrace_get_target(const struct sdtrace *tracer, size_t index)
{
	const struct target_list *list = tracer ? &tracer->session.state.target_list : NULL;

	return list && index < list->targets.count ? list->targets.items[index] : NULL;
}

int sdtrace_backend_check(struct sdtrace *tracer, enum sdtrace_backend kind)
{
	const struct backend *backend = backend_of(kind);
	int result = tracer_check(tracer, PHASE_NEW, __func__);

	if (result == 0 && !backend)
		return fail(&tracer->error, EINVAL, "%s: name one of the four backends", __func__);
	if (result == 0)
		result = process_check_proc(&tracer->error);
	return result < 0 ? result : backend->check(&tracer->session, &tracer->error);
}

/* ---- Targets ---- */

static const char all_or_some[] = "a tracer takes either every process, or processes and commands";

int sdtrace_spawn(struct sdtrace *tracer, char *const argv[],
		  const struct sdtrace_spawn_options *given)
{
	struct sdtrace_spawn_options options;
	struct child child = {0};
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	if (result < 0 ||
	    (result = options_copy(&options, sizeof(options), given, &tracer->error)) < 0)
		return result;
	if (options.flags & ~(uint64_t)SDTRACE_SPAWN_UNBLOCK_SIGNALS)
		return fail(&tracer->error, EINVAL, "the spawn flags 0x%" PRIx64 " are not known",
			    options.flags);
	if (!argv || !argv[0])
		return fail(&tracer->error, EINVAL, "there is no command to run");
	if (tracer->session.all_processes)
		return fail(&tracer->error, EINVAL, "%s", all_or_some);
	if (!vec_reserve(&tracer->children, 1) || !vec_reserve(&tracer->session.commands, 1))
		return fail_memory(&tracer->error);
	result = process_check_proc(&tracer->error);
	if (result == 0)
		result = session_need_monitor(&tracer->session, &tracer->error);
	if (result == 0)
		result = launch(&tracer->session.client, argv, &options, &child, &tracer->error);
	if (result < 0)
		return result;
	child.released = tracer->phase == PHASE_RUNNING;
	tracer->children.items[tracer->children.count++] = child;
	tracer->last_child = child.pid;
	tracer->session.commands.items[tracer->session.commands.count++] = child.pid;
	return child.released ? backend_release_command(&tracer->session, &tracer->error) : 0;
}

pid_t sdtrace_spawned_pid(const struct sdtrace *tracer)
{
	return tracer ? tracer->last_child : 0;
}

int tracer_reap(struct sdtrace *tracer, pid_t pid)
{
	int status = SIDEBAND_NO_STATUS;

	for (size_t i = 0; i < tracer->children.count; i++) {
		struct child *child = &tracer->children.items[i];

		if (child->pid == pid) {
			process_has_ended(pid, child->fd, &status);
			pidfd_reap(child->fd);
			close_fd(&child->fd);
			vec_remove_unordered(&tracer->children, i);
			break;
		}
	}
	return status;
}

int sdtrace_attach(struct sdtrace *tracer, pid_t pid, const struct sdtrace_attach_options *given)
{
	struct sdtrace_attach_options options;
	struct status status;
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING, __func__);

	if (result < 0 ||
	    (result = options_copy(&options, sizeof(options), given, &tracer->error)) < 0)
		return result;
	if (options.flags & ~(uint64_t)SDTRACE_ATTACH_NO_DESCENDANTS)
		return fail(&tracer->error, EINVAL, "the attach flags 0x%" PRIx64 " are not known",
			    options.flags);
	if (tracer->session.all_processes)
		return fail(&tracer->error, EINVAL, "%s", all_or_some);
	if (pid <= 0)
		return fail(&tracer->error, EINVAL, "%d is not a process id", pid);
	result = process_check_proc(&tracer->error);
	if (result < 0)
		return result;
	result = status_read(pid, &status, NULL);
	if (result < 0)
		return process_explain_refusal(pid, -result, &tracer->error);

	/* A thread's id stands for its process. */
	struct session *session = &tracer->session;
	struct target target = {status.pid,
				session->settings.follow &&
					!(options.flags & SDTRACE_ATTACH_NO_DESCENDANTS)};

	if (!vec_push(&session->targets, target))
		return fail_memory(&tracer->error);
	if (tracer->phase == PHASE_RUNNING) {
		downloads_fetch(session, &tracer->children, target.pid, NULL);
		result = backend_attach(session, &target, &tracer->error);
	}
	session->targets.count -= result < 0;
	return result;
}

int sdtrace_attach_all(struct sdtrace *tracer)
{
	int result = tracer_check(tracer, PHASE_NEW, __func__);

	if (result < 0)
		return result;
	if (tracer->children.count || tracer->session.targets.count)
		return fail(&tracer->error, EINVAL, "%s", all_or_some);
	result = process_check_proc(&tracer->error);
	tracer->session.all_processes = result == 0;
	return result;
}

/* ---- Starting and stopping ---- */

int tracer_stop(struct sdtrace *tracer, struct error *err)
{
	struct session *session = &tracer->session;

	tracer->tables.stopped_at = monotonic_ns();

	int result = session->backend ? session->backend->stop(session, err) : 0;

	tracer->phase = PHASE_STOPPED;
	object_cache_clear(&session->searched_files);
	for (size_t i = tracer->children.count; i-- > 0;) {
		/* The monitor's death has let the command run, and it may have done some work. */
		tracer->children.items[i].released |= client_monitor_has_died(&session->client);
		if (!tracer->children.items[i].released) {
			child_destroy(&tracer->children.items[i]);
			vec_remove_unordered(&tracer->children, i);
		}
	}
	/* A monitor that cannot be asked restores the targets on its way out. */
	if (session->client.channel.failure)
		client_dismiss(&session->client);
	/* A target that is stuck is restored later, by the monitor alone. */
	session->state.incomplete |= result < 0;
	session->state.has_targets = false;
	return result;
}

static int arm(struct sdtrace *tracer)
{
	struct session *session = &tracer->session;
	struct error *err = &tracer->error;

	vec_each(probe, &session->state.probes)
		if (tracer_declines(tracer, *probe))
			(*probe)->state = PROBE_REMOVED;
	downloads_fetch(session, &tracer->children, 0, NULL);
	session->state.target_list.most_used = &tracer->stats.backend;

	int result = name_check_begin(session, err);

	object_cache_clear(&session->searched_files);
	if (result == 0)
		result = cancel_check(&session->cancel, err);
	if (result == 0)
		result = backend_start(session, err);
	object_cache_clear(&session->searched_files);
	if (result == 0)
		result = session_check(&session->state, err);
	/*
	 * Commands are released last, and only if nothing was cancelled before. Once they run, a
	 * failure would kill them.
	 */
	if (cancel_end(&session->cancel) && (result < 0 || !tracer->children.count))
		return fail(err, ECANCELED, "the start was cancelled");
	return result;
}

void sdtrace_cancel_start(struct sdtrace *tracer)
{
	if (tracer)
		cancel_request(&tracer->session.cancel);
}

int sdtrace_start(struct sdtrace *tracer)
{
	int result = tracer_check(tracer, PHASE_NEW, __func__);

	if (result < 0)
		return result;

	struct session *session = &tracer->session;

	if (!tracer->children.count && !session->targets.count && !session->all_processes)
		return fail(
			&tracer->error, EINVAL,
			"there is nothing to trace; call sdtrace_spawn or sdtrace_attach first");
	result = table_options_check_fields(&tracer->tables, &tracer->error) ?: arm(tracer);
	if (!tracer->children.count)
		tracer->tables.armed_at = monotonic_ns();
	if (tracer->merge.clock.use_counter != session->settings.use_counter)
		clock_init(&tracer->merge.clock, session->settings.use_counter);
	if (result < 0) {
		tracer_stop(tracer, NULL);
		return result;
	}
	vec_each(child, &tracer->children)
		child->released = true;
	if (session->all_processes)
		tracer->stats.backend = session->backend->kind;
	tracer->phase = PHASE_RUNNING;
	tracer->last_activity = monotonic_ns();
	tracer_set_timer(tracer, NS_PER_MS);
	return 0;
}

int sdtrace_stop(struct sdtrace *tracer)
{
	int result = tracer_check(tracer, PHASE_NEW | PHASE_RUNNING | PHASE_STOPPED, __func__);

	return result < 0 || tracer->phase == PHASE_STOPPED ? result
							    : tracer_stop(tracer, &tracer->error);
}

static void let_go(struct sdtrace *tracer)
{
	if (tracer->phase != PHASE_STOPPED)
		tracer_stop(tracer, NULL);
	client_dismiss(&tracer->session.client);
	vec_each(sideband, &tracer->session.state.sideband_events)
		if (sideband->type == SDTRACE_EVENT_EXIT && sideband->text)
			tracer_reap(tracer, sideband->pid);
}

void sdtrace_free(struct sdtrace *tracer)
{
	if (!tracer)
		return;
	if (tracer->owner == getpid())
		let_go(tracer);
	vec_each(child, &tracer->children)
		close_fd(&child->fd);
	vec_free(&tracer->children);
	tables_free(&tracer->tables);
	merge_free(&tracer->merge);
	if (tracer->session.backend && tracer->session.backend->release)
		tracer->session.backend->release(&tracer->session);
	client_free(&tracer->session.client);
	session_free(&tracer->session.state);
	vec_free(&tracer->session.targets);
	vec_free(&tracer->session.commands);
	object_cache_clear(&tracer->session.searched_files);
	free(tracer->session.monitor_path);
	debug_dirs_free(&tracer->session.debug_dirs);
	close_fd(&tracer->session.epoll_fd);
	close_fd(&tracer->wake_fd);
	close_fd(&tracer->timer_fd);
	free(tracer);
}
