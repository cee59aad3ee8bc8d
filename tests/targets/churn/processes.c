/* Roles that make and end threads, processes and libraries, or wait in system calls. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "churn/churn.h"

struct doomed {
	bool at_any_instruction;
	atomic_bool started;
	bool cleaned_up;
};

static void clean_up(struct doomed **doomed)
{
	(*doomed)->cleaned_up = true;
}

static void *await_cancel(void *argument)
{
	struct doomed *doomed __attribute__((cleanup(clean_up))) = argument;

	if (doomed->at_any_instruction)
		pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* NOLINT: the point */
	for (;;) {
		compute(IN_WORKER);
		doomed->started = true;
		if (!doomed->at_any_instruction)
			usleep(50);
	}
	return NULL;
}

static void cancel_step(void)
{
	struct doomed doomed = {.at_any_instruction = random_below(2)};
	pthread_t thread;
	void *result;

	CHECK(pthread_create(&thread, NULL, await_cancel, &doomed) == 0);
	while (!doomed.started)
		usleep(50);
	CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
	CHECK(result == PTHREAD_CANCELED && (doomed.cleaned_up || doomed.at_any_instruction));
}

static void *live_briefly(void *argument)
{
	compute(IN_WORKER);
	return argument;
}

static void thread_step(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, live_briefly, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void expect_success(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	if (status)
		dprintf(STDERR_FILENO, "child %d ended with status %#x\n", child, status);
	CHECK(status == 0);
}

static void fork_step(void)
{
	pid_t child = fork();

	if (child == 0) {
		compute_often(IN_WORKER, 4);
		usleep(random_below(3000));
		compute(IN_WORKER);
		_exit(0);
	}
	expect_success(child);
}

static void exec_step(void)
{
	char name[] = "churn", option[] = EXEC_CHAIN, execs[] = "1";
	pid_t child = 0;

	CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL,
			  (char *[]){name, option, execs, NULL}, environ) == 0);
	expect_success(child);
}

static void library_step(void)
{
	void *library = dlopen(plugin_path, RTLD_NOW);

	CHECK(library != NULL);
	/* It returns its semaphore, which one tracer raises once. */
	CHECK(((int (*)(long))dlsym(library, "plugin_run"))(2) <= 1);
	usleep(random_below(3000));
	CHECK(dlclose(library) == 0);
}

static _Thread_local int epoll_fd;

static void prepare_sleeper(void)
{
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
}

/* It gets no signal, so it must never see EINTR. */
static void sleep_step(void)
{
	struct epoll_event event;
	int64_t start = now_ns();

	CHECK(epoll_wait(epoll_fd, &event, 1, 5) == 0);
	CHECK(usleep(3000) == 0 && now_ns() - start >= 8000000);
}

const struct role process_roles[] = {
	{"canceller", NULL, cancel_step, 2, true},
	{"threads", NULL, thread_step, 1, false},
	{"forks", NULL, fork_step, 1, false},
	{"execs", NULL, exec_step, 1, false},
	{"libraries", NULL, library_step, 1, false},
	{"sleeper", prepare_sleeper, sleep_step, 2, true},
	{NULL},
};
