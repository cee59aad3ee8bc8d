/* What the parts of the churn target share. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "target.h"

#include "churn/facts.h"

/* A worker does its role's step over and over, with a rest after each. */
struct role {
	const char *name;
	void (*prepare)(void); /* once in each of its threads; may be NULL */
	void (*step)(void);
	int share;    /* threads of 64 */
	bool is_wild; /* it needs a living monitor, for a fault, a step or a restart */
};

extern const struct role signal_roles[], process_roles[];
extern const char *plugin_path;

/* How many fit on an alternate stack. A breakpoint takes one once the monitor has died. */
extern size_t signal_frames;

/* Runs all the probed code once, and checks every result. Async-signal-safe. */
void compute(enum context context);
void compute_often(enum context context, unsigned int most);

/* The marker alone, which needs next to no stack. */
void fire(enum context context, uint64_t stamp);

/* Later than any that the thread has had for that context. */
uint64_t next_stamp(enum context context);
unsigned int random_below(unsigned int limit);

/* With a page without access below it. */
char *guarded_memory(size_t size);

/* The first argument of a child that is only to compute and exec again. */
#define EXEC_CHAIN "--exec-chain"
