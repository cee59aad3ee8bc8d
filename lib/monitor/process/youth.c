#include "monitor/process/youth.h"

#include <link.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "arch/tripwire.h"
#include "elf/resolvers.h"
#include "monitor/patch/module_sites.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/patch/tripwire_plan.h"
#include "monitor/patch/tripwires.h"
#include "monitor/process/link_map.h"
#include "monitor/process/modules.h"
#include "monitor/process/plain_calls.h"
#include "monitor/ptrace/seize.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/ring_setup.h"
#include "monitor/seccomp/sandbox.h"
#include "monitor/signal/dispositions.h"

/* The stops for this many calls take about as long as arming does. */
#define MOST_CALLS 16

/* Arming takes a descriptor, and each call until then may take one or two. */
#define SPARE_DESCRIPTORS (4 * MOST_CALLS)

/* A larger file is taken to have resolvers, since reading its symbols would hold others up. */
#define LARGEST_EXAMINED ((off_t)4 << 20)

#define LONG_RUN_PENALTY 15
#define MOST_PENALTY 127

static struct module *loader_of(const struct address_space *space)
{
	return address_space_module(space, space->loader.hook);
}

static void set_stage(struct address_space *space, enum youth_stage stage)
{
	static const char *const names[] = {"grown", "mapping", "relocating", "followed"};

	debug_log(&space->monitor->log, "youth of %d: %s -> %s", address_space_pid(space),
		  names[space->youth.stage], names[stage]);
	space->youth.stage = stage;
}

/* ---- Which programs start young ---- */

/* The notes of the program's file, or NULL unless it has glibc's loader and nothing else is mapped.
 */
static struct youth_notes *notes_of_program(const struct address_space *space)
{
	struct file *program = NULL;

	if (!space->loader.starting ||
	    !object_is_named(loader_of(space)->file->object, GLIBC_LOADER))
		return NULL;
	vec_each(module, &space->modules) {
		if (!module->file || module_has_wanted_site(space, module))
			return NULL;
		if (module != loader_of(space))
			program = module->file;
	}
	return space->modules.count == 2 && program ? &program->youth : NULL;
}

static bool is_new_descendant(const struct address_space *space)
{
	const struct mode *mode = &space->monitor->mode;

	return cpu_has_tripwires() && mode->jump_backend && mode->jumps && !mode->assisting &&
	       space->program.at_exec && !space->program.foreign && space->rings.delay.is_allowed &&
	       space->stop.work == (WORK_SURVEY | WORK_ARM) && !space->draft;
}

/* The survey may have to borrow a thread whose old program had the rescue handler. */
bool youth_may_begin_at_exec_stop(const struct thread *thread)
{
	return thread->state == THREAD_STOPPED && thread->stop == REPORT_EXEC &&
	       is_new_descendant(thread->space) && !thread->process->rescue_start;
}

static bool can_raise_alarm(struct thread *thread)
{
	static const int64_t calls[] = {SYS_gettid, SYS_tgkill};
	struct status status;

	if (thread_status(thread, &status, NULL) < 0 ||
	    status.blocked & signal_bit(TRIGGER_SIGNAL) || sandbox_refresh(thread, NULL) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (sandbox_judge(thread, &(struct system_call){.number = calls[i]},
				  thread->space->loader.hook) != SANDBOX_ALLOWS)
			return false;
	return true;
}

static bool can_be_armed_later(const struct thread *thread)
{
	struct rlimit limit;
	struct status status;

	return address_space_allowance(thread->space) == UINT64_MAX &&
	       thread_status(thread, &status, NULL) == 0 &&
	       prlimit(thread->tid, RLIMIT_NOFILE, NULL, &limit) == 0 &&
	       limit.rlim_cur >= status.descriptor_slots + SPARE_DESCRIPTORS;
}

/* A youth that ends in arming has only added to the cost, so such a program has fewer of them. */
static bool is_worth_trying(struct youth_notes *notes)
{
	if (!notes->runs_to_skip)
		return true;
	notes->runs_to_skip--;
	return false;
}

bool youth_begin(struct address_space *space)
{
	struct thread *thread = address_space_thread(space);
	struct youth_notes *notes = is_new_descendant(space) ? notes_of_program(space) : NULL;

	if (!notes || !is_worth_trying(notes) || !can_raise_alarm(thread) ||
	    !can_be_armed_later(thread) || !tripwires_begin(space, loader_of(space)))
		return false;
	if (!tripwire_at_thread_setup(space, loader_of(space)) ||
	    !tripwires_set_trigger(space, TRIGGER_SIGNAL)) {
		tripwires_wipe(space);
		return false;
	}
	thread->loading = false;
	space->youth = (struct youth){.notes = notes, .calls_left = MOST_CALLS};
	set_stage(space, YOUTH_MAPPING);
	return true;
}

/* ---- Growing up ---- */

/* The thread is held until its process is armed. */
static void grow(struct address_space *space)
{
	if (space->state == SPACE_RUNNING)
		stop_world(space, WORK_ARM);
}

void youth_end(struct address_space *space)
{
	struct youth_notes *notes = space->youth.notes;

	vec_each(thread, &space->threads) {
		if (thread_is_movable(*thread))
			tripwires_leave(*thread);
		(*thread)->is_held = true;
	}
	tripwires_take_out(space);
	/* The loader may have mapped more since the last scan, but none of that has run. */
	if (space->youth.stage == YOUTH_MAPPING && modules_scan(space, true, NULL) == 0)
		space->proc.is_scanned = true;
	vec_each(module, &space->modules)
		module->fresh &= space->youth.stage == YOUTH_MAPPING && module != loader_of(space);
	/* That was the dearest kind of youth, and the next run is likely to make as many calls. */
	if (!space->youth.calls_left)
		notes->penalty = MAX(notes->penalty, LONG_RUN_PENALTY);
	notes->runs_to_skip = notes->penalty;
	notes->penalty = (uint8_t)MIN(2 * notes->penalty + 1, MOST_PENALTY);
	space->loader.starting = false;
	space->stop.work |= WORK_SURVEY | WORK_ARM;
	space->stop.holds_all = true;
	set_stage(space, YOUTH_OVER);
}

/* ---- The loader's two stages ---- */

static bool has_foreign_resolvers(const struct address_space *space, const struct module *module)
{
	struct file *file = module->file;

	if (!file)
		return true;
	if (module == loader_of(space) || object_is_named(file->object, "libc.so.6") ||
	    object_is_named(file->object, "libm.so.6"))
		return false;
	if (!file->youth.is_examined)
		file->youth.has_resolvers = file->identity.st_size > LARGEST_EXAMINED ||
					    object_has_resolvers(file->object);
	file->youth.is_examined = true;
	return file->youth.has_resolvers;
}

static bool begin_following(struct address_space *space)
{
	space->loader.starting = false;
	set_stage(space, YOUTH_FOLLOWED);
	return !space->tripwires.all.count || tripwires_set_trigger(space, TRIGGER_CALL);
}

/* With an auditor, the loader sets up the thread before it has begun to add any file. */
static bool begin_relocating(struct address_space *space)
{
	size_t known = space->modules.count;

	if (link_map_state(space) != RT_ADD || modules_scan(space, true, NULL) < 0)
		return false;
	space->proc.is_scanned = true;
	if (space->modules.count == known || !modules_prepare(space) || !tripwires_at_sites(space))
		return false;
	vec_each(module, &space->modules)
		if (has_foreign_resolvers(space, module))
			return begin_following(space);
	if (!tripwire_before_constructors(space, loader_of(space)))
		return false;
	set_stage(space, YOUTH_RELOCATING);
	return tripwires_set_trigger(space, TRIGGER_SIGNAL);
}

/* The tripwire that ends a stage is the last that was added. False if the thread is at another. */
static bool advance(struct thread *thread)
{
	struct address_space *space = thread->space;
	const struct tripwires *tripwires = &space->tripwires;

	if (space->state != SPACE_RUNNING || space->stop.work || space->stop.is_put_off ||
	    registers_pc(&thread->registers) !=
		    tripwires->all.items[tripwires->all.count - 1].start)
		return false;
	tripwires_remove_last(space);
	return space->youth.stage == YOUTH_MAPPING ? begin_relocating(space)
						   : begin_following(space);
}

/* ---- Stops ---- */

/* A tripwire faults if the stack is full. The trampoline that takes its place will see to that. */
static bool takes_fault(struct thread *thread)
{
	siginfo_t info;

	if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) < 0 || !signal_is_fault(&info))
		return false;
	dispositions_on_trap(thread, info.si_signo);
	return true;
}

bool youth_on_other_stop(struct thread *thread)
{
	struct address_space *space = thread->space;

	/* Such a stop can find the process frozen, which would go unnoticed with a thread held. */
	if (report_is_event_stop(thread->stop)) {
		stop_world(space, WORK_SURVEY);
		return false;
	}
	if (thread->stop != REPORT_SIGNAL || !tripwires_have(thread)) {
		grow(space);
		return false;
	}

	/* Whoever has sent this signal, the program has no handler for it yet. */
	bool is_alarm =
		thread->stop_signal == TRIGGER_SIGNAL && space->youth.stage != YOUTH_FOLLOWED;

	tripwires_leave(thread);
	if (!is_alarm || !advance(thread))
		grow(space);
	return is_alarm || takes_fault(thread);
}

static bool may_make(const struct address_space *space, const struct system_call *call)
{
	return call_is_plain(call) &&
	       !(space->tripwires.all.count && call_makes_room_for_code(call));
}

static bool has_lost_trigger(struct address_space *space)
{
	if (!space->tripwires.all.count || tripwires_have_trigger(space, TRIGGER_CALL))
		return false;
	host_warn_of_gap(&space->monitor->host, address_space_pid(space),
			 "the process has written to the last byte of its stack, so hits since its "
			 "last system call may be missing");
	return true;
}

bool youth_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit,
			  bool is_native)
{
	struct address_space *space = thread->space;
	struct youth *youth = &space->youth;

	if (tripwires_have(thread)) {
		grow(space);
		return true;
	}
	/* A call by another convention, as with int 0x80, cannot be postponed. No hook sees one. */
	if (is_exit || !is_native) {
		if (!youth->calls_left || !is_native)
			grow(space);
		return false;
	}
	if (has_lost_trigger(space) || !may_make(space, call)) {
		rings_before_call(space, syscall_hooks_expect(thread, call));
		tripwires_postpone_call(thread);
		grow(space);
		return true;
	}
	youth->calls_left -= youth->calls_left > 0;
	youth->call_began = host_ticks(&space->monitor->host);
	if (call->number == SYS_exit_group || call->number == SYS_execve)
		youth->notes->penalty /= 2;
	/* It has no other thread and no new child to tell of. Only a filter could fail the call. */
	if (call->number == SYS_exit_group && !thread->sandbox)
		seize_skip_exit_stop(thread->tid);
	return false;
}
