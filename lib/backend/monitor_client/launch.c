#include "backend/monitor_client/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "proc/pidfd.h"

#define CHILD_TIMEOUT_MS 30000

enum stage {
	STAGE_READY,
	STAGE_STDIO,
	STAGE_DIRECTORY,
	STAGE_EXEC,
};

struct progress {
	enum stage stage;
	int code;
};

/* ---- In the child, which may be a copy of a threaded host: only async-signal-safe calls ---- */

static void tell(int control, enum stage stage)
{
	struct progress progress = {stage, errno};

	send(control, &progress, sizeof(progress), MSG_NOSIGNAL);
}

/* The descriptors are copied first, since one of the three may be the source of another. */
static bool set_stdio(const int stdio[3])
{
	int copies[3];

	for (int i = 0; i < 3; i++)
		if (stdio[i] >= 0 && (copies[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3)) < 0)
			return false;
	for (int i = 0; i < 3; i++)
		if (stdio[i] >= 0 && dup2(copies[i], i) < 0)
			return false;
	return true;
}

/* The exec resets the handlers too, but a signal could reach one of the host's before that. */
static void reset_handlers(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
		    action.sa_handler != SIG_DFL)
			signal(number, SIG_DFL);
}

static enum stage run_child(int control, pid_t monitor, char *const argv[],
			    const struct sdtrace_spawn_options *options, const sigset_t *mask)
{
	char go;

	reset_handlers();
	prctl(PR_SET_PTRACER, monitor); /* fails without Yama, which is fine */
	tell(control, STAGE_READY);
	if (recv(control, &go, 1, 0) != 1)
		return STAGE_READY;
	if (options->stdio && !set_stdio(options->stdio))
		return STAGE_STDIO;
	if (options->directory && chdir(options->directory) < 0)
		return STAGE_DIRECTORY;
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvpe(argv[0], argv, options->envp ? options->envp : environ);
	return STAGE_EXEC;
}

/* ---- In the host ---- */

static pid_t fork_child(const int pair[2], pid_t monitor, char *const argv[],
			const struct sdtrace_spawn_options *options)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t pid = fork();

	if (pid == 0) {
		close(pair[0]);
		if (options->flags & SDTRACE_SPAWN_UNBLOCK_SIGNALS)
			sigemptyset(&before);

		int control = fcntl(pair[1], F_DUPFD_CLOEXEC, 3);

		tell(control, run_child(control, monitor, argv, options, &before));
		syscall(SYS_exit_group, 127); /* runs none of the host's exit hooks */
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pid;
}

static int wait_until_ready(int control, const struct child *child, const char *command,
			    struct error *err)
{
	struct pollfd fds[] = {{control, POLLIN, 0}, {child->fd, POLLIN, 0}};
	struct progress progress;

	while (poll(fds, ARRAY_SIZE(fds), CHILD_TIMEOUT_MS) < 0 && errno == EINTR)
		continue;

	ssize_t got = recv(control, &progress, sizeof(progress), MSG_DONTWAIT);

	if (got < 0 && errno != EAGAIN && errno != ECONNRESET)
		return fail_errno(err, "cannot hear from the process for %s", command);
	if (got != sizeof(progress))
		return fail(err, ECHILD, "the process for %s ended before it could be traced",
			    command);
	return 0;
}

static int explain(const struct progress *progress, const char *command,
		   const struct sdtrace_spawn_options *options, struct error *err)
{
	if (progress->stage == STAGE_STDIO)
		return fail_system(err, progress->code, "cannot give %s its descriptors", command);
	if (progress->stage == STAGE_DIRECTORY)
		return fail_system(err, progress->code, "cannot run %s in %s", command,
				   options->directory);
	if (progress->code == ENOENT && !strchr(command, '/'))
		return fail(err, ENOENT, "cannot run %s: there is no such command in PATH",
			    command);
	if (progress->code == ENOENT && access(command, F_OK) == 0)
		return fail(err, ENOENT,
			    "cannot run %s: the interpreter that it names does not exist", command);
	return fail_system(err, progress->code, "cannot run %s", command);
}

static int seize_and_exec(struct client *client, int control, const struct child *child,
			  char *const argv[], const struct sdtrace_spawn_options *options,
			  struct error *err)
{
	struct message request = {.type = REQUEST_LAUNCH, .target.pid = child->pid};
	struct progress progress;
	int result = wait_until_ready(control, child, argv[0], err);

	if (result == 0)
		result = client_request(client, request, NULL, -1, err);
	if (result < 0)
		return result;
	/* If the child has ended, the monitor says so. */
	if (send(control, "", 1, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET)
		return fail_errno(err, "cannot tell the process for %s to go on", argv[0]);
	request.type = REQUEST_AWAIT_EXEC;
	result = client_request(client, request, NULL, -1, err);
	if (recv(control, &progress, sizeof(progress), MSG_DONTWAIT) == sizeof(progress))
		return explain(&progress, argv[0], options, err);
	return result;
}

int launch(struct client *client, char *const argv[], const struct sdtrace_spawn_options *options,
	   struct child *out, struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "cannot make a socket for %s", argv[0]);

	AUTO_CLOSE int control = pair[0];
	struct child child = {.pid = fork_child(pair, client->monitor_pid, argv, options),
			      .fd = -1};

	close_fd(&pair[1]);
	if (child.pid < 0)
		return fail_errno(err, "cannot fork for %s", argv[0]);
	child.fd = pidfd_for(child.pid);
	if (child.fd < 0) {
		int code = errno;

		kill(child.pid, SIGKILL);
		waitpid(child.pid, NULL, 0);
		return fail_system(err, code, "cannot open a descriptor for %s", argv[0]);
	}

	int result = seize_and_exec(client, control, &child, argv, options, err);

	if (result < 0)
		child_destroy(&child);
	else
		*out = child;
	return result;
}

/* The child can only be reaped once the monitor, as its tracer, has seen it die. */
void child_destroy(struct child *child)
{
	siginfo_t info;

	pidfd_kill(child->fd);
	if (pidfd_wait(child->fd, CHILD_TIMEOUT_MS))
		while (syscall(SYS_waitid, WAIT_FOR_PIDFD, child->fd, &info, WEXITED, NULL) < 0 &&
		       errno == EINTR)
			continue;
	close_fd(&child->fd);
}
