/*
 * The kernel writes its breakpoint into every traced process, without a look at what is there. That
 * breaks a process in two cases.
 *
 * A ptrace tracer may have patched the site already. The kernel would write over that patch, and
 * then run the file's instruction and what is left of the patch.
 *
 * The process may have a shadow stack. Many kernels run a probed call without pushing its return
 * address there, and the return then kills the process. Nothing tells those kernels from the mended
 * ones.
 */
#include "backend/uprobe/patch_conflicts.h"

#include "arch/code.h"
#include "elf/instructions.h"
#include "shm/arena_name.h"

struct other_tracer {
	int memory_fd;
	bool is_attached; /* if not, it may have died and left its jumps */
};

static bool has_arena(const struct maps *maps)
{
	vec_each(mapping, &maps->mappings)
		if (arena_is_named(mapping->path))
			return true;
	return false;
}

static bool has_foreign_tracer(const struct session *session, pid_t tid)
{
	struct status status;

	return status_read(tid, &status, NULL) == 0 && status.tracer &&
	       status.tracer != session->client.monitor_pid;
}

/* A jump stands for a whole patch region, so one that starts before the site may cover it. */
static bool is_patched(const struct other_tracer *other, const struct uprobe *uprobe,
		       const struct mapping *mapping)
{
	const struct site_spec *spec = uprobe->spec;
	const struct segment *segment =
		object_segment_at(uprobe_object(uprobe), spec->link_address);
	uint64_t first = MAX(mapping->file_offset, segment->file_offset);
	size_t before = (size_t)MIN(spec->file_offset - first, RELOCATED_MAX_ORIGINAL - 1);
	uint64_t start = mapping->start + (spec->file_offset - before - mapping->file_offset);
	const uint8_t *file = segment->bytes + (spec->file_offset - before - segment->file_offset);
	uint8_t live[RELOCATED_MAX_ORIGINAL + PATCH_MAX] = {0};
	size_t unit = patch_sizes()->breakpoint;

	if (pread(other->memory_fd, live, before + PATCH_MAX, (off_t)start) <
	    (ssize_t)(before + unit))
		return false;
	if (other->is_attached && memcmp(live + before, file + before, unit) != 0)
		return true;
	for (size_t at = before % unit; at <= before; at += unit)
		if (memcmp(live + at, file + at, unit) != 0 && patch_target(live + at, start + at))
			return true;
	return false;
}

static bool maps_site(const struct mapping *mapping, const struct uprobe *uprobe)
{
	return mapping->executable && mapping->inode == uprobe->site->file->identity.st_ino &&
	       uprobe->spec->file_offset - mapping->file_offset < mapping->end - mapping->start;
}

static bool is_taken(const struct other_tracer *other, const struct uprobe *uprobe,
		     const struct maps *maps)
{
	vec_each(mapping, &maps->mappings)
		if (maps_site(mapping, uprobe) && is_patched(other, uprobe, mapping))
			return true;
	return false;
}

/* Whether an earlier probe's uprobe is what makes the code differ from the file. */
static bool is_ours_already(const struct uprobe *uprobe)
{
	const struct uprobe *first = map_get(&uprobe->file->first_uprobes, uprobe->file_offset);

	return first && first->listed->public.mechanism == SDTRACE_SITE_UPROBE &&
	       first->listed->probe->state == PROBE_ENABLED;
}

static int check_patches(struct uprobe_set *uprobes, const struct tracked_process *process,
			 pid_t tid, const struct maps *maps, struct error *err)
{
	bool is_attached = has_foreign_tracer(uprobes->session, tid);
	AUTO_CLOSE int fd = is_attached || has_arena(maps) ? process_open_memory(tid) : -1;
	struct other_tracer other = {fd, is_attached};

	for (size_t i = 0; fd >= 0 && i < uprobes->all.count; i++) {
		const struct uprobe *uprobe = uprobes->all.items[i];

		if (!uprobe_is_live(uprobe) ||
		    (uprobe->is_in_event ? process->is_traced : is_ours_already(uprobe)) ||
		    !is_taken(&other, uprobe, maps))
			continue;
		if (uprobe->is_in_event)
			return fail(err, EBUSY,
				    "another tracer has patched %s in process %d; stop that tracer "
				    "first",
				    uprobe->spec->name, process->pid);
		uprobe_refuse(uprobes, uprobe,
			      "another tracer has patched the code there; stop it first");
	}
	return 0;
}

static bool is_call(struct decoder *decoder, const struct uprobe *uprobe)
{
	struct instruction instruction;

	return decode_in_file(decoder, uprobe_object(uprobe), uprobe->spec->link_address,
			      &instruction) &&
	       (instruction.kind == INSTRUCTION_CALL ||
		instruction.kind == INSTRUCTION_CALL_INDIRECT);
}

static int check_shadow_stack(struct uprobe_set *uprobes, const struct tracked_process *process,
			      pid_t tid, struct error *err)
{
	if (!cpu_has_shadow_stack(tid))
		return 0;

	int result = uprobe_set_need_decoder(uprobes, err);

	for (size_t i = 0; result == 0 && i < uprobes->all.count; i++) {
		const struct uprobe *uprobe = uprobes->all.items[i];

		if (!uprobe_is_live(uprobe) || (uprobe->is_in_event && process->is_traced) ||
		    !is_call(uprobes->registry.decoder, uprobe))
			continue;
		if (uprobe->is_in_event)
			return fail(err, ENOTSUP,
				    "process %d has a shadow stack, which the kernel may break at "
				    "%s, since that is a call; trace it by itself",
				    process->pid, uprobe->spec->name);
		uprobe_give_up(uprobes, uprobe, "the kernel may break a shadow stack at a call");
	}
	return result;
}

int patch_conflicts_check(struct uprobe_set *uprobes, const struct tracked_process *process,
			  pid_t tid, const struct maps *maps, struct error *err)
{
	int result = check_patches(uprobes, process, tid, maps, err);

	return result < 0 ? result : check_shadow_stack(uprobes, process, tid, err);
}
