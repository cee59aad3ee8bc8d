#include "backend/uprobe/placer.h"

#include <sys/mman.h>

#include "arch/uprobe.h"
#include "base/memory_file.h"
#include "resolve/semaphores.h"

/* ---- Trials ---- */

static int try_uprobe(struct event_source *source, struct uprobe *uprobe, struct error *err)
{
	struct event event = {0};

	source->ops->admit(&event, uprobe);
	if (!vec_push(&event.uprobes, uprobe))
		return fail_memory(err);

	int result = source->ops->define(source, &event, err);
	int fd = result < 0 ? result : perf_open(&event.attributes, 0, -1);

	if (result == 0 && fd < 0)
		result = perf_explain(-fd, "a trial uprobe", err);
	close_fd(&fd);
	source->ops->undefine(source, &event);
	vec_free(&event.uprobes);
	return result;
}

int placer_try(struct event_source *source, bool long_nop, struct error *err)
{
	size_t size;
	const uint8_t *code = uprobe_trial_code(long_nop, &size);
	AUTO_CLOSE int fd = memory_file("sdtrace-trial", code, size);

	if (fd == -EFBIG)
		return fail(err, EFBIG, "cannot make a file for a trial uprobe; raise ulimit -f");
	if (fd < 0)
		return fail_system(err, -fd, "cannot make a file for a trial uprobe");

	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED)
		return fail_errno(err, "cannot map a file for a trial uprobe");

	int result = try_uprobe(source, &(struct uprobe){.fd = fd}, err);

	munmap(page, size);
	return result;
}

static bool takes_long_nop(void *context)
{
	struct placer *placer = context;

	if (placer->takes_long_nop == VERDICT_UNKNOWN)
		placer->takes_long_nop =
			placer_try(placer->source, true, NULL) == 0 ? VERDICT_YES : VERDICT_NO;
	return placer->takes_long_nop == VERDICT_YES;
}

/* ---- The instruction ---- */

/* A long nop may be padding after a label, where every branch would count as a hit. */
static bool is_reached_only_from_before(struct uprobe_set *set, struct file *file,
					uint64_t link_address)
{
	const char *reason;

	if (uprobe_set_need_decoder(set, NULL) < 0)
		return false;

	const struct decoded_function *function =
		decoded_function_at(&file->decoded, link_address, &reason);

	return function && !function->unsure &&
	       !branch_targets_have(&file->decoded.branch_targets, link_address);
}

/*
 * The kernel rejects an instruction silently if the file is not mapped, so the instruction is
 * checked here first.
 */
static bool choose_offset(struct placer *placer, struct uprobe *uprobe)
{
	struct uprobe_set *set = placer->source->uprobes;
	struct file *file = uprobe->site->file;
	const struct site_spec *spec = uprobe->spec;
	struct long_nop_test test = {takes_long_nop, placer};
	size_t size = 0;
	const uint8_t *code = object_bytes(file->object, spec->link_address, &size);
	const struct segment *segment = object_segment_at(file->object, spec->link_address);
	const char *refusal =
		"the kernel probes only code that the file holds and that is read-only";

	if (code && segment && !segment->writable)
		refusal = uprobe_refusal(code, size, spec->link_address, &test);
	if (refusal) {
		uprobe_give_up(set, uprobe, refusal);
		return false;
	}
	if (spec->kind != SDTRACE_KIND_MARKER && uprobe_set_need_decoder(set, NULL) == 0 &&
	    decoded_file_is_read(&file->decoded, spec->link_address, patch_sizes()->breakpoint)) {
		if (file->decoded.reads.out_of_memory)
			session_out_of_memory(&set->session->state);
		uprobe_refuse(set, uprobe, "the program reads the code there as data");
		return false;
	}
	/* Only a marker moves: sites of other kinds may be neighbours, and keep their order. */
	if (probe_is_marker(uprobe->site->probe->spec))
		uprobe->shift = uprobe_shift(code, size, spec->link_address, &test);
	if (uprobe->shift && !patch_room_at_marker(code, size) &&
	    !is_reached_only_from_before(set, file, spec->link_address + uprobe->shift))
		uprobe->shift = 0;
	uprobe->file_offset = spec->file_offset + uprobe->shift;
	return true;
}

/* ---- The semaphore ---- */

static void warn_of_semaphore(struct uprobe_set *set, const struct uprobe *uprobe)
{
	struct session_state *state = &set->session->state;
	const struct session_site *listed = uprobe->listed;

	vec_each(other, &set->all)
		if (*other != uprobe && (*other)->spec->semaphore == uprobe->spec->semaphore &&
		    (*other)->listed->probe == listed->probe &&
		    (*other)->listed->public.file == listed->public.file)
			return;
	session_warn(
		state, 0,
		"%s in %s fires only where something else raises its semaphore, which the kernel "
		"cannot, since %s; trace a process or a command instead",
		listed->public.name, listed->public.file,
		uprobe->spec->semaphore_offset
			? "its page is mapped twice, as lld and mold lay files out"
			: "it lies in .bss");
	state->incomplete = true;
}

/*
 * Returns false if the semaphore is left to the monitor. The resolver has checked that it is a
 * counter in writable data, so the kernel is never given anything else.
 */
static bool choose_ref_ctr(const struct event_source *source, struct uprobe *uprobe)
{
	const struct site_spec *spec = uprobe->spec;
	struct session *session = source->uprobes->session;
	bool fits =
		source->ref_ctr_bits >= 64 || spec->semaphore_offset >> source->ref_ctr_bits == 0;

	if (!spec->semaphore)
		return true;
	if (fits && kernel_can_raise(uprobe_object(uprobe), spec))
		uprobe->ref_ctr_offset = spec->semaphore_offset;
	else if (session->all_processes)
		warn_of_semaphore(source->uprobes, uprobe);
	else
		return false;
	return true;
}

/* Uprobes at one place have to agree on the ref_ctr_offset, those of two probes of ours too. */
static bool agree_on_ref_ctr(struct uprobe_set *set, struct uprobe *uprobe)
{
	struct uprobe_file *file = uprobe->file;
	const struct uprobe *first = map_get(&file->first_uprobes, uprobe->file_offset);

	if (!first)
		return map_put(&file->first_uprobes, uprobe->file_offset, uprobe);
	if (uprobe->ref_ctr_offset && uprobe->ref_ctr_offset != first->ref_ctr_offset) {
		uprobe_refuse(
			set, uprobe,
			"an earlier probe is there without its semaphore, and the kernel allows "
			"only one ref_ctr_offset; give this probe first");
	}
	uprobe->ref_ctr_offset = first->ref_ctr_offset;
	return true;
}

int placer_place(struct placer *placer, struct uprobe *uprobe, struct error *err)
{
	struct event_source *source = placer->source;
	struct uprobe_set *set = source->uprobes;
	struct uprobe_probe *probe = &set->probes.items[uprobe->site->probe->id];
	bool raise_only = probe->public->raise_only;

	if (uprobe_is_refused(uprobe))
		return 0;
	/* The kernel raises a semaphore only along with a uprobe, which would trap. */
	if (raise_only && !set->session->all_processes) {
		probe->needs_monitor = true;
		return 0;
	}
	if (!choose_offset(placer, uprobe))
		return 0;
	probe->needs_monitor |= !choose_ref_ctr(source, uprobe);
	if (raise_only)
		plan_free(&uprobe->spec->plan);
	else if (probe->public->wants.stacks)
		sample_plan_stack(&set->session->settings, uprobe->spec);
	if (!agree_on_ref_ctr(set, uprobe) || !source->ops->prepare(source, uprobe) ||
	    !sample_note_given_up(&set->session->state, uprobe) ||
	    !session_set_plan(&set->session->state, uprobe->listed, &uprobe->spec->plan))
		return fail_memory(err);
	uprobe->is_placed = true;
	return 0;
}
