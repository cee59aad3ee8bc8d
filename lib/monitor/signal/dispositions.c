#include "monitor/signal/dispositions.h"

#include <sys/syscall.h>

#include "monitor/ptrace/stop_world.h"
#include "monitor/signal/action_calls.h"
#include "monitor/signal/handler_masks.h"
#include "monitor/signal/rescue_area.h"
#include "monitor/signal/trap_mask.h"
#include "proc/status.h"

/* The kernel keeps no other flags. */
#define KNOWN_FLAGS 0xdc000807

static const int signals[RESET_SIGNALS] = {SIGTRAP, SIGBUS, SIGSEGV};

static struct signal_action *action_of(struct process *process, int signal)
{
	for (size_t i = 0; i < RESET_SIGNALS; i++)
		if (signals[i] == signal)
			return &process->actions[i];
	return NULL;
}

static bool is_stood_in_for(const struct process *process, int signal)
{
	return signal == SIGTRAP && process->rescue_start;
}

static bool is_reset(const struct thread *thread, int signal)
{
	const struct signal_action *action = action_of(thread->process, signal);
	struct status status;

	return action &&
	       (action->handler != HANDLER_DEFAULT || is_stood_in_for(thread->process, signal)) &&
	       status_read(thread->tid, &status, NULL) == 0 &&
	       !((status.caught | status.ignored) & signal_bit(signal));
}

static void accept_reset(struct process *process, int signal)
{
	action_of(process, signal)->handler = HANDLER_DEFAULT;
	if (is_stood_in_for(process, signal)) {
		process->rescue_start = 0;
		process->dies_of_trap = true;
	}
}

/* ---- Installing an action ---- */

/* Installs our copy of the program's action, or the rescue handler that stands in for it. */
static int install(struct thread *thread, int signal, struct error *err)
{
	const struct rescue_area *rescue = &thread->space->rescue;
	struct injection injection = {.space = thread->space, .thread = thread};
	bool stands_in = signal == SIGTRAP && rescue->is_active;
	struct signal_action action = *action_of(thread->process, signal);

	if (thread->process->hides_handler_masks)
		handler_mask_hide(signal, &action);

	int result = action_set(&injection, signal, &action, stands_in, err);

	injection_end(&injection);
	if (result == 0 && signal == SIGTRAP)
		thread->process->rescue_start = stands_in ? rescue->start : 0;
	return result;
}

static void install_trap_or_warn(struct thread *thread)
{
	struct error err;

	if (install(thread, SIGTRAP, &err) < 0 && err.code != ESRCH)
		host_warn(&thread->monitor->host, thread->process->pid,
			  "the action for SIGTRAP cannot be changed: %s", err.text);
}

/* ---- Keeping the copy ---- */

static void learn_through(struct thread *thread)
{
	struct injection injection = {.space = thread->space, .thread = thread};
	struct process *process = thread->process;
	struct signal_action *trap = action_of(process, SIGTRAP);
	struct status status;

	/* An exec keeps a signal ignored, but has reset the handler that stood in for that. */
	bool was_ignored = process->rescue_start && trap->handler == HANDLER_IGNORE;

	if (thread_status(thread, &status, NULL) < 0 || !thread_registers(thread))
		return;
	process->knows_actions = true;
	process->rescue_start = 0;
	process->dies_of_trap = process->hides_handler_masks = false;
	for (size_t i = 0; i < RESET_SIGNALS; i++) {
		struct signal_action *action = &process->actions[i];

		*action = (struct signal_action){.handler = status.ignored & signal_bit(signals[i])
								    ? HANDLER_IGNORE
								    : HANDLER_DEFAULT};
		if (status.caught & signal_bit(signals[i]) &&
		    !action_ask(&injection, signals[i], action))
			action->handler = HANDLER_UNKNOWN;
		handler_mask_reveal(signals[i], action);
	}
	injection_end(&injection);
	if (was_ignored)
		trap->handler = HANDLER_IGNORE;
	/* A monitor that has died may have left its handler. */
	if (was_ignored || rescue_area_own_action(thread->space, trap))
		install_trap_or_warn(thread);
}

void dispositions_learn(struct address_space *space)
{
	/*
	 * Beside a kernel backend the monitor has no hooks, by which to keep the copy up to date.
	 */
	if (space->monitor->mode.assisting)
		return;
	trap_mask_reveal_all(space);
	vec_each(thread, &space->threads)
		(*thread)->process->knows_actions = false;
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		thread_get_mask(thread, &thread->known_mask);
		if (!thread->process->knows_actions && thread_can_be_borrowed(thread))
			learn_through(thread);
	}
}

void dispositions_inherit(const struct thread *parent, struct thread *child)
{
	memcpy(child->process->actions, parent->process->actions, sizeof(child->process->actions));
	child->process->rescue_start = parent->process->rescue_start;
	trap_mask_inherit(parent, child);
	handler_masks_inherit(parent, child);
	/* Another thread's trap may have come just before the fork. */
	for (size_t i = 0;
	     (child->space != parent->space || child->process->rescue_start) && i < RESET_SIGNALS;
	     i++) {
		if (is_reset(child, signals[i])) {
			child->process->was_born_reset = true;
			stop_world(child->space, WORK_HANDLERS);
		}
	}
}

static void keep(struct signal_action *copy, const struct signal_action *action)
{
	*copy = (struct signal_action){action->handler, action->flags & KNOWN_FLAGS,
				       action->restorer, action->mask & ~MASK_UNBLOCKABLE};
}

static void show_own_action(const struct address_space *space, uint64_t place)
{
	struct signal_action shown;

	if (place && address_space_read(space, place, &shown, sizeof(shown)) &&
	    rescue_area_own_action(space, &shown))
		address_space_write(space, place, &shown, sizeof(shown));
}

/* The new action is read before the call, which may write the old one to the same place. */
void dispositions_on_system_call(struct thread *thread, const struct system_call *call,
				 bool is_exit)
{
	struct address_space *space = thread->space;
	int signal = (int)call->arguments[0];

	if (!is_exit && !address_space_read(space, call->arguments[1], &thread->next_action,
					    sizeof(thread->next_action)))
		thread->next_action.handler = HANDLER_UNKNOWN;
	if (!is_exit || call->result != 0)
		return;

	struct signal_action *copy = action_of(thread->process, signal);

	handler_masks_on_call(thread, signal, call->arguments[1] ? &thread->next_action : NULL,
			      call->arguments[2]);
	if (!copy)
		return;
	if (call->arguments[1])
		keep(copy, &thread->next_action);
	if (!is_stood_in_for(thread->process, signal))
		return;
	show_own_action(space, call->arguments[2]);
	if (call->arguments[1]) {
		thread->process->rescue_start = 0;
		stop_world(space, WORK_HANDLERS);
	}
}

/* ---- The rescue handler ---- */

/* The status in /proc has not shown the rest of an action that is no handler. */
static void complete_copy(struct thread *thread)
{
	struct injection injection = {.space = thread->space, .thread = thread};
	struct signal_action action;

	if (thread_registers(thread) && action_ask(&injection, SIGTRAP, &action)) {
		rescue_area_own_action(thread->space, &action);
		*action_of(thread->process, SIGTRAP) = action;
	}
	injection_end(&injection);
}

void dispositions_follow_rescue(struct address_space *space)
{
	uint64_t wanted = space->rescue.is_active ? space->rescue.start : 0;
	pid_t tried = 0;

	vec_each(each, &space->threads) {
		struct thread *thread = *each;
		struct process *process = thread->process;

		if (process->rescue_start == wanted || process->pid == tried ||
		    (wanted && process->dies_of_trap) || !thread_can_be_borrowed(thread))
			continue;
		tried = process->pid;
		complete_copy(thread);
		install_trap_or_warn(thread);
	}
	handler_masks_follow(space);
}

bool dispositions_own_trap(struct thread *thread, struct signal_action *out)
{
	*out = *action_of(thread->process, SIGTRAP);
	return thread->process->rescue_start;
}

void dispositions_set_trap(struct thread *thread, const struct signal_action *action)
{
	keep(action_of(thread->process, SIGTRAP), action);
	install_trap_or_warn(thread);
}

bool dispositions_ignore(const struct thread *thread, const siginfo_t *info)
{
	return is_stood_in_for(thread->process, info->si_signo) && !signal_is_fault(info) &&
	       action_of(thread->process, SIGTRAP)->handler == HANDLER_IGNORE;
}

/* ---- Signals ---- */

/*
 * The kernel has unblocked the signal, and where it had no handler nothing shows that. So go by the
 * mask that the thread last had, if it is otherwise the same, or else by the other faults: a
 * program that blocks all of those blocks everything.
 */
static bool seems_blocked(const struct thread *thread, uint64_t mask, int signal)
{
	uint64_t bit = signal_bit(signal);
	uint64_t faults = signal_bit(SIGTRAP) | signal_bit(SIGBUS) | signal_bit(SIGSEGV) |
			  signal_bit(SIGILL) | signal_bit(SIGFPE);

	if ((thread->known_mask | bit) == (mask | bit))
		return thread->known_mask & bit;
	return ((mask | bit) & faults) == faults;
}

static void block(struct thread *thread, uint64_t mask, int signal)
{
	thread->known_mask = mask | signal_bit(signal);
	trap_mask_set(thread, thread->known_mask);
}

/*
 * Reading /proc takes as long as the rest of a hit. Where only the rescue handler is at stake, it
 * is enough that the thread has trapped with this very mask before, and that nothing was reset.
 */
static bool is_known_harmless(struct thread *thread, int signal)
{
	uint64_t mask, before = thread->harmless_mask;

	if (!is_stood_in_for(thread->process, signal) ||
	    action_of(thread->process, signal)->handler != HANDLER_DEFAULT ||
	    !thread_get_mask(thread, &mask) || mask & MASK_STAND_IN)
		return false;
	thread->harmless_mask = mask | MASK_TRAP; /* so that it is never 0 */
	return thread->harmless_mask == before;
}

bool dispositions_on_trap(struct thread *thread, int signal)
{
	const struct signal_action *action = action_of(thread->process, signal);
	uint64_t mask;

	if (!action || is_known_harmless(thread, signal))
		return false;
	if (is_reset(thread, signal)) {
		thread->harmless_mask = 0;
		thread->trapped_with = signal;
		thread->process->ever_reset |= signal_bit(signal);
		stop_world(thread->space, WORK_HANDLERS);
		return true;
	}
	if (action->handler != HANDLER_DEFAULT || is_stood_in_for(thread->process, signal) ||
	    !thread_get_mask(thread, &mask) || !seems_blocked(thread, mask, signal))
		return false;
	block(thread, mask, signal);
	return true;
}

bool dispositions_are_at_risk(const struct thread *thread, int signal)
{
	return thread->process->ever_reset & signal_bit(signal) &&
	       thread->process->thread_count > 1;
}

void dispositions_resend(struct thread *thread, int signal)
{
	thread->owed_signal = signal;
	stop_world(thread->space, WORK_HANDLERS);
}

bool dispositions_admit(struct thread *thread, const siginfo_t *info)
{
	int signal = info->si_signo;
	const struct armed *armed = &thread->space->armed;
	struct signal_action *action = action_of(thread->process, signal);

	if ((signal == SIGTRAP ? armed->has_breakpoints : armed->trampolines.count > 0) &&
	    is_reset(thread, signal)) {
		/* A fault comes again by itself. A trap is behind the thread already. */
		dispositions_resend(thread,
				    signal_is_fault(info) && signal != SIGTRAP ? 0 : signal);
		return false;
	}
	/* The rescue handler will make way for the default action, and send the signal again. */
	if (is_stood_in_for(thread->process, signal) && action->handler <= HANDLER_IGNORE)
		accept_reset(thread->process, signal);
	if (action && action->handler != HANDLER_IGNORE && action->flags & SA_RESETHAND)
		action->handler = HANDLER_DEFAULT;
	return true;
}

/* ---- Mending ---- */

static size_t count_trapped(const struct address_space *space, const struct process *process,
			    int signal)
{
	size_t count = 0;

	vec_each(thread, &space->threads)
		count += (*thread)->process == process && (*thread)->trapped_with == signal;
	return count;
}

/*
 * A handler is only reset if the signal is blocked. So if just one thread has trapped, that is the
 * one which had it blocked.
 */
static void block_again(struct address_space *space, struct process *process, int signal)
{
	bool is_certain = (action_of(process, signal)->handler != HANDLER_IGNORE ||
			   is_stood_in_for(process, signal)) &&
			  count_trapped(space, process, signal) == 1;
	uint64_t mask;

	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->process != process || thread->trapped_with != signal)
			continue;
		thread->trapped_with = 0;
		if (thread_get_mask(thread, &mask) &&
		    (is_certain || seems_blocked(thread, mask, signal)))
			block(thread, mask, signal);
	}
}

static void put_back(struct thread *thread, int signal)
{
	struct error err;

	if (install(thread, signal, &err) == 0 || err.code == ESRCH)
		return;
	if (action_of(thread->process, signal)->handler != HANDLER_DEFAULT)
		host_warn(&thread->monitor->host, thread->process->pid,
			  "a probe has made the kernel reset the handler of signal %d, which was "
			  "blocked or ignored, and it cannot be put back: %s",
			  signal, err.text);
	accept_reset(thread->process, signal);
}

/* With no trap of ours to blame, the program's own fault has met the blocked signal. */
static void mend_through(struct thread *thread)
{
	struct process *process = thread->process;

	for (size_t i = 0; i < RESET_SIGNALS; i++) {
		int signal = signals[i];
		bool is_ours =
			count_trapped(thread->space, process, signal) || process->was_born_reset;

		block_again(thread->space, process, signal);
		if (!is_reset(thread, signal))
			continue;
		if (is_ours)
			put_back(thread, signal);
		else
			accept_reset(process, signal);
	}
	process->was_born_reset = false;
}

void dispositions_mend(struct address_space *space)
{
	pid_t mended = 0;

	vec_each(thread, &space->threads) {
		if ((*thread)->process->pid != mended && thread_can_be_borrowed(*thread)) {
			mended = (*thread)->process->pid;
			mend_through(*thread);
		}
	}
	dispositions_follow_rescue(space);
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->owed_signal)
			syscall(SYS_tgkill, thread->process->pid, thread->tid, thread->owed_signal);
		thread->owed_signal = 0;
	}
}
