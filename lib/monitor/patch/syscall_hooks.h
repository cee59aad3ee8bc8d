/*
 * Hooks on the system calls that the monitor has to know of. Those change a handler that a trap may
 * reset, move code, limit memory, install a seccomp filter, need ptrace, or turn a shadow stack on.
 *
 * PTRACE_SYSCALL stops a thread at all of its calls, which costs microseconds each. So instead each
 * place that makes such a call gets a hook, which is a patch point without a probe. Its trampoline
 * tests the arguments, and only if they matter does it stop for the monitor. That then follows the
 * thread through the one call with PTRACE_SYSCALL.
 *
 * A hook on a wait never stops. It leaves a note of the time below the stack pointer, where the
 * monitor finds it if tracing interrupts the wait.
 */
#pragma once

#include "jit/syscall_hook.h"
#include "monitor/process/address_space.h"

/* How many system calls may come between a hook and its own, as those of a signal handler do. */
#define HOOK_PATIENCE 128

#define GLIBC_LOADER "ld-linux" /* how its soname starts */

/* Finds a file's hooks, unless it has been searched. False if memory ran out. */
MUST_CHECK bool syscall_hooks_search(struct decoded_file *decoded);

/* The module's hooks. The first call for a file searches it. */
const struct syscall_sites *syscall_hooks_of(struct address_space *space,
					     const struct module *module);

/* Whether the hook is worth a breakpoint, which stops whatever the call and its arguments are. */
bool syscall_hook_may_trap(const struct syscall_site *site, const struct object *object);

/* Fills in what the patch point's trampoline is to do. */
void syscall_hook_describe(struct address_space *space, const struct patch_point *point,
			   struct syscall_hook *out);

/*
 * For a thread at a hook. If the arguments matter, notes that its next call is to be followed, and
 * returns the number of that. Otherwise -1.
 */
int64_t syscall_hooks_on_hit(struct thread *thread, const struct patch_point *point);

/* The same for a thread at the entry of a call that it will make again, without passing a hook. */
int64_t syscall_hooks_expect(struct thread *thread, const struct system_call *call);

/* Why a call with these arguments matters, if it does. */
enum syscall_concern syscall_hooks_concern(const struct system_call *call);

/* When the thread began the wait that it is leaving, in ticks. False if no hook has seen that. */
bool syscall_hooks_wait_began(struct thread *thread, uint64_t *ticks);
