/*
 * What the tests of the C API share. tools/test_api.py runs them, and names the backend and the
 * puppet (targets/puppet) in the environment.
 */
#pragma once

#include <errno.h>
#include <sdtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "unit/unit.h"

#define DEADLINE_MS 30000

#define GUARDED "test:guarded"

/* For what a test cannot go on without. Unlike CUnit's assertions it works in any thread. */
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

/* A call on `tracer` that must succeed. */
#define MUST(tracer, call) \
	((call) == 0 ? (void)0 : give_up(__FILE__, __LINE__, sdtrace_error(tracer)))

_Noreturn void give_up(const char *file, int line, const char *why);

char *setting(const char *name);
enum sdtrace_backend backend_under_test(void);
bool kernel_is_under_test(void);

/* `options` may be NULL; its size and backend are filled in. */
struct sdtrace *tracer_new(const struct sdtrace_options *options);

/* ---- The puppet ---- */

struct puppet {
	pid_t pid;
	int input, output;
};

/* Starts one as this process's child, untraced. */
struct puppet puppet_run(void);

/* Starts one through sdtrace_spawn(). It says nothing until the tracer is started. */
struct puppet puppet_spawn(struct sdtrace *tracer, struct sdtrace_spawn_options options);

/* Waits for "ready", and returns the pid that comes with it. */
pid_t puppet_greet(const struct puppet *puppet);

void puppet_tell(const struct puppet *puppet, const char *command);

/* Returns the number that the answer starts with, or 0. */
long puppet_ask(const struct puppet *puppet, const char *command);

/* Closes its input and waits for the end of its output. It is not reaped. */
void puppet_dismiss(struct puppet *puppet);

/* Checks that it is untraced, unpatched and working, then dismisses and reaps it. */
void puppet_finish(struct puppet *puppet);

/* ---- Hits ---- */

/* A set of the puppet's hit numbers, which the tests keep below 64. */
typedef uint64_t hit_set;

hit_set puppet_fire(const struct puppet *puppet, int count);

/* Adds a probe whose hits collect() puts in *seen. */
struct sdtrace_probe *watch(struct sdtrace *tracer, const char *text, hit_set *seen);

/* Puts a hit in its probe's set. A loss or a repeat is fatal. */
void collect(const struct sdtrace_event *event);

/* Collects events up to the next one of a type, and returns that. */
const struct sdtrace_event *collect_until(struct sdtrace *tracer, enum sdtrace_event_type type);

/* Collects events until there are no more. */
void collect_rest(struct sdtrace *tracer);

void stop_and_free(struct sdtrace *tracer);

/* ---- The kernel's view ---- */

long status_number(pid_t pid, const char *key);
bool has_ended(pid_t pid);
bool code_is_patched(pid_t pid);
