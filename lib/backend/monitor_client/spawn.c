#include "backend/monitor_client/spawn.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/shortage.h"
#include "ipc/handshake.h"
#include "ipc/protocol.h"
#include "proc/maps.h"
#include "proc/pidfd.h"

#define IN_BUILD_TREE "../libexec/sdtrace/sdtrace-monitor"
#define MIDDLE_STACK ((size_t)256 << 10)

/* ---- Finding the monitor ---- */

/*
 * The monitor's owner is checked, since beside a program in /tmp/x anyone could make /tmp/libexec.
 */
static bool has_trusted_owner(const char *monitor, const char *file)
{
	struct stat found, own;

	return stat(monitor, &found) == 0 &&
	       (found.st_uid == 0 || found.st_uid == geteuid() ||
		(stat(file, &own) == 0 && found.st_uid == own.st_uid));
}

static bool try_from(const char *file, const char *relative, char path[PATH_MAX])
{
	const char *slash = strrchr(file, '/');

	return file[0] == '/' &&
	       snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - file), file, relative) <
		       PATH_MAX &&
	       access(path, X_OK) == 0 && has_trusted_owner(path, file);
}

/* The maps name the library, or the program that it is linked into, by its real, absolute path. */
int monitor_locate(const char *given, char path[PATH_MAX], struct error *err)
{
	static const char *const places[] = {SDTRACE_MONITOR_FROM_LIBDIR,
					     SDTRACE_MONITOR_FROM_BINDIR, IN_BUILD_TREE};
	struct maps maps = {0};
	bool found = false;

	if (given) {
		if (snprintf(path, PATH_MAX, "%s", given) < PATH_MAX && access(path, X_OK) == 0)
			return 0;
		error_set_system(err, errno, "cannot run the monitor %s", given);
		return -ENOPKG;
	}

	int result = maps_read(&maps, getpid(), NULL);
	const struct mapping *own =
		result == 0 ? maps_find(&maps, (uintptr_t)monitor_locate) : NULL;

	for (size_t i = 0; own && !found && !is_shortage(result) && i < ARRAY_SIZE(places); i++) {
		errno = 0;
		found = try_from(own->path, places[i], path);
		result = -errno;
	}
	maps_free(&maps);
	if (is_shortage(result))
		return fail_system(err, -result, "cannot look for the monitor");
	if (found || try_from("/", &SDTRACE_MONITOR_PATH[1], path))
		return 0;
	return fail(
		err, ENOPKG,
		"no sdtrace-monitor that belongs to root, to this user or to the library's owner "
		"is beside the library or at %s; install libsdtrace, or "
		"name it in the monitor_path option",
		SDTRACE_MONITOR_PATH);
}

/* ---- Running the monitor ---- */

struct spawning {
	char *argv[2];
	VEC(char *) envp;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
};

static int run_middle(void *argument)
{
	struct spawning *s = argument;
	pid_t pid;

	return posix_spawn(&pid, s->argv[0], &s->actions, &s->attributes, s->argv, s->envp.items);
}

/*
 * Spawns through a middle process that exits at once, so that the monitor is an orphan. That
 * process has no exit signal, so neither the host's SIGCHLD handler nor its waitpid(-1) ever sees
 * it. With CLONE_VM it shares our memory, however large that is.
 */
static int spawn_detached(struct spawning *s)
{
	char *stack = mmap(NULL, MIDDLE_STACK, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	sigset_t all, before;
	int status = 0;

	if (stack == MAP_FAILED)
		return errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t middle = clone(run_middle, stack + MIDDLE_STACK, CLONE_VM | CLONE_VFORK, s);
	int code = middle < 0 ? errno : 0;

	if (middle > 0 && TEMP_FAILURE_RETRY(waitpid(middle, &status, __WALL)) == middle &&
	    WIFEXITED(status))
		code = WEXITSTATUS(status);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	munmap(stack, MIDDLE_STACK);
	return code;
}

/* What is preloaded into the host has no business in the monitor, and might start another. */
static bool copy_environment(struct spawning *s)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
		    strncmp(*variable, "LD_AUDIT=", strlen("LD_AUDIT=")) != 0 &&
		    !vec_push(&s->envp, *variable))
			return false;
	return vec_push(&s->envp, NULL);
}

/* Returns 0 or a positive errno. Both descriptors lie above the numbers that they are to get. */
static int spawn_with_fds(char *path, int socket_fd, int host_fd)
{
	struct spawning s = {.argv = {path, NULL}};
	sigset_t all;
	int code = ENOMEM;

	sigfillset(&all);
	posix_spawnattr_init(&s.attributes);
	posix_spawnattr_setsigdefault(&s.attributes, &all);
	posix_spawnattr_setflags(&s.attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&s.actions);
	if (copy_environment(&s) &&
	    posix_spawn_file_actions_adddup2(&s.actions, socket_fd, MONITOR_SOCKET_FD) == 0 &&
	    posix_spawn_file_actions_adddup2(&s.actions, host_fd, MONITOR_HOST_FD) == 0)
		code = spawn_detached(&s);
	posix_spawn_file_actions_destroy(&s.actions);
	posix_spawnattr_destroy(&s.attributes);
	vec_free(&s.envp);
	return code;
}

static int move_up(int fd)
{
	int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, MONITOR_HOST_FD + 1);

	close_fd(&fd);
	return moved;
}

int monitor_spawn(char *path, struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "cannot make a socket for the monitor");

	AUTO_CLOSE int ours = move_up(pair[0]);
	AUTO_CLOSE int theirs = move_up(pair[1]);
	AUTO_CLOSE int host_fd = move_up(pidfd_for(getpid()));

	if (ours < 0 || theirs < 0 || host_fd < 0)
		return fail_errno(err, "cannot open descriptors for the monitor%s",
				  errno == ENOSYS ? ", which needs Linux 5.4" : "");

	int result = handshake_begin(ours, err);

	if (result < 0)
		return result;

	int code = spawn_with_fds(path, theirs, host_fd);

	if (code) {
		error_set_system(err, code, "cannot run the monitor %s", path);
		return code == EAGAIN || code == ENOMEM ? -code : -ENOPKG;
	}
	return take_fd(&ours);
}
