/*
 * A resume point is near the top of its goroutine's stack, above the frames that park it. Every
 * word there is taken for one, since a false point costs no more than another patch region. The top
 * is:
 *
 * - in the goroutine's saved context, if it is parked or its thread is on another stack;
 * - at the stack pointer of a thread, on the way into the parking or out of it;
 * - at the stack pointer of a signal frame. The handler may have read that frame's pc already, so
 *   the pc is a resume point too.
 */
#include "monitor/patch/resume_points.h"

#include <sys/uio.h>

#include "analysis/patch_region.h"
#include "elf/go.h"
#include "monitor/patch/signal_frames.h"

#define TOP_WORDS 128 /* asyncPreempt and what it calls take about half of that */
#define BATCH 256
#define NEAR 15 /* how far from a site a point can be and still take its room */
#define FIRST_RETRY 256

/* The start of runtime.g, which has not changed since Go has preempted by signals. */
struct goroutine {
	uint64_t stack[2], guards[2], panic, defer;
	uint64_t thread; /* its m, while it runs or is in a system call */
	uint64_t saved_sp, saved_pc, self;
};

struct search {
	struct address_space *space;
	const struct module *module;
	size_t first_patch;
	VEC(uint64_t) found;
	bool has_failed;
};

static const struct go_runtime *runtime_of(const struct module *module)
{
	struct decoded_file *decoded = module->file ? &module->file->decoded : NULL;

	return decoded && object_is_go(decoded->object) &&
			       go_runtime_find(&decoded->go_runtime, decoded->object,
					       decoded->decoder)
		       ? &decoded->go_runtime
		       : NULL;
}

bool resume_points_can_be_found(const struct address_space *space, const struct module *module)
{
	return !patch_sizes()->jump_fits_all && !space->armed.resumes_anywhere &&
	       !module->is_copy && runtime_of(module);
}

/* The lowest address that a patch can hide. It hides all from there to its end. */
static uint64_t first_hidden(const struct patch *patch)
{
	return patch->is_bypassed ? patch->start : patch->start + patch->first.length;
}

static bool is_known(const struct armed *armed, uint64_t address)
{
	return armed->resume_points.count &&
	       bsearch(&address, armed->resume_points.items, armed->resume_points.count,
		       sizeof(address), compare_u64);
}

bool resume_points_hidden_by(const struct address_space *space, const struct patch *patch)
{
	const struct armed *armed = &space->armed;

	for (uint64_t at = first_hidden(patch); armed->resume_points.count && at < patch->end; at++)
		if (is_known(armed, at))
			return true;
	return false;
}

/* ---- The search ---- */

static void add(struct search *s, uint64_t address)
{
	if (!vec_push(&s->found, address))
		monitor_out_of_memory(s->space->monitor);
}

static void consider(struct search *s, uint64_t address)
{
	const struct armed *armed = &s->space->armed;
	const struct patch *patch =
		code_range_has(&s->module->extent, address) ? armed_patch(armed, address) : NULL;

	if (patch && patch >= armed->patches.items + s->first_patch && patch->is_jump &&
	    address >= first_hidden(patch) &&
	    patch_region_starts_instruction(&s->module->file->decoded,
					    address - s->module->load_bias))
		add(s, address);
}

/* The stack may end, with its mapping, before that many words. */
static void consider_top(struct search *s, uint64_t sp)
{
	uint64_t words[TOP_WORDS];
	ssize_t size = sp ? pread(s->space->proc.memory_fd, words, sizeof(words), (off_t)sp) : 0;

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*words); i++)
		consider(s, words[i]);
}

static void consider_frame(void *context, const struct found_frame *frame)
{
	consider(context, frame->pc);
	consider_top(context, frame->sp);
}

static void consider_threads(struct search *s)
{
	vec_each(thread, &s->space->threads) {
		if (!thread_is_movable(*thread) || !thread_registers(*thread))
			continue;
		consider_top(s, registers_sp(&(*thread)->registers));
		signal_frames_each(*thread, consider_frame, s);
	}
}

/* A list that is being added to may end in a word that is no goroutine, which then reads as 0. */
static void read_goroutines(const struct address_space *space, const uint64_t *addresses,
			    size_t count, struct goroutine *out)
{
	struct iovec remote[BATCH], local = {out, count * sizeof(*out)};

	for (size_t i = 0; i < count; i++)
		remote[i] = (struct iovec){as_pointer(addresses[i]), sizeof(*out)};
	if (process_vm_readv(address_space_thread(space)->tid, &local, 1, remote, count, 0) ==
	    (ssize_t)local.iov_len)
		return;
	for (size_t i = 0; i < count; i++)
		if (!address_space_read(space, addresses[i], &out[i], sizeof(*out)))
			out[i] = (struct goroutine){0};
}

/* Returns false if the list is not what it was taken for. */
static bool consider_goroutines(struct search *s, const struct go_runtime *runtime)
{
	uint64_t load_bias = s->module->load_bias, addresses[BATCH];
	struct goroutine goroutines[BATCH];
	struct {
		uint64_t items, count;
	} list;

	if (!address_space_read(s->space, load_bias + runtime->goroutines, &list, sizeof(list)))
		return false;
	for (uint64_t done = 0; done < list.count; done += BATCH) {
		size_t count = MIN(list.count - done, BATCH);

		if (!address_space_read(s->space, list.items + done * sizeof(*addresses), addresses,
					count * sizeof(*addresses)))
			return false;
		read_goroutines(s->space, addresses, count, goroutines);
		if (!done && goroutines[0].self != addresses[0])
			return false;
		for (const struct goroutine *g = goroutines; g < goroutines + count; g++)
			if (g->thread || code_range_has(&runtime->parking, g->saved_pc - load_bias))
				consider_top(s, g->saved_sp);
	}
	return true;
}

/* Adds a point to each new patch of the module that can hide one, or only tells if there is any. */
static bool each_hider(struct search *s, bool adds_points)
{
	const struct armed *armed = &s->space->armed;

	for (size_t i = s->first_patch; i < armed->patches.count; i++) {
		const struct patch *patch = &armed->patches.items[i];

		if (!code_range_has(&s->module->extent, patch->start) ||
		    first_hidden(patch) == patch->end)
			continue;
		if (!adds_points)
			return true;
		consider(s, first_hidden(patch));
	}
	return false;
}

void resume_points_find(struct address_space *space, size_t first_patch)
{
	struct armed *armed = &space->armed;
	struct search s = {.space = space, .first_patch = first_patch};
	uint64_t last = 0;

	vec_each(module, &space->modules) {
		s.module = module;
		if (!resume_points_can_be_found(space, module) || !each_hider(&s, false) ||
		    !address_space_thread(space))
			continue;
		consider_threads(&s);
		if (consider_goroutines(&s, runtime_of(module)))
			continue;
		each_hider(&s, true);
		s.has_failed = true;
	}
	armed->resumes_anywhere |= s.has_failed;
	if (!s.found.count)
		return;
	if (!vec_copy(&armed->resume_points, &s.found))
		monitor_out_of_memory(space->monitor);
	vec_free(&s.found);
	vec_sort(&armed->resume_points, compare_u64);
	vec_keep(point, &armed->resume_points, *point != last && (last = *point));
}

/* ---- Trying again ---- */

static bool is_near_one(const struct armed *armed, uint64_t address)
{
	for (uint64_t at = address - NEAR; at <= address + NEAR; at++)
		if (is_known(armed, at))
			return true;
	return false;
}

bool resume_points_on_breakpoint(struct address_space *space, uint64_t runtime_address)
{
	struct armed *armed = &space->armed;

	if (!armed->resume_points.count || armed->resumes_anywhere ||
	    !is_near_one(armed, runtime_address))
		return false;

	uint64_t traps = ++armed->traps_for_resume_points;

	if (traps < FIRST_RETRY || (traps & (traps - 1)))
		return false;
	if (!vec_copy(&armed->returns.new_sites, &armed->resume_points)) {
		monitor_out_of_memory(space->monitor);
		return false;
	}
	armed->resume_points.count = 0;
	return true;
}
