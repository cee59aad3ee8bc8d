/*
 * The rescue handler, and the routines by which hooks work with it. monitor/signal/rescue.h
 * explains the whole. Any number of threads may be in here at once, and none of them waits for
 * another.
 */
#include "runtime/rescue.h"

#include <linux/fcntl.h>
#include <linux/futex.h>
#include <linux/signal.h>
#include <linux/time.h>

#include "runtime/routines/pages.h"

#define SECOND INT64_C(1000000000)

/* A thread that trapped before the breakpoints were taken out finds the handler within this time.
 */
#define GRACE (SECOND / 10)

/* The monitor sets this word in each copy of the runtime, while there are breakpoints. */
extern __attribute__((visibility("hidden"))) const struct rescue *const volatile runtime_rescue;

INLINED int64_t now(void)
{
	struct __kernel_timespec time = {0};

	system_call(__NR_clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&time, 0, 0);
	return time.tv_sec * SECOND + time.tv_nsec;
}

INLINED void set_action(int signal, const struct signal_action *action)
{
	system_call(__NR_rt_sigaction, (uint64_t)signal, (uintptr_t)action, 0,
		    sizeof(action->mask));
}

INLINED bool get_action(int signal, struct signal_action *out)
{
	return system_call(__NR_rt_sigaction, (uint64_t)signal, 0, (uintptr_t)out,
			   sizeof(out->mask)) == 0;
}

/* ---- Taking the breakpoints out ---- */

/* Other code may have been mapped there since, so only the very same instruction is touched. */
INLINED bool restore_site(uint64_t memory_fd, const struct rescue_site *site)
{
	uint64_t size = lesser(site->length, sizeof(site->patched)), code = 0;

	if (!site->runtime_address || !size ||
	    system_call(__NR_pread64, memory_fd, (uintptr_t)&code, size, site->runtime_address) <
		    0 ||
	    code != site->patched)
		return true;
	return system_call(__NR_pwrite64, memory_fd, (uintptr_t)&site->original, TRAP_SIZE,
			   site->runtime_address) == TRAP_SIZE;
}

/* Unlike mprotect(), a write to this file needs no lock, and leaves the maps as they are. */
INLINED void withdraw(const struct rescue *rescue)
{
	static const char path[] = "/proc/thread-self/mem";
	bool is_whole = true;

	if (load_shared(&rescue->withdrawn_at) || !rescue->may_open)
		return;

	int64_t fd = system_call(__NR_openat, (uint64_t)AT_FDCWD, (uintptr_t)path,
				 O_RDWR | O_CLOEXEC, 0);

	if (fd < 0)
		return;
	/* From the end, so that a function's call to unblock signals loses its hook first. */
	for (uint16_t last = 0; last <= 1; last++)
		for (uint32_t i = load_shared(&rescue->site_count); i-- > 0;)
			if (rescue->sites[i].goes_last == last)
				is_whole &= restore_site((uint64_t)fd, &rescue->sites[i]);

	int64_t time = now();

	if (is_whole)
		system_call(__NR_pwrite64, (uint64_t)fd, (uintptr_t)&time, sizeof(time),
			    (uintptr_t)&rescue->withdrawn_at);
	system_call(__NR_close, (uint64_t)fd, 0, 0, 0);
}

/* ---- Taking the handler out, once they are gone ---- */

INLINED void await_grace(const struct rescue *rescue)
{
	static const uint32_t never_changes;

	for (int64_t left;
	     (left = (int64_t)rescue->withdrawn_at + GRACE - now()) > 0 && left <= GRACE;) {
		struct __kernel_timespec timeout = {0, left};

		system_call(__NR_futex, (uintptr_t)&never_changes, FUTEX_WAIT_PRIVATE, 0,
			    (uintptr_t)&timeout);
	}
}

INLINED void withdraw_handler(const struct rescue *rescue)
{
	struct signal_action action = {0};

	await_grace(rescue);
	get_action(SIGTRAP, &action);

	uint64_t index =
		(action.handler - rescue->actions[0].installed.handler) / RESCUE_ENTRY_SIZE;

	if (index < RESCUE_ACTIONS)
		set_action(SIGTRAP, &rescue->actions[index].own);
}

INLINED void withdraw_mask(int signal)
{
	struct signal_action action = {0};

	if (get_action(signal, &action) && handler_mask_reveal(signal, &action))
		set_action(signal, &action);
}

INLINED void withdraw_action(const struct rescue *rescue, int signal)
{
	if (signal == SIGTRAP)
		withdraw_handler(rescue);
	else
		withdraw_mask(signal);
}

/* ---- The handler ---- */

INLINED const struct rescue_site *find_site(const struct rescue *rescue, uint64_t runtime_address)
{
	for (uint32_t i = 0; runtime_address && i < rescue->site_count; i++)
		if (rescue->sites[i].runtime_address == runtime_address)
			return &rescue->sites[i];
	return NULL;
}

/* Returns whether the signal was ours, and not the program's. */
INLINED bool pass_breakpoint(const struct rescue *rescue, const struct trap_info *info,
			     uint64_t *pc)
{
	bool is_claimed = info->code == TRAP_CLAIMED;
	bool is_trap = is_claimed || info->code == TRAP_CODE;

	/* The monitor had moved the thread on before it died. */
	if (is_claimed && *pc != info->claimed_pc)
		return true;

	const struct rescue_site *site = find_site(rescue, *pc - TRAP_SKIP);

	/* A signal of the program's swallows a trap. Then the pc lies inside the instruction. */
	if (!site || !(is_trap || (TRAP_SKIP && site->length > TRAP_SKIP)))
		return is_claimed;
	withdraw(rescue);
	*pc = site->resume ? site->resume : site->runtime_address;
	return is_trap;
}

/* Threads that do not come here keep the stand-in in their masks. */
INLINED void withdraw_if_alone(const struct rescue *rescue, uint64_t *mask)
{
	if (!rescue->is_alone || !load_shared(&rescue->withdrawn_at))
		return;
	for (int signal = 1; signal <= LAST_SIGNAL; signal++)
		withdraw_action(rescue, signal);
	*mask = mask_without_stand_in(*mask);
}

/* The signal stays blocked until the handler returns, so the core shows the program's own state. */
INLINED void act_by_default(const struct rescue *rescue)
{
	set_action(SIGTRAP, &rescue->actions[RESCUE_DEFAULT_ACTION].own);
	system_call(__NR_tgkill, (uint64_t)system_call(__NR_getpid, 0, 0, 0, 0),
		    (uint64_t)system_call(__NR_gettid, 0, 0, 0, 0), SIGTRAP, 0);
}

/* The monitor may have taken the handler out since the signal came, and has then emptied the list.
 */
INLINED void reset_handler(const struct rescue *rescue)
{
	const struct rescue_action *by_default = &rescue->actions[RESCUE_DEFAULT_ACTION];

	if (load_shared(&rescue->site_count))
		set_action(SIGTRAP, &by_default->installed);
	if (!load_shared(&rescue->site_count))
		set_action(SIGTRAP, &by_default->own);
}

/* Does what the kernel would have done for the program's own flags and mask. */
INLINED void prepare_handler(const struct rescue *rescue, const struct signal_action *own,
			     const uint64_t *context)
{
	uint64_t mask =
		context[CONTEXT_MASK] | own->mask | (own->flags & SA_NODEFER ? 0 : MASK_TRAP);

	if (own->flags & SA_RESETHAND)
		reset_handler(rescue);
	system_call(__NR_rt_sigprocmask, SIG_SETMASK, (uintptr_t)&mask, 0, sizeof(mask));
}

_Noreturn void runtime_on_trap(const struct rescue *rescue, const struct trap_info *info,
			       uint64_t *context, uint64_t action);

/* entry.S comes here with all signals blocked. */
_Noreturn void runtime_on_trap(const struct rescue *rescue, const struct trap_info *info,
			       uint64_t *context, uint64_t action)
{
	const struct signal_action *own = &rescue->actions[action].own;

	if (info->code == TRAP_CLAIMED && info->has_mask && info->claimed_pc == context[CONTEXT_PC])
		context[CONTEXT_MASK] = info->mask;
	if (pass_breakpoint(rescue, info, &context[CONTEXT_PC])) {
		withdraw_if_alone(rescue, &context[CONTEXT_MASK]);
		trap_leave(0, info, context);
	}
	/* The kernel does not let a program ignore a trap that an instruction has raised. */
	if (own->handler == HANDLER_IGNORE && info->code <= 0)
		trap_leave(0, info, context);
	if (own->handler <= HANDLER_IGNORE) {
		act_by_default(rescue);
		trap_leave(0, info, context);
	}
	prepare_handler(rescue, own, context);
	trap_leave(own->handler, info, context);
}

/* ---- Hooks, while the monitor lives ---- */

/*
 * Takes the signal of an rt_sigaction() in `held` and its new action in `last`, or in `argument`
 * that they are not known yet. Succeeds if the call could show or undo what the rescue handler
 * needs.
 */
ROUTINE(action_matters)
{
	int signal = (int)call->held;
	struct signal_action action = {0};

	if (!runtime_rescue)
		return false;
	if (call->argument || signal == SIGTRAP)
		return true;
	if (!get_action(signal, &action))
		return false;
	if (handler_mask_reveal(signal, &action))
		return true;

	uint64_t mask = call->last + offsetof(struct signal_action, mask);

	return call->last && page_is_readable(call->link, mask) &&
	       *(const any_word *)pointer_to(mask) & MASK_TRAP;
}

/*
 * Takes the new set of an rt_sigprocmask() in `last`, or in `argument` that it is not known yet.
 * Succeeds if the call could block SIGTRAP, or could show or end that it is blocked.
 */
ROUTINE(mask_matters)
{
	uint64_t mask = 0;

	if (!runtime_rescue)
		return false;
	system_call(__NR_rt_sigprocmask, SIG_BLOCK, 0, (uintptr_t)&mask, sizeof(mask));
	if (call->argument || mask & MASK_STAND_IN)
		return true;
	return call->last && page_is_readable(call->link, call->last) &&
	       *(const any_word *)pointer_to(call->last) & (MASK_TRAP | MASK_STAND_IN);
}

/* ---- Hooks, once it has died ---- */

INLINED bool monitor_is_alive(const struct link *link)
{
	const struct region_header *header = pointer_to(link->header);

	return header && load_shared(&header->alive) & FUTEX_TID_MASK;
}

/* Takes the breakpoints out. Succeeds if they are gone. */
ROUTINE(withdraw_breakpoints)
{
	const struct rescue *rescue = runtime_rescue;

	if (!rescue || monitor_is_alive(call->link))
		return false;
	withdraw(rescue);
	return load_shared(&rescue->withdrawn_at);
}

/*
 * With the breakpoints gone, this gives the program its own action back before it asks for that.
 * Takes the signal in `last`, or in `argument` that all are meant.
 */
ROUTINE(withdraw_actions)
{
	for (int signal = 1; signal <= LAST_SIGNAL; signal++)
		if (call->argument || signal == (int)call->last)
			withdraw_action(runtime_rescue, signal);
	return true;
}

/* With the breakpoints gone, this gives a thread its own mask back before it asks for that. */
ROUTINE(withdraw_stand_in)
{
	uint64_t mask = 0;

	(void)call;
	system_call(__NR_rt_sigprocmask, SIG_BLOCK, 0, (uintptr_t)&mask, sizeof(mask));

	uint64_t own = mask_without_stand_in(mask);

	if (own != mask)
		system_call(__NR_rt_sigprocmask, SIG_SETMASK, (uintptr_t)&own, 0, sizeof(own));
	return true;
}
