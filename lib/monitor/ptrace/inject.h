/*
 * Having a target make system calls for us, since no call maps memory in another process.
 *
 * One stopped thread is borrowed. Its registers and its signal mask are saved, all signals are
 * blocked, and it is pointed at a stub: a system-call instruction that we write into spare bytes at
 * the end of the vDSO, or of a file's code. PTRACE_SYSCALL then runs it through one call at a time.
 *
 * The monitor may be killed meanwhile. So after its call, the stub holds code that restores the
 * saved registers and mask, and jumps back to the program. That code only runs if we are gone.
 *
 * A seccomp filter could kill the process for a call of ours, so each is checked first; see
 * seccomp/sandbox.h.
 */
#pragma once

#include "monitor/process/address_space.h"

#define INJECT_TEXT_SIZE 32
#define INJECT_CLONE_SIZE 64 /* the first version of struct clone_args */
#define INJECT_CAVE_SIZE (CALL_STUB_SIZE + INJECT_TEXT_SIZE + INJECT_CLONE_SIZE)

/* Start with {.space = ...}. A thread is borrowed at the first call, and returned at the end. */
struct injection {
	struct address_space *space;
	struct thread *thread;
	pid_t child;		 /* a throw-away child in which calls are tried, or 0 */
	uint64_t child_as_known; /* its pid in the target's namespace */
	struct error failure;	 /* why no thread could be borrowed, or why it was lost */
	struct registers saved;
	struct bytes saved_vectors;
	uint64_t saved_mask;
	uint64_t stub;
	bool prepared;
	bool wrote_stub;
	bool entered;
	uint8_t covered[INJECT_CAVE_SIZE];
};

/*
 * Returns the call's result. A failure, ours or the call's, is a negative errno with a sentence. It
 * is -EPERM unless the thread's seccomp filters are known to allow the call. To learn that, the
 * call may first be made in a forked copy of the process, so it must do no harm to what a fork
 * shares.
 */
int64_t inject(struct injection *injection, const char *name, struct system_call call,
	       struct error *err);

#define INJECT(injection, err, name, ...) \
	inject(injection, #name, (struct system_call){SYS_##name, {__VA_ARGS__}, 0}, err)

/* Fails unless the thread's seccomp filters allow all of these, with no arguments. */
int inject_check(struct injection *injection, const int64_t *numbers, size_t count,
		 struct error *err);

/* Checks calls that any thread may come to make. Each thread has filters of its own. */
int inject_check_every_thread(struct injection *injection, const int64_t *numbers, size_t count,
			      struct error *err);

/* Checks that each thread may make the calls of a trampoline. */
int inject_check_trampolines(struct injection *injection, struct error *err);

/* Settles the address space's limits.questions. Once allowed, they count among those calls. */
void inject_try_questions(struct injection *injection);

/* Puts a short string in the target until the injection ends. Returns its address, or 0. */
uint64_t inject_text(struct injection *injection, const char *text, struct error *err);

/*
 * Ends the injection, and has the thread make this call as soon as it runs, which is to be after
 * its detach. If the call returns, the thread goes on as it was. No filter is consulted.
 */
bool inject_at_detach(struct injection *injection, const struct system_call *call);

/* Makes a memfd in the target. Returns its number there. */
int64_t inject_memfd(struct injection *injection, const char *name, struct error *err);

/* Opens one of the target's descriptors for the monitor. -1 and errno on failure. */
int injection_open_fd(const struct injection *injection, int fd);

/*
 * Makes an undumpable process dumpable for as long as `look` takes, and returns the result of that.
 * Its one thread must be just past an instruction that makes a system call.
 */
int inject_while_dumpable(struct address_space *space, int (*look)(void *context), void *context);

/* Opens the memory of an undumpable child, which has our patches and has not run since its fork. */
int inject_open_undumpable(struct address_space *space);

void injection_end(struct injection *injection);
