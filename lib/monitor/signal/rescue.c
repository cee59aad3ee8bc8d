#include "monitor/signal/rescue.h"

#include <assert.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/shortage.h"
#include "monitor/patch/arena_alloc.h"
#include "monitor/patch/arena_sync.h"
#include "monitor/patch/code_writer.h"
#include "monitor/patch/patch_points.h"
#include "monitor/patch/position.h"
#include "monitor/ptrace/run.h"
#include "monitor/seccomp/sandbox.h"
#include "monitor/signal/dispositions.h"
#include "monitor/signal/handler_masks.h"
#include "monitor/signal/rescue_area.h"
#include "monitor/signal/trap_mask.h"
#include "runtime/image.h"

/* With its list emptied, the handler makes fewer system calls than this. */
#define MOST_HANDLER_STOPS 64

/* ---- The list of breakpoints ---- */

static bool is_mask_hook(const struct patch_point *point)
{
	return point && point->syscall_site && point->syscall_site->number == SYS_rt_sigprocmask;
}

static struct rescue_site site_of(const struct armed *armed, const struct patch *patch,
				  uint64_t resume)
{
	const struct poke *poke = patch->pokes;
	struct rescue_site site = {.runtime_address = patch->start,
				   .resume = resume,
				   .length = patch->first.length,
				   .goes_last = is_mask_hook(armed_point(armed, patch->start))};

	memcpy(&site.patched, patch->first.bytes, MIN(site.length, sizeof(site.patched)));
	memcpy(&site.patched, poke->code, poke->size);
	memcpy(&site.original, poke->original, poke->size);
	return site;
}

/* The handler emulates nothing, so it needs relocated code where the monitor does without. */
static bool find_block(struct address_space *space, struct injection *injection,
		       const struct patch *patch, struct relocated_block *out)
{
	const struct module *module = address_space_module(space, patch->start);
	struct error err;

	if (patch->relocated)
		return arena_relocated_at(&space->arena, patch->relocated, out);
	*out = (struct relocated_block){.count = 1};
	out->instructions[0] = patch_first_instruction(patch, space->monitor->registry.decoder);
	return module && arena_add_relocated(space, injection, &module->extent, 0, out, &err) == 0;
}

/* Relocated code ends in a trap if it is too far away to jump back. Returns its address, or 0. */
static uint64_t closing_trap(const struct relocated_block *block)
{
	const struct relocated_code *code = &block->relocated;
	const struct relocated_point *last = &code->points[code->point_count - 1];
	uint8_t trap[PATCH_MAX];

	patch_breakpoint(trap);
	return !last->hit_recorded && last->offset + patch_sizes()->breakpoint <= code->size &&
			       memcmp(code->code + last->offset, trap, patch_sizes()->breakpoint) ==
				       0
		       ? block->address + last->offset
		       : 0;
}

/* No place before *position is free. */
static bool add_site(struct rescue_sites *sites, size_t *position, struct rescue_site site)
{
	while (*position < sites->count && sites->items[*position].runtime_address)
		++*position;
	if (*position == sites->count)
		return vec_push(sites, site);
	sites->items[*position] = site;
	return true;
}

static bool add_breakpoint(struct address_space *space, struct injection *injection,
			   const struct patch *patch, struct rescue_sites *sites, size_t *position)
{
	struct relocated_block block;

	if (patch->first.kind == INSTRUCTION_NOP)
		return add_site(sites, position, site_of(&space->armed, patch, patch->end));
	if (!find_block(space, injection, patch, &block))
		return add_site(sites, position, site_of(&space->armed, patch, 0));

	struct rescue_site closing = {.runtime_address = closing_trap(&block),
				      .resume = patch->end,
				      .patched = patch->start};

	return add_site(sites, position, site_of(&space->armed, patch, block.address)) &&
	       (!closing.runtime_address || add_site(sites, position, closing));
}

/* Frees the places of the breakpoints that are gone, or are about to be written anew. */
static void drop_stale(const struct armed *armed, size_t first_patch, struct rescue_sites *sites)
{
	vec_each(site, sites) {
		uint64_t start = site->length ? site->runtime_address : site->patched;
		const struct patch *patch = start ? armed_patch(armed, start) : NULL;

		if (!patch || patch->is_jump || patch->start != start ||
		    patch >= armed->patches.items + first_patch)
			*site = (struct rescue_site){0};
	}
	while (sites->count && !sites->items[sites->count - 1].runtime_address)
		sites->count--;
}

static int list_sites(struct address_space *space, struct injection *injection, size_t first_patch,
		      struct rescue_sites *sites, struct error *err)
{
	const struct armed *armed = &space->armed;
	size_t position = 0;

	if (!space->rescue.is_active || !rescue_area_read_sites(space, &space->rescue, sites))
		first_patch = 0;
	drop_stale(armed, first_patch, sites);
	for (size_t i = first_patch; i < armed->patches.count; i++)
		if (!armed->patches.items[i].is_jump &&
		    !add_breakpoint(space, injection, &armed->patches.items[i], sites, &position))
			return fail_memory(err);
	return 0;
}

static void restore_some(const struct address_space *space, const struct rescue_sites *sites,
			 bool last)
{
	struct code_writer writer = {.space = space};

	vec_each(site, sites)
		if (site->runtime_address && site->length && site->goes_last == last &&
		    code_writer_finds(&writer, site->runtime_address,
				      (const uint8_t *)&site->patched,
				      MIN(site->length, sizeof(site->patched))))
			code_writer_put(&writer, site->runtime_address,
					(const uint8_t *)&site->original,
					patch_sizes()->breakpoint);
	code_writer_flush(&writer);
}

static void restore_sites(const struct address_space *space, const struct rescue_sites *sites)
{
	restore_some(space, sites, false);
	restore_some(space, sites, true);
}

/* ---- Arming ---- */

/* Returns the jump of a hook that removes the handler once we are dead, or else NULL. */
static const struct patch *withdrawing_hook(const struct armed *armed,
					    const struct patch_point *point)
{
	int64_t number = point->syscall_site ? point->syscall_site->number : ANY_CALL;
	const struct patch *patch =
		point->is_loader_hook || number == SYS_rt_sigaction || number == SYS_rt_sigprocmask
			? armed_patch(armed, point->address)
			: NULL;

	return patch && patch->is_jump &&
			       (point->is_loader_hook ||
				patch->end == patch->start + patch->first.length)
		       ? patch
		       : NULL;
}

/* Returns the breakpoint of a hook that keeps SIGTRAP unblocked, or else NULL. */
static const struct patch *trapping_hook(const struct armed *armed, const struct patch_point *point)
{
	const struct patch *patch = is_mask_hook(point) ? armed_patch(armed, point->address) : NULL;

	return patch && !patch->is_jump ? patch : NULL;
}

/* Writes some hooks ahead of the other patches, in case we die in between. */
static void write_hooks(const struct address_space *space, size_t first_patch,
			const struct patch *(*hook_at)(const struct armed *,
						       const struct patch_point *))
{
	const struct armed *armed = &space->armed;
	struct code_writer writer = {.space = space};

	vec_each(point, &armed->points) {
		const struct patch *patch = hook_at(armed, point);

		if (!patch || patch < armed->patches.items + first_patch)
			continue;
		for (const struct poke *poke = patch->pokes;
		     poke < patch->pokes + patch_poke_count(patch) &&
		     code_writer_finds(&writer, poke->address, poke->original, poke->size);
		     poke++)
			code_writer_put(&writer, poke->address, poke->code, poke->size);
	}
	code_writer_flush(&writer);
}

/* A thread at the doorbell has its mask in a trampoline's frame, where we could not change it. */
static void leave_doorbells(struct address_space *space)
{
	bool hit_recorded;

	vec_each(thread, &space->threads) {
		if (!thread_is_movable(*thread) || position_doorbell(*thread) == DOORBELL_NONE)
			continue;
		unwind_to_original_pc(*thread, &hit_recorded);
		position_place(*thread, hit_recorded);
		thread_flush_registers(*thread);
	}
}

/* Hooks find the area through a word in the runtime of their own chunk. */
static void point_chunks_at(struct address_space *space, uint64_t data)
{
	vec_each(chunk, &space->arena.chunks) {
		size_t word = RUNTIME_OFFSET + runtime_at_rescue;

		if (memcmp(chunk->front.items + word, &data, sizeof(data)) == 0)
			continue;
		if (chunk_own_front(chunk))
			memcpy(chunk->front.items + word, &data, sizeof(data));
		else
			monitor_out_of_memory(space->monitor);
		address_space_write(space, chunk_runtime(chunk) + runtime_at_rescue, &data,
				    sizeof(data));
	}
}

/*
 * Where the hooks are breakpoints, a process that kept them would soon die of one. So there the
 * handler also makes calls that are not known to be allowed.
 */
static bool may_withdraw(struct address_space *space, struct injection *injection)
{
	static const int64_t calls[] = {SYS_openat, SYS_pread64,       SYS_pwrite64,
					SYS_close,  SYS_clock_gettime, SYS_futex};

	return inject_check_every_thread(injection, calls, ARRAY_SIZE(calls), NULL) == 0 ||
	       (hooks_trap(space) && !sandbox_forbids_any(space, calls, ARRAY_SIZE(calls)));
}

static int prepare_area(struct address_space *space, struct injection *injection,
			const struct rescue_sites *sites, struct error *err)
{
	struct rescue_area before = space->rescue;
	int result = rescue_area_reserve(space, injection, sites->count, err);

	if (result < 0)
		return result;
	if (!before.is_active || space->rescue.start != before.start) {
		rescue_area_let_open(space, may_withdraw(space, injection));
		rescue_area_set_alone(space, hooks_trap(space));
	}
	if (!arena_write(space) || !rescue_area_write_sites(space, sites))
		return fail_errno(err, "cannot write to the process");
	return 0;
}

/* The target has the area as active up to the last step, so a later attach would finish the job. */
static void remove_handler(struct address_space *space)
{
	if (!space->rescue.is_active)
		return;
	space->rescue.is_active = false;
	leave_doorbells(space);
	trap_mask_reveal_all(space);
	dispositions_follow_rescue(space);
	point_chunks_at(space, 0);
	rescue_area_release(space, &space->rescue, false);
}

/* No hit is missed for want of the handler, but a shortage fails a start as anywhere else. */
static void warn_of_danger(struct address_space *space, const struct error *cause)
{
	static const char effect[] = "its breakpoints would kill it if the monitor were killed";
	struct host_link *host = &space->monitor->host;

	if (is_shortage(cause->code))
		host_warn_of(host, address_space_pid(space), cause, effect);
	else
		host_warn(host, address_space_pid(space), "%s; %s", cause->text, effect);
}

void rescue_arm(struct address_space *space, size_t first_patch)
{
	struct injection injection = {.space = space};
	struct rescue_area before = space->rescue;
	AUTO_VEC struct rescue_sites sites = {0};
	bool is_wanted = space->armed.has_breakpoints && space->monitor->mode.jump_backend &&
			 !space->monitor->mode.assisting;
	struct error err;
	int result = 0;

	if (is_wanted)
		result = rescue_area_prepare(space, &injection, &err);
	if (is_wanted && result == 0)
		result = list_sites(space, &injection, first_patch, &sites, &err);
	if (result == 0 && sites.count)
		result = prepare_area(space, &injection, &sites, &err);
	injection_end(&injection);
	if (result < 0 && !address_space_is_dying(space))
		warn_of_danger(space, &err);
	if (result < 0 || !sites.count) {
		remove_handler(space);
		return;
	}
	point_chunks_at(space, rescue_area_data(&space->rescue));
	if (!before.is_active)
		write_hooks(space, first_patch, withdrawing_hook);
	dispositions_follow_rescue(space);
	if (!before.is_active || before.start != space->rescue.start) {
		leave_doorbells(space);
		vec_each(thread, &space->threads)
			trap_mask_hide(*thread);
	}
	if (before.is_active && before.start != space->rescue.start)
		rescue_area_release(space, &before, false);
	if (hooks_trap(space))
		write_hooks(space, first_patch, trapping_hook);
}

void rescue_disarm(struct address_space *space)
{
	AUTO_VEC struct rescue_sites sites = {0};

	if (space->rescue.is_active && rescue_area_read_sites(space, &space->rescue, &sites))
		restore_sites(space, &sites);
	remove_handler(space);
}

static void claim(const struct thread *thread, struct trap_info trap)
{
	static_assert(offsetof(siginfo_t, si_code) == offsetof(struct trap_info, code),
		      "the handler reads a siginfo_t");
	siginfo_t info = {0};

	trap.signal = SIGTRAP;
	trap.code = TRAP_CLAIMED;
	memcpy(&info, &trap, sizeof(trap));
	if (thread->space->rescue.is_active)
		ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, &info);
}

void rescue_claim_trap(const struct thread *thread, uint64_t pc)
{
	claim(thread, (struct trap_info){.claimed_pc = pc});
}

void rescue_claim_mask(const struct thread *thread, uint64_t pc)
{
	struct trap_info trap = {.claimed_pc = pc, .has_mask = true};

	if (thread_get_mask(thread, &trap.mask))
		claim(thread, trap);
}

/* ---- What a dead monitor has left ---- */

static bool has_trap_queued(const struct thread *thread)
{
	siginfo_t queued[8];
	struct __ptrace_peeksiginfo_args range = {.nr = ARRAY_SIZE(queued)};

	for (long i = ptrace(PTRACE_PEEKSIGINFO, thread->tid, &range, queued); i-- > 0;)
		if (queued[i].si_signo == SIGTRAP &&
		    (trap_is_breakpoint(queued[i].si_code) || queued[i].si_code == TRAP_CLAIMED))
			return true;
	return false;
}

static bool needs_handler(struct thread *thread, const struct rescue_area *area)
{
	return thread_registers(thread) &&
	       (registers_pc(&thread->registers) - area->start < area->size ||
		has_trap_queued(thread));
}

/* Lets a thread that is in the handler, or on its way there, come back to the program. */
static void finish_handler(struct thread *thread, const struct rescue_area *area)
{
	for (int i = 0; i < MOST_HANDLER_STOPS && thread->state == THREAD_PARKED &&
			needs_handler(thread, area);
	     i++) {
		bool is_inside = registers_pc(&thread->registers) - area->start < area->size;

		if (is_inside ? !thread_run_to(thread, PTRACE_SYSCALL, false)
			      : !thread_run(thread, PTRACE_CONT, 0))
			return;
		thread_interrupt(thread);
		if (!thread_run(thread, PTRACE_CONT, thread->stop_signal) ||
		    (!report_is_event_stop(thread->stop) &&
		     !thread_run_to(thread, PTRACE_CONT, true)))
			return;
		thread_set_state(thread, THREAD_PARKED);
	}
}

/* A thread that the handler has sent to relocated code can now run the instruction in its place. */
static void send_back(struct thread *thread, const struct rescue_sites *sites)
{
	vec_each(site, sites)
		if (site->length && thread_registers(thread) &&
		    site->resume == registers_pc(&thread->registers) &&
		    site->resume != site->runtime_address + site->length)
			registers_set_pc(thread_edit_registers(thread), site->runtime_address);
	thread_flush_registers(thread);
}

static void clean_up(struct address_space *space, struct rescue_area *area)
{
	AUTO_VEC struct rescue_sites sites = {0};

	if (!rescue_area_read_sites(space, area, &sites))
		return;
	restore_sites(space, &sites);
	rescue_area_mark_withdrawn(space, area);
	vec_each(thread, &space->threads) {
		finish_handler(*thread, area);
		if ((*thread)->state == THREAD_PARKED) {
			send_back(*thread, &sites);
			trap_mask_recover(*thread);
		}
	}
	handler_masks_recover(space);
	rescue_area_release(space, area, true);
}

void rescue_adopt(struct address_space *space)
{
	struct rescue_area area;

	vec_each(mapping, &space->proc.maps.mappings) {
		if (!rescue_area_find(space, mapping, &area) || area.start == space->rescue.start)
			continue;
		if (area.is_active)
			clean_up(space, &area);
		else if (!space->rescue.is_active && area.size > space->rescue.size)
			space->rescue = area;
	}
}
