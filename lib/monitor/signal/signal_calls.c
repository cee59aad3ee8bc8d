#include "monitor/signal/signal_calls.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include "monitor/patch/position.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/rescue.h"
#include "monitor/signal/trap_mask.h"

/* Both calls have their arguments in this order. */
enum {
	WHICH,
	NEW,
	OLD,
	MASK_SIZE,
};

enum syscall_concern signal_calls_concern(const struct thread *thread,
					  const struct system_call *call)
{
	if (!thread->space->rescue.is_active)
		return CONCERN_NONE;
	if (call->number == SYS_rt_sigaction)
		return CONCERN_HANDLER;
	return call->number == SYS_rt_sigprocmask ? CONCERN_MASK : CONCERN_NONE;
}

void signal_calls_on_mask(struct thread *thread, const struct system_call *call, bool is_exit)
{
	(void)call;
	if (is_exit)
		trap_mask_hide(thread);
	else
		trap_mask_reveal(thread);
}

/* ---- Making the call in the thread's place ---- */

/* These two heed the protection of pages, as the call would. A null pointer asks for nothing. */
static bool copy_in(const struct thread *thread, uint64_t address, void *out, size_t size)
{
	struct iovec local = {out, size}, remote = {as_pointer(address), size};

	return !address || process_vm_readv(thread->tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool copy_out(const struct thread *thread, uint64_t address, void *data, size_t size)
{
	struct iovec local = {data, size}, remote = {as_pointer(address), size};

	return !address ||
	       process_vm_writev(thread->tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* The registers only change here. The thread gets them when it next runs. */
static void return_from(struct thread *thread, const struct system_call *call, uint64_t return_pc)
{
	call_stub_enter(thread_edit_registers(thread), return_pc, call);
	registers_set_result(&thread->registers, 0);
	position_place(thread, false);
}

static bool change_mask(struct thread *thread, const struct system_call *call, uint64_t return_pc)
{
	int how = (int)call->arguments[WHICH];
	uint64_t old, set = 0;

	if ((how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) ||
	    !trap_mask_get(thread, &old) ||
	    !copy_in(thread, call->arguments[NEW], &set, sizeof(set)) ||
	    !copy_out(thread, call->arguments[OLD], &old, sizeof(old)))
		return false;
	/* A doorbell puts the mask back by itself. */
	if (call->arguments[NEW] && thread->stop_signal == SIGTRAP)
		rescue_claim_mask(thread,
				  registers_pc(&thread->registers) + patch_sizes()->trap_skip);
	if (call->arguments[NEW])
		trap_mask_set(thread, how == SIG_BLOCK	   ? old | set
				      : how == SIG_UNBLOCK ? old & ~set
							   : set);
	return_from(thread, call, return_pc);
	return true;
}

static bool change_action(struct thread *thread, const struct system_call *call, uint64_t return_pc)
{
	struct signal_action old, action;

	if ((int)call->arguments[WHICH] != SIGTRAP || !dispositions_own_trap(thread, &old) ||
	    !copy_in(thread, call->arguments[NEW], &action, sizeof(action)) ||
	    !copy_out(thread, call->arguments[OLD], &old, sizeof(old)))
		return false;
	return_from(thread, call, return_pc);
	if (call->arguments[NEW])
		dispositions_set_trap(thread, &action);
	return true;
}

static bool set_argument(const struct thread *thread, const struct instruction *instruction,
			 struct system_call *call)
{
	struct move move;

	if (!decode_sum(thread->space->monitor->registry.decoder, instruction, &move))
		return false;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++) {
		if (move.to.number != call_argument_register(i))
			continue;
		call->arguments[i] = (uint64_t)move.from.offset;
		if (move.from.number != FETCH_NO_REGISTER)
			call->arguments[i] +=
				registers_value(thread->tid, &thread->registers, move.from.number);
		return true;
	}
	return false;
}

/* Does the work of the hook's instruction on `call`, if no other lies before the call. */
static bool complete_call(const struct thread *thread, const struct patch_point *point,
			  uint64_t return_pc, struct system_call *call)
{
	const struct address_space *space = thread->space;
	const struct patch *patch = armed_patch(&space->armed, point->address);
	struct registers past = thread->registers;
	bool sets_number = false;

	registers_set_pc(&past, return_pc);
	if (point->syscall_site->number < 0 || !patch || patch->start != point->address ||
	    point->address + patch->first.length != registers_call_address(&past) ||
	    armed_point(&space->armed, registers_call_address(&past)))
		return false;

	struct decoder *decoder = space->monitor->registry.decoder;
	struct instruction first = patch_first_instruction(patch, decoder);

	decode_result_use(decoder, &first, call_number_register(), &sets_number);
	return sets_number || set_argument(thread, &first, call);
}

bool signal_calls_on_hit(struct thread *thread, const struct patch_point *point)
{
	const struct syscall_site *site = point->syscall_site;
	struct system_call call = {0};

	if (!site || !thread->space->rescue.is_active)
		return false;

	uint64_t return_pc = point->address + (site->call_end - site->hook);

	call.number = site->number == ANY_CALL
			      ? (int)registers_value(thread->tid, &thread->registers,
						     call_number_register())
			      : site->number;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		call.arguments[i] =
			registers_value(thread->tid, &thread->registers, call_argument_register(i));

	enum syscall_concern concern = signal_calls_concern(thread, &call);

	if (!concern)
		return false;
	thread->hooked = (struct hooked_call){.return_pc = return_pc, .patience = HOOK_PATIENCE};
	/* The hook's own trap may have changed the mask, which is mended before the thread runs. */
	if (thread->trapped_with || !complete_call(thread, point, return_pc, &call))
		return false;
	/* If we died after writing the old value, the thread would take that for the new one. */
	if (call.arguments[MASK_SIZE] != sizeof(uint64_t) ||
	    (call.arguments[NEW] && call.arguments[NEW] == call.arguments[OLD]) ||
	    !(concern == CONCERN_MASK ? change_mask : change_action)(thread, &call, return_pc))
		return false;
	thread->hooked = (struct hooked_call){0};
	return true;
}
