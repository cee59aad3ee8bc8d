/*
 * Threads for work that takes long and touches no target, so that the event loop need not wait for
 * it. Only the monitor's first thread uses ptrace, and only that one calls these functions, but for
 * the last two.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/util.h"

#define MOST_WORKERS 4

struct worker {
	struct workers *all;
	void (*run)(void *job);
	void *job; /* NULL if the worker is free */
	pthread_t thread;
	bool is_done; /* its thread sets this */
};

struct workers {
	struct worker each[MOST_WORKERS];
	size_t busy_count;
	int done_fd;	/* readable once a job is done; -1 until the first has begun */
	bool one_exits; /* a worker's thread is in exit(), and its job will never be done */
	sem_t may_exit;
};

void workers_init(struct workers *workers);

/* Calls `run` in a new thread. False if no worker is free, or there can be no thread. */
bool workers_start(struct workers *workers, void (*run)(void *job), void *job);

/* Returns a job that is done, or NULL. */
void *workers_take_done(struct workers *workers);

/* Waits until a job may be done. Returns false if a worker is in exit(). */
bool workers_wait(struct workers *workers);

bool workers_have_failed(const struct workers *workers);

/* Ends the process if a job is not done, without waiting for it. */
void workers_close(struct workers *workers);

/* Starts a thread that blocks all signals, since they are meant for the event loop. */
bool worker_thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* For an exit handler in a worker's thread. Returns when the first thread has closed the workers.
 */
void workers_hold_exit(struct workers *workers);
