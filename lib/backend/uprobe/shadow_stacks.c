#include "backend/uprobe/shadow_stacks.h"

#include "analysis/file_code.h"
#include "arch/code.h"
#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/uprobes.h"

static bool is_call(struct decoder *decoder, const struct uprobe *uprobe)
{
	struct instruction instruction;

	return !uprobe->file->is_stale &&
	       decode_in_file(decoder, uprobe->file->object, uprobe->known->site.link_address,
			      &instruction) &&
	       (instruction.kind == INSTRUCTION_CALL ||
		instruction.kind == INSTRUCTION_CALL_INDIRECT);
}

static const struct uprobe *find_armed_call(struct kernel *kernel, const struct kernel_probe *probe)
{
	vec_each(event, &probe->events)
		vec_each(uprobe, &(*event)->uprobes)
			if (is_call(kernel->decoder, *uprobe))
				return *uprobe;
	return NULL;
}

int shadow_stacks_check(struct kernel *kernel, const struct followed *process, pid_t tid,
			struct error *err)
{
	if (!cpu_has_shadow_stack(tid))
		return 0;

	int result = kernel->decoder ? 0 : decoder_new(&kernel->decoder, err);

	vec_each(probe, &kernel->probes) {
		if (result < 0 || probe->public->state == PROBE_REMOVED)
			continue;
		vec_each(uprobe, &probe->fresh)
			if (is_call(kernel->decoder, *uprobe))
				uprobe_give_up(kernel, *uprobe,
					       "the kernel may break a shadow stack at a call");
		vec_keep(uprobe, &probe->fresh, !(*uprobe)->is_refused);

		const struct uprobe *call =
			process->is_traced ? NULL : find_armed_call(kernel, probe);

		if (call)
			result =
				fail(err, ENOTSUP,
				     "process %d has a shadow stack, which the kernel may break at "
				     "%s, since that is a call; trace it by itself",
				     process->pid, call->known->public.name);
	}
	return result;
}
