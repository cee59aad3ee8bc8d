#include "monitor/workers.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

/* As much as a first thread usually has. DWARF and mangled names are read by recursion. */
#define STACK_SIZE ((size_t)8 << 20)

void workers_init(struct workers *workers)
{
	*workers = (struct workers){.done_fd = -1};
	sem_init(&workers->may_exit, 0, 0);
}

static void *work(void *context)
{
	struct worker *worker = context;

	worker->run(worker->job);
	__atomic_store_n(&worker->is_done, true, __ATOMIC_RELEASE);
	eventfd_write(worker->all->done_fd, 1);
	return NULL;
}

bool worker_thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	if (pthread_attr_init(&attributes) != 0)
		return false;
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	bool has_started = pthread_create(thread, &attributes, run, context) == 0;

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return has_started;
}

bool workers_start(struct workers *workers, void (*run)(void *job), void *job)
{
	struct worker *worker = workers->each;

	if (workers->done_fd < 0)
		workers->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (workers->done_fd < 0 || workers->busy_count == MOST_WORKERS)
		return false;
	while (worker->job)
		worker++;
	*worker = (struct worker){.all = workers, .run = run, .job = job};
	if (!worker_thread_start(&worker->thread, work, worker)) {
		worker->job = NULL;
		return false;
	}
	workers->busy_count++;
	return true;
}

void *workers_take_done(struct workers *workers)
{
	eventfd_t count;

	eventfd_read(workers->done_fd, &count);
	for (struct worker *worker = workers->each; worker < workers->each + MOST_WORKERS;
	     worker++) {
		if (!worker->job || !__atomic_load_n(&worker->is_done, __ATOMIC_ACQUIRE))
			continue;
		pthread_join(worker->thread, NULL);
		workers->busy_count--;
		return take_pointer(worker->job);
	}
	return NULL;
}

bool workers_have_failed(const struct workers *workers)
{
	return __atomic_load_n(&workers->one_exits, __ATOMIC_ACQUIRE);
}

bool workers_wait(struct workers *workers)
{
	if (!workers_have_failed(workers))
		poll(&(struct pollfd){workers->done_fd, POLLIN, 0}, 1, -1);
	return !workers_have_failed(workers);
}

/* Two threads may not be in exit() at once, so the worker's ends the process. */
void workers_close(struct workers *workers)
{
	if (workers_have_failed(workers)) {
		sem_post(&workers->may_exit);
		for (;;)
			pause();
	}
	if (workers->busy_count)
		quick_exit(0); /* exit() would run the libraries' destructors under a worker */
	close_fd(&workers->done_fd);
}

void workers_hold_exit(struct workers *workers)
{
	__atomic_store_n(&workers->one_exits, true, __ATOMIC_RELEASE);
	eventfd_write(workers->done_fd, 1);
	while (sem_wait(&workers->may_exit) < 0)
		continue;
}
