/* sdt-trace: print or count the hits of probes, in a new command or in running processes. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdt-trace/check.h"
#include "sdt-trace/options/command_line.h"
#include "sdt-trace/run.h"
#include "sdt-trace/signals.h"
#include "sdt-trace/tracing/sites.h"

struct session {
	const struct options *options;
	struct sdtrace *tracer;
	struct probes probes;
	struct output output;
	bool was_cancelled;    /* a signal has ended the start */
	pid_t running_command; /* started, and not yet reaped */
};

/*
 * If descriptor 0, 1 or 2 is closed, the library's socket would get that number, and we would print
 * into the socket. The stand-in refuses writes, and closes on exec, so the command finds the
 * descriptor closed.
 */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static int status_of_spawn_error(int code)
{
	switch (code) {
	case ENOENT:
		return EXIT_NOT_FOUND;
	case E2BIG:
	case EACCES:
	case EISDIR:
	case ELIBBAD:
	case ELOOP:
	case ENAMETOOLONG:
	case ENOEXEC:
	case ENOTDIR:
	case ETXTBSY:
		return EXIT_CANNOT_RUN;
	default:
		return EXIT_TROUBLE;
	}
}

/* Returns 0, or the status to exit with. */
static int add_command(struct sdtrace *tracer, char **command)
{
	if (!command)
		return 0;
	signals_restore_sigint();

	int result = sdtrace_spawn(tracer, command, NULL);

	if (result == 0)
		return 0;
	report("%s", sdtrace_error(tracer));
	return status_of_spawn_error(-result);
}

static bool add_processes(struct sdtrace *tracer, const struct options *options)
{
	if (options->all && sdtrace_attach_all(tracer) < 0) {
		report("%s", sdtrace_error(tracer));
		return false;
	}
	for (size_t i = 0; i < options->pid_count; i++) {
		if (sdtrace_attach(tracer, options->pids[i], NULL) < 0) {
			report("%s", sdtrace_error(tracer));
			return false;
		}
	}
	return true;
}

/*
 * A kernel backend takes descriptors for each thread and CPU. A spawned command has already
 * inherited the old limit.
 */
static void allow_more_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Prints pending warnings first: one about an unreadable file, say, may be why nothing matched. */
static void explain_no_match(const struct session *session)
{
	const struct sdtrace_event *event;
	int result;

	sdtrace_stop(session->tracer);
	while ((result = sdtrace_next(session->tracer, 0, &event)) > 0 || result == -EINTR)
		if (result > 0 && event->type == SDTRACE_EVENT_WARNING)
			report("warning: %s", event->message);
	/* The probe may match by now, if its file was loaded just after the start. */
	if (probes_check(&session->probes))
		report("a probe matched nothing at the start; use --wait if its file is loaded "
		       "later");
}

/* The output file is truncated as late as possible, but before a command runs. */
static bool start(struct session *session)
{
	const struct options *options = session->options;

	if (options->command && !output_truncate(&session->output))
		return false;

	int result = sdtrace_start(session->tracer);

	if (result < 0) {
		session->was_cancelled = result == -ECANCELED;
		report("%s", sdtrace_error(session->tracer));
		return false;
	}
	session->running_command = sdtrace_spawned_pid(session->tracer);
	sites_tell_targets(&session->probes);
	sites_tell(&session->probes, false);
	if (!probes_check_pairs(&session->probes))
		return false;
	if (!options->command) {
		if (!options->wait && !probes_all_match(&session->probes)) {
			explain_no_match(session);
			return false;
		}
		if (!output_truncate(&session->output))
			return false;
	}
	sites_announce(&session->probes);
	return true;
}

/* Otherwise the first report would do this, and keep the reader from the hits meanwhile. */
static void measure_costs(struct probe_costs *costs, enum sdtrace_backend backend)
{
	if (backend == SDTRACE_BACKEND_TRACEFS || backend == SDTRACE_BACKEND_PERF) {
		probe_cost_of(costs, SDTRACE_SITE_UPROBE);
	} else if (backend == SDTRACE_BACKEND_PTRACE) {
		probe_cost_of(costs, SDTRACE_SITE_BREAKPOINT);
	} else {
		probe_cost_of(costs, SDTRACE_SITE_JUMP);
		costs->several_threads = true;
		probe_cost_of(costs, SDTRACE_SITE_JUMP);
	}
}

/* Sets *status to that of the command, if it ended, or to that of a failure to run it. */
static bool trace(struct session *session, int *status)
{
	const struct options *options = session->options;
	int result = sdtrace_new(&options->tracer, &session->tracer);

	if (result < 0) {
		report("cannot use the %s backend: %s",
		       sdtrace_backend_name(options->tracer.backend), strerror(-result));
		return false;
	}
	for (size_t i = 0; i < options->debug_dir_count; i++) {
		if (sdtrace_add_debug_dir(session->tracer, options->debug_dirs[i]) < 0) {
			report("%s", sdtrace_error(session->tracer));
			return false;
		}
	}
	/*
	 * Processes are added first, since a probe's path may exist only in their mount namespace.
	 */
	if (!add_processes(session->tracer, options) ||
	    !probes_add(&session->probes, session->tracer, options))
		return false;
	*status = add_command(session->tracer, options->command);
	if (*status)
		return true;
	if (!output_open(&session->output, options->output))
		return false;
	allow_more_descriptors();
	if (options->mode == MODE_CALLS && options->interval)
		measure_costs(&session->probes.costs, options->tracer.backend);
	signals_catch(session->tracer);

	uint64_t start_time = monotonic_ns();

	if (!start(session))
		return false;

	struct outcome outcome = run_trace(options, &session->probes, &session->output, start_time);

	if (outcome.command_ended) {
		session->running_command = 0;
		*status = outcome.command_status;
	}
	return !outcome.failed;
}

static int wait_for_command(pid_t pid)
{
	int status;

	if (!signals_wait_for(pid, &status)) {
		report("cannot get the status of the command, process %d: %s", pid,
		       strerror(errno));
		return EXIT_TROUBLE;
	}
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run_session(const struct options *options)
{
	struct session session = {.options = options};
	int status = 0;

	signals_heed_sigint();

	bool succeeded = trace(&session, &status);

	signals_forget_tracer();
	sdtrace_free(session.tracer);
	probes_free(&session.probes);
	if (!output_close(&session.output))
		succeeded = false;
	if (session.running_command)
		status = wait_for_command(session.running_command);
	if (session.was_cancelled)
		return EXIT_SIGNAL_BASE + last_interrupt;
	return succeeded ? status : EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
	struct options options;
	int status = EXIT_TROUBLE;

	fill_standard_descriptors();
	switch (options_parse(&options, argc, argv)) {
	case OPTIONS_RUN:
		status = options.check ? !check_backends(&options) : run_session(&options);
		break;
	case OPTIONS_ANSWERED:
		if (fflush(stdout) == 0 && !ferror(stdout))
			status = 0;
		else
			report("cannot write to standard output: %s", strerror(errno));
		break;
	case OPTIONS_WRONG:
		break;
	}
	options_free(&options);
	return status;
}
