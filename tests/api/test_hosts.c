/* The library as a guest of programs that have their own ideas about signals and children. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "stage.h"

struct session {
	struct sdtrace *tracer;
	struct puppet puppet;
	hit_set seen, fired;
	bool may_lose_status;
};

static void launch(struct session *session)
{
	session->tracer = tracer_new(NULL);
	session->may_lose_status = false;
	watch(session->tracer, GUARDED, &session->seen);
	session->puppet = puppet_spawn(session->tracer, (struct sdtrace_spawn_options){0});
	MUST(session->tracer, sdtrace_start(session->tracer));
	puppet_greet(&session->puppet);
	session->fired = puppet_fire(&session->puppet, 3);
}

static void let_exit(struct session *session)
{
	session->fired |= puppet_fire(&session->puppet, 3);
	puppet_tell(&session->puppet, "exit 42");
	puppet_dismiss(&session->puppet);
}

/* The answer to PIDFD_GET_INFO has a bit for that, once the process is gone. */
static bool kernel_keeps_exit_status(void)
{
	uint64_t info[8] = {1U << 3};
	pid_t child = fork();

	REQUIRE(child >= 0);
	if (child == 0)
		_exit(0);

	int fd = (int)syscall(SYS_pidfd_open, child, 0);

	REQUIRE(fd >= 0 && waitpid(child, NULL, 0) == child);

	bool keeps = ioctl(fd, _IOWR(0xff, 11, info), info) == 0 && info[0] & 1U << 3;

	close(fd);
	return keeps;
}

/* Whether the status of a command that is reaped at once may be lost. */
static bool reaping_loses_status(void)
{
	return backend_under_test() == SDTRACE_BACKEND_TRACEFS && !kernel_keeps_exit_status();
}

static void expect_exit(struct session *session)
{
	const struct sdtrace_event *event = collect_until(session->tracer, SDTRACE_EVENT_EXIT);

	REQUIRE(event->pid == session->puppet.pid && event->signal == 0);
	REQUIRE(event->status == 42 || (session->may_lose_status && event->status == -1));
	collect_rest(session->tracer);
	sdtrace_free(session->tracer);
	REQUIRE(session->seen == session->fired);
}

static void whole_session(bool may_lose_status)
{
	struct session session;

	launch(&session);
	session.may_lose_status = may_lose_status;
	let_exit(&session);
	expect_exit(&session);
}

static bool has_no_child(void)
{
	return waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD;
}

static void ignores_sigchld(void)
{
	bool may_lose_status = reaping_loses_status();

	signal(SIGCHLD, SIG_IGN);
	whole_session(may_lose_status);
	CU_ASSERT(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

static void calls_waitpid_for_any_child(void)
{
	struct session session;
	int status;

	launch(&session);
	session.may_lose_status = reaping_loses_status();
	CU_ASSERT(waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL) == 0);
	let_exit(&session);
	CU_ASSERT(waitpid(-1, &status, __WALL) == session.puppet.pid);
	CU_ASSERT(WIFEXITED(status) && WEXITSTATUS(status) == 42);
	CU_ASSERT(has_no_child());
	expect_exit(&session);
}

static void reap_everything(int signal_number)
{
	int saved = errno;

	(void)signal_number;
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	errno = saved;
}

static void reaps_in_a_handler(void)
{
	struct sigaction action = {.sa_handler = reap_everything};
	bool may_lose_status = reaping_loses_status();

	REQUIRE(sigaction(SIGCHLD, &action, NULL) == 0);
	for (int i = 0; i < 5; i++)
		whole_session(may_lose_status);
	CU_ASSERT(signal(SIGCHLD, SIG_DFL) == reap_everything);
}

static void keeps_its_other_children(void)
{
	struct puppet own = puppet_run();
	int status;

	puppet_tell(&own, "exit 9");
	puppet_dismiss(&own);
	whole_session(false);
	CU_ASSERT(waitpid(own.pid, &status, 0) == own.pid && WEXITSTATUS(status) == 9);
	CU_ASSERT(has_no_child());
}

static void forks_and_frees_in_the_child(void)
{
	struct session session;
	int status;

	launch(&session);

	pid_t child = fork();

	if (child == 0) {
		sdtrace_free(session.tracer);
		_exit(0);
	}
	CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
	CU_ASSERT(puppet_ask(&session.puppet, "semaphore") == 1);
	let_exit(&session);
	expect_exit(&session);
}

/* The grandchild holds every descriptor of the dead host, so no socket is closed by the death. */
static void dies_and_leaves_a_fork_behind(void)
{
	struct puppet puppet = puppet_run();
	int armed[2], release[2];
	char byte;

	REQUIRE(pipe(armed) == 0 && pipe(release) == 0);

	pid_t host = fork();

	if (host == 0) {
		struct sdtrace *tracer = tracer_new(NULL);

		close(release[1]);
		MUST(tracer, sdtrace_add(tracer, GUARDED, NULL));
		MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
		MUST(tracer, sdtrace_start(tracer));
		if (fork() == 0)
			REQUIRE(write(armed[1], "", 1) == 1);
		_exit((int)read(release[0], &byte, 1));
	}
	close(armed[1]);
	REQUIRE(read(armed[0], &byte, 1) == 1);

	pid_t monitor = (pid_t)status_number(puppet.pid, "TracerPid");

	REQUIRE(monitor > 0 && kill(host, SIGKILL) == 0 && waitpid(host, NULL, 0) == host);
	CU_ASSERT(has_ended(monitor));
	close(armed[0]);
	close(release[0]);
	close(release[1]);
	puppet_finish(&puppet);
}

static void *many_sessions(void *start)
{
	pthread_barrier_wait(start);
	for (int i = 0; i < 10; i++)
		whole_session(false);
	return NULL;
}

static void runs_two_tracers_on_two_threads(void)
{
	pthread_barrier_t start;
	pthread_t thread;

	pthread_barrier_init(&start, NULL, 2);
	REQUIRE(pthread_create(&thread, NULL, many_sessions, &start) == 0);
	many_sessions(&start);
	pthread_join(thread, NULL);
	CU_ASSERT(has_no_child());
}

static void *launch_in_thread(void *session)
{
	launch(session);
	return NULL;
}

/* A parent-death signal, or anything else tied to the launching thread, would end the session. */
static void starts_on_a_thread_that_then_ends(void)
{
	struct session session;
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, launch_in_thread, &session) == 0);
	pthread_join(thread, NULL);
	let_exit(&session);
	expect_exit(&session);
	CU_ASSERT(has_no_child());
}

/* One turn of an event loop. Returns what the last sdtrace_next() did. */
static int turn(int epoll, struct sdtrace *tracer)
{
	const struct sdtrace_event *event;
	struct epoll_event ready;
	int result;

	REQUIRE(epoll_wait(epoll, &ready, 1, DEADLINE_MS) == 1);
	while ((result = sdtrace_next(tracer, 0, &event)) == 1)
		collect(event);
	REQUIRE(result == 0 || result == -EAGAIN);
	return result;
}

static void drive_from_epoll(uint32_t events)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct session session;

	launch(&session);
	REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, sdtrace_fd(session.tracer),
			  &(struct epoll_event){.events = events}) == 0);
	for (int i = 0; i < 4; i++) {
		while (session.seen != session.fired)
			REQUIRE(turn(epoll, session.tracer) == -EAGAIN);
		session.fired |= puppet_fire(&session.puppet, 1);
	}
	let_exit(&session);
	while (turn(epoll, session.tracer) != 0)
		continue;
	CU_ASSERT(session.seen == session.fired);
	sdtrace_free(session.tracer);
	close(epoll);
}

static void drives_the_descriptor_from_epoll(void)
{
	drive_from_epoll(EPOLLIN);
}

static void drives_the_descriptor_edge_triggered(void)
{
	drive_from_epoll(EPOLLIN | EPOLLET);
}

static struct sdtrace *sleeping_tracer;

static void wake_from_handler(int signal_number)
{
	(void)signal_number;
	sdtrace_wake(sleeping_tracer); /* NOLINT: it is async-signal-safe */
}

static void *wake_from_thread(void *unused)
{
	sdtrace_wake(sleeping_tracer);
	return unused;
}

static int next_without_event(struct sdtrace *tracer, int timeout_ms)
{
	const struct sdtrace_event *event;
	int result;

	while ((result = sdtrace_next(tracer, timeout_ms, &event)) == 1)
		collect(event);
	return result;
}

static void wakes_a_waiting_reader(void)
{
	struct session session;
	pthread_t thread;

	launch(&session);
	sleeping_tracer = session.tracer;

	sdtrace_wake(session.tracer);
	CU_ASSERT(next_without_event(session.tracer, -1) == -EINTR);
	CU_ASSERT(next_without_event(session.tracer, 0) == -EAGAIN);
	CU_ASSERT(next_without_event(session.tracer, 10) == -EAGAIN);

	for (int i = 0; i < 100; i++) {
		REQUIRE(pthread_create(&thread, NULL, wake_from_thread, NULL) == 0);
		CU_ASSERT(next_without_event(session.tracer, -1) == -EINTR);
		pthread_join(thread, NULL);
	}

	signal(SIGALRM, wake_from_handler);
	ualarm(10000, 0);
	CU_ASSERT(next_without_event(session.tracer, -1) == -EINTR);
	signal(SIGALRM, SIG_DFL);

	let_exit(&session);
	expect_exit(&session);
}

static void *cancel_from_thread(void *tracer)
{
	sdtrace_cancel_start(tracer);
	return NULL;
}

/* The thread races the start, so either may win. */
static void cancels_a_start(void)
{
	struct puppet puppet = puppet_run();

	for (int round = 0; round < 6; round++) {
		struct sdtrace *tracer = tracer_new(NULL);
		pthread_t thread;
		hit_set seen = 0;

		MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
		watch(tracer, GUARDED, &seen);
		if (round == 0)
			sdtrace_cancel_start(tracer);
		REQUIRE(pthread_create(&thread, NULL, cancel_from_thread, tracer) == 0);

		int result = sdtrace_start(tracer);

		pthread_join(thread, NULL);
		CU_ASSERT(result == -ECANCELED || (result == 0 && round > 0));
		CU_ASSERT(result == 0 || !code_is_patched(puppet.pid));
		sdtrace_free(tracer);
	}
	puppet_finish(&puppet);
}

static void cancels_nothing_after_the_start(void)
{
	struct puppet puppet = puppet_run();
	struct sdtrace *tracer = tracer_new(NULL);
	hit_set seen = 0;

	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	sdtrace_cancel_start(tracer);
	watch(tracer, GUARDED, &seen);

	hit_set fired = puppet_fire(&puppet, 3);

	stop_and_free(tracer);
	CU_ASSERT(seen == fired);
	puppet_finish(&puppet);
}

/* Counts descriptors, or only those that exec would keep. */
static int count_descriptors(bool inheritable)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++) {
		int flags = fcntl(fd, F_GETFD);

		count += flags >= 0 && !(inheritable && (flags & FD_CLOEXEC));
	}
	return count;
}

static bool maps_mention(const char *word)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[4096];
	bool found = false;

	REQUIRE(maps);
	while (fgets(line, sizeof(line), maps))
		found |= strstr(line, word) != NULL;
	fclose(maps);
	return found;
}

static void is_left_as_it_was(void)
{
	int all = count_descriptors(false), inheritable = count_descriptors(true);
	long threads = status_number(getpid(), "Threads");
	struct sigaction before[NSIG] = {0}, now;
	struct session session;
	sigset_t mask;

	for (int i = 1; i < NSIG; i++)
		sigaction(i, NULL, &before[i]);
	launch(&session);
	collect_until(session.tracer, SDTRACE_EVENT_HIT);

	pid_t monitor = (pid_t)status_number(session.puppet.pid, "TracerPid");

	CU_ASSERT(count_descriptors(true) == inheritable);
	CU_ASSERT(status_number(getpid(), "Threads") == threads);
	for (int i = 1; i < NSIG; i++)
		CU_ASSERT(sigaction(i, NULL, &now) != 0 || now.sa_handler == before[i].sa_handler);
	CU_ASSERT(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigisemptyset(&mask));

	let_exit(&session);
	expect_exit(&session);
	CU_ASSERT(count_descriptors(false) == all);
	CU_ASSERT(!maps_mention("sdtrace-rings"));
	CU_ASSERT(has_no_child());
	CU_ASSERT(kernel_is_under_test() ? monitor == 0 : monitor > 0 && has_ended(monitor));
}

static void lends_the_monitor_no_descriptor(void)
{
	struct sdtrace *tracer;
	struct puppet puppet = puppet_run();
	int ends[2];

	REQUIRE(pipe(ends) == 0);
	tracer = tracer_new(NULL);
	MUST(tracer, sdtrace_attach(tracer, puppet.pid, NULL));
	MUST(tracer, sdtrace_start(tracer));
	close(ends[1]);
	CU_ASSERT(poll(&(struct pollfd){.fd = ends[0]}, 1, DEADLINE_MS) == 1);
	close(ends[0]);
	stop_and_free(tracer);
	puppet_finish(&puppet);
}

/* With SIGPIPE at its default, a careless write to the dead monitor would end this program. */
static void outlives_the_monitor(void)
{
	struct session session;

	launch(&session);

	pid_t monitor = (pid_t)status_number(session.puppet.pid, "TracerPid");

	REQUIRE(monitor > 0 && kill(monitor, SIGKILL) == 0 && has_ended(monitor));
	CU_ASSERT(sdtrace_pause(session.tracer) < 0);
	CU_ASSERT(strstr(sdtrace_error(session.tracer), "monitor") != NULL);
	CU_ASSERT(next_without_event(session.tracer, DEADLINE_MS) != -EAGAIN);
	CU_ASSERT(session.seen == session.fired);
	sdtrace_free(session.tracer);
	puppet_dismiss(&session.puppet);
	waitpid(session.puppet.pid, NULL, 0);
}

int main(void)
{
	static const CU_TestInfo tests[] = {
		TEST(is_left_as_it_was),
		TEST(ignores_sigchld),
		TEST(calls_waitpid_for_any_child),
		TEST(reaps_in_a_handler),
		TEST(keeps_its_other_children),
		TEST(forks_and_frees_in_the_child),
		TEST(runs_two_tracers_on_two_threads),
		TEST(starts_on_a_thread_that_then_ends),
		TEST(drives_the_descriptor_from_epoll),
		TEST(drives_the_descriptor_edge_triggered),
		TEST(wakes_a_waiting_reader),
		TEST(cancels_a_start),
		TEST(cancels_nothing_after_the_start),
		TEST(lends_the_monitor_no_descriptor),
		/* The rest are of the monitor as a tracer. */
		TEST(dies_and_leaves_a_fork_behind),
		TEST(outlives_the_monitor),
	};

	return unit_run("hosts", tests,
			sizeof(tests) / sizeof(tests[0]) - (kernel_is_under_test() ? 2 : 0));
}
