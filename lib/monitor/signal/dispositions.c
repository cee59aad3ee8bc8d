#include "monitor/signal/dispositions.h"

#include <assert.h>
#include <sys/syscall.h>

#include "monitor/ptrace/inject.h"
#include "monitor/ptrace/stop_world.h"
#include "proc/status.h"

#define DEFAULT 0
#define IGNORED 1
#define UNKNOWN UINT64_MAX /* there is a handler, but the process could not be asked which */

#define FAR_BELOW_RED_ZONE 512

static const int signals[RESET_SIGNALS] = {SIGTRAP, SIGBUS, SIGSEGV};

static struct signal_action *action_of(struct process *process, int signal)
{
	for (size_t i = 0; i < RESET_SIGNALS; i++)
		if (signals[i] == signal)
			return &process->actions[i];
	return NULL;
}

static bool is_reset(const struct thread *thread, int signal)
{
	const struct signal_action *action = action_of(thread->process, signal);
	struct status status;

	return action && action->handler != DEFAULT &&
	       status_read(thread->tid, &status, NULL) == 0 &&
	       !((status.caught | status.ignored) & signal_bit(signal));
}

static bool can_be_borrowed(struct thread *thread)
{
	return thread->state == THREAD_PARKED && !thread_is_kernel_worker(thread);
}

/* ---- Keeping the copy ---- */

static bool ask(struct injection *injection, int signal, struct signal_action *out)
{
	struct address_space *space = injection->space;
	uint64_t sp = registers_sp(&injection->thread->registers);
	uint64_t place = align_down(sp - FAR_BELOW_RED_ZONE, sizeof(uint64_t));
	struct signal_action covered;

	if (!address_space_read(space, place, &covered, sizeof(covered)))
		return false;

	bool is_known = INJECT(injection, NULL, rt_sigaction, (uint64_t)signal, 0, place,
			       sizeof(out->mask)) == 0 &&
			address_space_read(space, place, out, sizeof(*out));

	address_space_write(space, place, &covered, sizeof(covered));
	return is_known;
}

static void learn_through(struct thread *thread)
{
	struct injection injection = {.space = thread->space, .thread = thread};
	struct status status;

	if (status_read(thread->tid, &status, NULL) < 0 || !thread_registers(thread))
		return;
	thread->process->knows_actions = true;
	for (size_t i = 0; i < RESET_SIGNALS; i++) {
		struct signal_action *action = &thread->process->actions[i];

		*action = (struct signal_action){
			.handler = status.ignored & signal_bit(signals[i]) ? IGNORED : DEFAULT};
		if (status.caught & signal_bit(signals[i]) && !ask(&injection, signals[i], action))
			action->handler = UNKNOWN;
	}
	injection_end(&injection);
}

void dispositions_learn(struct address_space *space)
{
	/*
	 * Beside a kernel backend the monitor has no hooks, by which to keep the copy up to date.
	 */
	if (space->monitor->mode.assisting)
		return;
	vec_each(thread, &space->threads)
		(*thread)->process->knows_actions = false;
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		thread_get_mask(thread, &thread->known_mask);
		if (!thread->process->knows_actions && can_be_borrowed(thread))
			learn_through(thread);
	}
}

void dispositions_inherit(const struct thread *parent, struct thread *child)
{
	memcpy(child->process->actions, parent->process->actions, sizeof(child->process->actions));
	/* Another thread's trap may have come just before the fork. */
	for (size_t i = 0; child->space != parent->space && i < RESET_SIGNALS; i++) {
		if (is_reset(child, signals[i])) {
			child->process->was_born_reset = true;
			stop_world(child->space, WORK_HANDLERS);
		}
	}
}

/* The new action is read before the call, which may write the old one to the same place. */
void dispositions_on_system_call(struct thread *thread, const struct system_call *call,
				 bool is_exit)
{
	struct signal_action *action = action_of(thread->process, (int)call->arguments[0]);

	if (!is_exit && !address_space_read(thread->space, call->arguments[1], &thread->next_action,
					    sizeof(thread->next_action)))
		thread->next_action.handler = UNKNOWN;
	if (is_exit && call->result == 0)
		*action = thread->next_action;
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
	thread_set_mask(thread, thread->known_mask);
}

bool dispositions_on_trap(struct thread *thread, int signal)
{
	const struct signal_action *action = action_of(thread->process, signal);
	uint64_t mask;

	if (!action)
		return false;
	if (is_reset(thread, signal)) {
		thread->trapped_with = signal;
		thread->process->ever_reset |= signal_bit(signal);
		stop_world(thread->space, WORK_HANDLERS);
		return true;
	}
	if (action->handler != DEFAULT || !thread_get_mask(thread, &mask) ||
	    !seems_blocked(thread, mask, signal))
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
	if (action && action->handler != IGNORED && action->flags & SA_RESETHAND)
		action->handler = DEFAULT;
	return true;
}

/* ---- Mending ---- */

static void install(struct thread *thread, int signal, struct signal_action *action)
{
	static_assert(sizeof(*action) <= INJECT_TEXT_SIZE, "it goes beside the stub");
	struct injection injection = {.space = thread->space, .thread = thread};
	struct error err = {.code = EPERM, .text = "the process could not be asked for it"};
	int64_t result = action->handler == UNKNOWN
				 ? -EPERM
				 : inject_check(&injection, &(int64_t){SYS_rt_sigaction}, 1, &err);
	uint64_t place = injection.stub + CALL_STUB_SIZE;

	if (result == 0 && address_space_write(thread->space, place, action, sizeof(*action)))
		result = INJECT(&injection, &err, rt_sigaction, (uint64_t)signal, place, 0,
				sizeof(action->mask));
	injection_end(&injection);
	if (result == 0 || err.code == ESRCH)
		return;
	action->handler = DEFAULT;
	host_warn(&thread->monitor->host, thread->process->pid,
		  "a probe has made the kernel reset the handler of signal %d, which was blocked "
		  "or ignored, and it cannot be put back: %s",
		  signal, err.text);
}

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
	bool is_certain = action_of(process, signal)->handler != IGNORED &&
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
			install(thread, signal, &process->actions[i]);
		else
			process->actions[i].handler = DEFAULT;
	}
	process->was_born_reset = false;
}

void dispositions_mend(struct address_space *space)
{
	pid_t mended = 0;

	vec_each(thread, &space->threads) {
		if ((*thread)->process->pid != mended && can_be_borrowed(*thread)) {
			mended = (*thread)->process->pid;
			mend_through(*thread);
		}
	}
	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->owed_signal)
			syscall(SYS_tgkill, thread->process->pid, thread->tid, thread->owed_signal);
		thread->owed_signal = 0;
	}
}
