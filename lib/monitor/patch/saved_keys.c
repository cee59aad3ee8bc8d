#include "monitor/patch/saved_keys.h"

#include "monitor/patch/return_keys.h"
#include "shm/layout.h"

/*
 * The frame, as the host pairs calls by it. In Go that is the goroutine and the depth in its stack.
 */
static ir_ref frame_of(const struct site_spec *spec, struct ir *to)
{
	const struct site_program *from = spec->plan.program;
	ir_ref frame = site_program_copy_value(from, site_own_value(spec, 0), to);

	if (!spec->flow.moving_stack)
		return frame;

	ir_ref goroutine = site_program_copy_value(from, site_own_value(spec, 1), to);
	ir_ref top = site_program_copy_value(from, site_own_value(spec, 2), to);
	ir_ref mixed = ir_operate(to, IR_MULTIPLY, goroutine, ir_constant(to, KEY_MULTIPLIER));

	return ir_operate(to, IR_SUBTRACT, ir_operate(to, IR_ADD, mixed, top), frame);
}

static ir_ref add_key(void *context, struct ir *to, const struct site_program *from, ir_ref ref)
{
	const struct site *site = context;
	struct ir_node node = from->code.nodes[ref];

	if (node.op != IR_SAVE && !(node.op == IR_ENTRY && node.capture))
		return IR_NONE;
	node.operands[0] = site_program_copy_value(from, node.operands[0], to);
	node.operands[1] = ir_offset(to, frame_of(&site->spec, to),
				     (int64_t)hash_mix(return_key_offset(site), node.number));
	return ir_add(to, node);
}

bool saved_keys_add(const struct site_list *sites)
{
	__attribute__((cleanup(plan_set_free))) struct plan_set plans = {0};

	vec_each(site, sites) {
		struct site_spec *spec = &(*site)->spec;

		if (plan_program(&spec->plan)->counts.needs & NEEDS_SAVED_VALUES &&
		    spec->flow.own_fields &&
		    !(plan_rewrite(&spec->plan, add_key, *site) && plan_share(&spec->plan, &plans)))
			return false;
	}
	return true;
}
