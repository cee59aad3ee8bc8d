#include "monitor/signal/delivery.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "elf/go.h"
#include "monitor/patch/hit.h"
#include "monitor/patch/position.h"
#include "monitor/patch/resume_points.h"
#include "monitor/ptrace/run.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/resume.h"
#include "monitor/ring/holds.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/rescue.h"
#include "monitor/signal/signal_calls.h"
#include "monitor/signal/syscall_restart.h"
#include "monitor/signal/trap_mask.h"
#include "proc/status.h"

#define RETRY_PATIENCE 64
#define CANCEL_SIGNAL 32 /* glibc's */
#define MUSL_CANCEL_SIGNAL 33
#define PREEMPT_SIGNAL SIGURG /* Go's */

static bool has_go(const struct address_space *space)
{
	vec_each(module, &space->modules)
		if (module->file && object_is_go(module->file->object))
			return true;
	return false;
}

/* Records the hit of a thread that has been unwound to its site, and lets it go on. */
static void finish_hit(struct thread *thread)
{
	const struct patch_point *point =
		armed_point(&thread->space->armed, registers_pc(&thread->registers));
	bool recorded = !point || hit_record(thread, point);

	if (!point || !recorded || !signal_calls_on_hit(thread, point))
		position_place(thread, recorded);
	if (recorded)
		thread_resume(thread, 0);
	else
		hit_postpone(thread);
}

static void deliver(struct thread *thread, const siginfo_t *info, bool hit_recorded);

/* From a breakpoint in Go's own handler, the signal would find the thread where the last one did.
 */
static bool can_be_preempted_now(const struct thread *thread)
{
	uint64_t mask;

	return thread->owes_preemption && thread_get_mask(thread, &mask) &&
	       !(mask & signal_bit(PREEMPT_SIGNAL));
}

/*
 * A goroutine that loops over a breakpoint gets nearly all its signals in relocated code, where Go
 * does not preempt. So it gets a spare one at the site, and then traps again.
 */
static void preempt_at(struct thread *thread, uint64_t site)
{
	thread->owes_preemption = false;
	registers_set_pc(thread_edit_registers(thread), site);
	syscall(SYS_tgkill, thread->process->pid, thread->tid, PREEMPT_SIGNAL);
	thread_resume(thread, 0);
}

static bool take_breakpoint(struct thread *thread, const siginfo_t *info)
{
	uint64_t pc = registers_pc(&thread->registers), site = pc - patch_sizes()->trap_skip;
	const struct patch *patch =
		info->si_signo == SIGTRAP ? armed_patch(&thread->space->armed, site) : NULL;

	if (!patch || patch->is_jump || patch->start != site)
		return false;
	/*
	 * A pending SIGTRAP of the program's swallows ours. That ours has fired then shows in the
	 * pc, if that lies inside the instruction, or in that the signal has come although it was
	 * blocked.
	 */
	if (!trap_is_breakpoint(info->si_code)) {
		bool was_blocked = dispositions_on_trap(thread, SIGTRAP);

		if (pc >= patch->end && !was_blocked)
			return false;
		registers_set_pc(thread_edit_registers(thread), site);
		if (was_blocked) {
			dispositions_resend(thread, SIGTRAP);
			finish_hit(thread);
		} else {
			deliver(thread, info,
				hit_record(thread, armed_point(&thread->space->armed, site)));
		}
		return true;
	}
	rescue_claim_trap(thread, pc);
	dispositions_on_trap(thread, SIGTRAP);
	if (can_be_preempted_now(thread)) {
		preempt_at(thread, site);
		return true;
	}

	/* After a no-op the thread is where it should be already, which saves a system call. */
	const struct patch_point *point = armed_point(&thread->space->armed, site);

	registers_set_pc(thread_edit_registers(thread), site);
	if (!hit_record(thread, point)) {
		holds_expect_retry(thread, site);
		hit_postpone(thread);
		return true;
	}
	if (!signal_calls_on_hit(thread, point))
		position_place(thread, true);
	if (patch->first.kind == INSTRUCTION_NOP && registers_pc(&thread->registers) == pc)
		thread->registers_changed = false;
	if (resume_points_on_breakpoint(thread->space, site))
		stop_world(thread->space, WORK_ARM);
	thread_resume(thread, 0);
	return true;
}

static bool is_entry(const struct address_space *space, const struct patch_point *point)
{
	return point && point->site_count &&
	       armed_sites_of(&space->armed, point)[0]->spec.flow.role < ROLE_HIT;
}

/* A call is one entry, however often its first instruction is tried. */
void delivery_on_system_call(struct thread *thread)
{
	struct retry *retry = &thread->retry;

	retry->patience--;
	if (registers_pc(&thread->registers) == retry->pc &&
	    registers_sp(&thread->registers) == retry->sp) {
		retry->patience = 0;
		position_place(thread, true);
	}
}

/*
 * A relocated instruction has faulted, and the handler must see the original address. From there
 * the handler could return, or skip ahead, into the middle of a jump. If so, the jump is first
 * taken off the instruction, which then faults again.
 */
static void deliver_fault(struct thread *thread, siginfo_t *info, uint64_t moved_pc,
			  bool hit_recorded)
{
	struct address_space *space = thread->space;
	uint64_t pc = registers_pc(&thread->registers);
	const struct patch *patch = armed_patch(&space->armed, pc);

	if (patch && !patch_bears_faults(patch) && (hit_recorded || pc != patch->start)) {
		if (!vec_push(&space->limits.barriers, pc) ||
		    !vec_push(&space->armed.returns.new_sites, pc))
			monitor_out_of_memory(space->monitor);
		position_place(thread, hit_recorded);
		stop_world(space, WORK_ARM);
		thread_resume(thread, 0);
		return;
	}
	if (hit_recorded && is_entry(space, armed_point(&space->armed, pc)))
		thread->retry =
			(struct retry){pc, registers_sp(&thread->registers), RETRY_PATIENCE};
	if (info->si_addr == as_pointer(moved_pc)) {
		info->si_addr = as_pointer(pc);
		ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, info);
	}
	thread_resume(thread, info->si_signo);
}

/* ---- Other signals: the handler should find the thread in the program's own code ---- */

struct delivery {
	struct thread *thread;
	const siginfo_t *info;
	struct status status;
	bool has_status;
};

static bool has_handler(struct delivery *d)
{
	if (!d->has_status && status_read(d->thread->tid, &d->status, NULL) < 0)
		d->status = (struct status){0};
	d->has_status = true;
	return d->status.caught & signal_bit(d->info->si_signo);
}

/*
 * A handler runs just as well with the thread in relocated code, unless it walks the stack. A
 * single step has its own price: it is a trap, and fatal if the monitor is killed during it. So
 * a thread that could outlive us is stepped only for the signals of cancellation and profiling.
 */
static bool may_step(struct delivery *d, const struct patch *patch)
{
	int signal = d->info->si_signo;
	bool could_outlive = patch->is_jump || d->thread->space->rescue.is_active;

	return (!could_outlive || signal == CANCEL_SIGNAL || signal == SIGPROF) && has_handler(d) &&
	       !(d->status.ignored & signal_bit(SIGTRAP));
}

enum step_result {
	STEP_DONE,
	STEP_FAULTED,
	STEP_DIED,
};

static enum step_result single_step(struct thread *thread)
{
	siginfo_t info;

	do {
		if (!thread_run(thread, PTRACE_SINGLESTEP, 0))
			return STEP_DIED;
	} while (report_is_event_stop(thread->stop));
	if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) < 0 || !thread_registers(thread))
		return STEP_DIED;
	if (!signal_is_fault(&info)) /* a signal that cannot be blocked is sent again */
		syscall(SYS_tgkill, thread->process->pid, thread->tid, info.si_signo);
	return info.si_signo == SIGTRAP && signal_is_fault(&info) ? STEP_DONE : STEP_FAULTED;
}

/* Runs one relocated instruction with other signals held back, and unwinds the thread again. */
static enum step_result step_over(struct delivery *d, const struct instruction *instruction,
				  bool *hit_recorded)
{
	struct thread *thread = d->thread;
	uint64_t faults =
		signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE);
	uint64_t mask;

	if (!thread_get_mask(thread, &mask))
		return STEP_DIED;
	position_place(thread, true);
	thread_set_mask(thread, (mask | ~faults) & ~signal_bit(SIGTRAP));

	enum step_result result = STEP_DONE;

	/* One instruction can have become several, and unwinding between those would undo it. */
	for (uint8_t i = 0; result == STEP_DONE && i < instruction->steps; i++)
		result = single_step(thread);
	if (result == STEP_DIED)
		return result;
	thread_set_mask(thread, mask);
	ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, d->info);
	unwind_to_original_pc(thread, hit_recorded);
	return result;
}

static bool moved_instruction(const struct address_space *space, const struct patch *patch,
			      uint64_t address, struct instruction *out)
{
	struct relocated_block block;

	*out = patch_first_instruction(patch, space->monitor->registry.decoder);
	if (address != patch->start && arena_relocated_at(&space->arena, patch->relocated, &block))
		for (size_t i = 0; i < block.count; i++)
			if (block.instructions[i].address == address)
				*out = block.instructions[i];
	return out->address == address;
}

/* Carries the thread forward until it can do without relocated code. False if it died. */
static bool advance(struct delivery *d, bool *hit_recorded)
{
	struct thread *thread = d->thread;
	struct address_space *space = thread->space;
	struct memory memory = address_space_memory(space);
	struct instruction instruction;

	while (position_needs_relocated(thread, *hit_recorded)) {
		uint64_t pc = registers_pc(&thread->registers);
		const struct patch_point *point = armed_point(&space->armed, pc);

		if (point && !*hit_recorded && !hit_record(thread, point))
			break;
		*hit_recorded = true;

		const struct patch *patch = armed_patch(&space->armed, pc);

		if (!patch || !moved_instruction(space, patch, pc, &instruction))
			break;
		if (instruction_can_emulate(&instruction, space->limits.shadow_stack) &&
		    instruction_emulate(&instruction, thread_edit_registers(thread), &memory)) {
			*hit_recorded = false;
			continue;
		}
		if (!patch->relocated || !instruction.steps || !may_step(d, patch)) {
			thread->owes_preemption |= !patch->is_jump &&
						   d->info->si_signo == PREEMPT_SIGNAL &&
						   has_go(space);
			break;
		}

		enum step_result result = step_over(d, &instruction, hit_recorded);

		if (result != STEP_DONE)
			return result == STEP_FAULTED; /* it will fault again after the handler */
	}
	return true;
}

static bool is_at_moved_system_call(const struct thread *thread)
{
	const struct patch *patch =
		armed_patch(&thread->space->armed, registers_pc(&thread->registers));

	return patch_sizes()->jump_fits_all && patch->first.kind == INSTRUCTION_SYSTEM_CALL;
}

static void deliver(struct thread *thread, const siginfo_t *info, bool hit_recorded)
{
	struct delivery d = {.thread = thread, .info = info};

	const struct patch_point *point =
		armed_point(&thread->space->armed, registers_pc(&thread->registers));

	/* A hook can fire twice, and libc's cancellation tests the pc just before a system call. */
	if (point && point->syscall_site && !point->site_count &&
	    (info->si_signo == CANCEL_SIGNAL || info->si_signo == MUSL_CANCEL_SIGNAL))
		hit_recorded = false;
	if (registers_will_restart(&thread->registers))
		hit_recorded =
			hit_recorded && !has_handler(&d); /* after a handler, it is a new call */
	else if (info->si_signo == CANCEL_SIGNAL &&
		 position_needs_relocated(thread, hit_recorded) && is_at_moved_system_call(thread))
		hit_recorded =
			false; /* its handler unwinds the stack, which fails in relocated code */
	else if (!advance(&d, &hit_recorded))
		return;
	position_place(thread, hit_recorded);
	thread_resume(thread, info->si_signo);
}

/* ---- The doorbell ---- */

/*
 * Blocks the signal for a moment, which has the kernel queue it again with all that it carries.
 * Returns false if the thread died.
 */
static bool put_back(struct thread *thread, int signal)
{
	uint64_t mask;

	if (!thread_get_mask(thread, &mask))
		return false;
	thread_set_mask(thread, mask | signal_bit(signal));
	thread_interrupt(thread);
	if (!thread_run(thread, PTRACE_CONT, signal))
		return false;
	thread_set_mask(thread, mask);
	return true;
}

/*
 * The doorbell unblocks SIGURG, which may let in one that is meant for the program. That serves as
 * well as ours, and is put back. One that comes just as the thread rings merges with ours. Go
 * preempts a thread with SIGURG, and sends no other until it has arrived, so there the thread gets
 * a spare one.
 */
static void answer_doorbell(struct thread *thread, enum doorbell_state doorbell)
{
	if (doorbell != DOORBELL_RUNG && !put_back(thread, DOORBELL_SIGNAL))
		return;
	if (doorbell == DOORBELL_RUNG && has_go(thread->space))
		syscall(SYS_tgkill, thread->process->pid, thread->tid, DOORBELL_SIGNAL);
	holds_count_stop(thread);
	if (thread_registers(thread))
		finish_hit(thread);
	else
		thread_resume(thread, 0);
}

/*
 * The kernel has only let this SIGTRAP come for the rescue handler's sake. It queues one again that
 * has been blocked since.
 */
static bool hold_back(struct thread *thread, const siginfo_t *info)
{
	bool is_blocked =
		info->si_signo == SIGTRAP && !signal_is_fault(info) && trap_mask_reveal(thread) &&
		thread_get_mask(thread, &thread->known_mask) && thread->known_mask & MASK_TRAP;

	if (!is_blocked && !dispositions_ignore(thread, info))
		return false;
	syscall_restart_after_interruption(thread, 0);
	thread_resume(thread, is_blocked ? SIGTRAP : 0);
	return true;
}

/* The doorbell's mask lets SIGTRAP in for the same reason. It waits for the thread's own mask. */
static bool hold_back_at_doorbell(struct thread *thread, const siginfo_t *info)
{
	uint64_t mask;

	if (info->si_signo != SIGTRAP || signal_is_fault(info) ||
	    position_doorbell(thread) == DOORBELL_NONE || !thread_get_mask(thread, &mask))
		return false;
	thread_set_mask(thread, mask | MASK_TRAP);
	thread_resume(thread, SIGTRAP);
	return true;
}

static bool is_in_our_code(const struct thread *thread)
{
	uint64_t pc = registers_pc(&thread->registers);
	size_t position;

	return arena_chunk(&thread->space->arena, pc) ||
	       map_get_index(&thread->space->armed.hop_index, pc, &position);
}

/* Nothing more has to be known of a signal that is no fault, and finds the thread in the program.
 */
static bool get_info(struct thread *thread, int signal, siginfo_t *out)
{
	*out = (siginfo_t){.si_signo = signal, .si_code = SI_KERNEL};
	if (!signal_is_fault(out) && !is_in_our_code(thread))
		return true;
	return ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, out) == 0;
}

void delivery_handle(struct thread *thread, int signal)
{
	siginfo_t info;
	bool hit_recorded;

	if (!thread_registers(thread) || !get_info(thread, signal, &info)) {
		thread_resume(thread, signal);
		return;
	}
	if (take_breakpoint(thread, &info) || hold_back_at_doorbell(thread, &info) ||
	    hold_back(thread, &info))
		return;
	if (!thread->deferred_signal && dispositions_are_at_risk(thread, signal)) {
		thread->deferred_signal = signal;
		thread_set_state(thread, THREAD_PARKED);
		stop_world(thread->space, WORK_HANDLERS);
		return;
	}

	uint64_t pc = registers_pc(&thread->registers);
	enum doorbell_state doorbell = position_doorbell(thread);

	if (!signal_is_fault(&info))
		syscall_restart_after_interruption(thread, signal);

	enum whereabouts where = unwind_to_original_pc(thread, &hit_recorded);
	/* A trampoline faults on a bad pointer in a field, or when the stack is full. */
	bool trampoline_faulted = where == IN_TRAMPOLINE && signal_is_fault(&info);

	/* Relocated code ends in a trap if it is too far away to jump back. */
	bool left_relocated = where == IN_RELOCATED && signal == SIGTRAP &&
			      trap_is_breakpoint(info.si_code) && !hit_recorded;

	if (left_relocated)
		rescue_claim_trap(thread, pc);
	if (trampoline_faulted || left_relocated)
		dispositions_on_trap(thread, signal);
	if (!trampoline_faulted && !left_relocated && !dispositions_admit(thread, &info)) {
		if (where != IN_PROGRAM)
			position_place(thread, hit_recorded);
		thread_resume(thread, 0);
	} else if (where == IN_PROGRAM) {
		thread_resume(thread, signal);
	} else if (doorbell != DOORBELL_NONE && signal == DOORBELL_SIGNAL) {
		answer_doorbell(thread, doorbell);
	} else if (trampoline_faulted && !hit_recorded) {
		finish_hit(thread);
	} else if (trampoline_faulted) {
		position_place(thread, true);
		thread_resume(thread, 0);
	} else if (left_relocated) {
		thread_resume(thread, 0);
	} else if (signal_is_fault(&info)) {
		deliver_fault(thread, &info, pc, hit_recorded);
	} else {
		deliver(thread, &info, hit_recorded);
	}
}

bool delivery_take_deferred(struct address_space *space)
{
	bool any = false;

	vec_each(each, &space->threads) {
		struct thread *thread = *each;

		if (thread->deferred_signal && thread->state == THREAD_PARKED) {
			thread_set_state(thread, THREAD_STOPPED);
			delivery_handle(thread, thread->deferred_signal);
			any = true;
		}
		thread->deferred_signal = 0;
	}
	return any;
}
