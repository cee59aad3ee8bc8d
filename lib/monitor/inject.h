/* Having a target make system calls for us, while all its threads are stopped. */
#pragma once

#include "monitor/seccomp.h"
#include "monitor/space.h"

#define INJECT_TEXT_SIZE 32

/* Start with {.space = ...}. A thread is borrowed at the first call, and returned at the end. */
struct injection {
	struct space *space;
	struct thread *thread;
	struct seccomp_policy policy;
	struct error failure; /* of the borrowing, which is tried once */
	struct registers saved;
	struct bytes saved_vectors;
	uint64_t saved_mask;
	uint64_t stub;
	bool prepared;
	bool wrote_stub;
	bool entered;
	uint8_t covered[CALL_STUB_SIZE + INJECT_TEXT_SIZE];
};

/* Returns the call's result. A failure, ours or the call's, is a negative errno with a sentence. */
int64_t inject(struct injection *injection, const char *name, struct system_call call,
	       struct error *err);

#define INJECT(injection, err, name, ...) \
	inject(injection, #name, (struct system_call){SYS_##name, {__VA_ARGS__}, 0}, err)

/* Fails unless the thread's seccomp filters allow all of these, with no arguments. */
int inject_check(struct injection *injection, const int64_t *numbers, size_t count,
		 struct error *err);

/* The same for calls that any thread may come to make. Each has filters of its own. */
int inject_check_every_thread(struct injection *injection, const int64_t *numbers, size_t count,
			      struct error *err);

/* Makes a memfd in the target. Returns its number there. */
int64_t inject_memfd(struct injection *injection, const char *name, struct error *err);

/* Opens one of the target's descriptors for the monitor. -1 and errno on failure. */
int injection_open_fd(const struct injection *injection, int fd);

/*
 * The memory of an undumpable child cannot be opened, though it has inherited our patches. This
 * has it lift that for as long as the opening takes. It must not have run since its fork.
 */
int inject_open_undumpable(struct space *space);

void injection_end(struct injection *injection);
