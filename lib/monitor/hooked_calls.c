#include "monitor/hooked_calls.h"

#include "monitor/patch/syscall_hooks.h"
#include "monitor/process/code_moves.h"
#include "monitor/process/give_way.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/ring_setup.h"
#include "monitor/seccomp/sandbox.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/rescue_area.h"
#include "monitor/signal/signal_calls.h"

/* The results ERESTARTSYS to ERESTART_RESTARTBLOCK, by which the kernel restarts a call. */
#define FIRST_RESTART 512
#define LAST_RESTART 516

/*
 * Under a shadow stack, calls and returns have to stay where they are. libc asks for one only where
 * it expects to succeed, so the request is enough.
 */
static void on_shadow_stack(struct thread *thread, const struct system_call *call, bool is_exit)
{
	(void)call;
	if (!is_exit || thread->space->limits.shadow_stack)
		return;
	thread->space->limits.shadow_stack = true;
	stop_world(thread->space, WORK_REBUILD);
}

/* A new filter might kill the rescue handler for opening a file. It can do without. */
static void on_seccomp(struct thread *thread, const struct system_call *call, bool is_exit)
{
	rescue_area_let_open(thread->space, false);
	sandbox_on_system_call(thread, call, is_exit);
}

static void (*const handlers[])(struct thread *thread, const struct system_call *call,
				bool is_exit) = {
	[CONCERN_HANDLER] = dispositions_on_system_call, [CONCERN_PTRACE] = give_way_on_system_call,
	[CONCERN_MEMORY_LIMIT] = rings_on_system_call,	 [CONCERN_SECCOMP] = on_seccomp,
	[CONCERN_MASK] = signal_calls_on_mask,		 [CONCERN_SHADOW_STACK] = on_shadow_stack,
	[CONCERN_CODE] = code_moves_on_system_call,
};

static void finish(struct thread *thread, int64_t result)
{
	struct hooked_call *hooked = &thread->hooked;
	enum syscall_concern concern = hooked->concern;
	uint64_t pc = registers_pc(&thread->registers);

	hooked->concern = CONCERN_NONE;
	hooked->call.result = result;
	handlers[concern](thread, &hooked->call, true);
	/* A call that is restarted does not pass its hook again, so it is expected anew. */
	if (registers_pc(&thread->registers) != pc ||
	    (result <= -FIRST_RESTART && result >= -LAST_RESTART))
		*hooked = (struct hooked_call){.return_pc = pc, .patience = HOOK_PATIENCE};
}

void hooked_calls_on_system_call(struct thread *thread, const struct system_call *call,
				 bool is_exit)
{
	struct hooked_call *hooked = &thread->hooked;

	if (is_exit) {
		if (hooked->concern)
			finish(thread, call->result);
		return;
	}
	if (hooked->patience)
		hooked->patience = registers_pc(&thread->registers) == hooked->return_pc
					   ? 0
					   : hooked->patience - 1;
	hooked->call = *call;
	hooked->concern =
		thread->monitor->mode.assisting ? CONCERN_NONE : syscall_hooks_concern(call);
	if (!hooked->concern)
		hooked->concern = signal_calls_concern(thread, call);
	if (hooked->concern)
		handlers[hooked->concern](thread, call, false);
}
