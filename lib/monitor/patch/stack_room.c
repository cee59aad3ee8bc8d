#include "monitor/patch/stack_room.h"

#include "elf/go.h"
#include "jit/stack_use.h"
#include "jit/trampoline.h"

enum stack_room stack_room_at(const struct module *module, const struct patch_point *point,
			      struct site *const *sites)
{
	struct decoded_file *decoded = &module->file->decoded;

	if (!point->site_count || !object_is_go(decoded->object))
		return STACK_ROOM_AMPLE;

	size_t room = go_stack_room(&decoded->go_stack, decoded->object, decoded->decoder,
				    point->address - module->load_bias);

	size_t extra = 0, keys = 0;

	for (uint32_t i = 0; i < point->site_count; i++) {
		size_t own = trampoline_extra_stack(&sites[i]->spec.plan);

		extra = MAX(extra, own);
		keys += sites[i]->span_rule && sites[i]->span_rule->step == SPAN_START;
	}
	room -= MIN(room, extra + align_up(keys * sizeof(uint64_t), 16));
	if (room >= trampoline_most_stack(false))
		return STACK_ROOM_AMPLE;
	return room >= trampoline_most_stack(true) && !point->syscall_site ? STACK_ROOM_TIGHT
									   : STACK_ROOM_NONE;
}
