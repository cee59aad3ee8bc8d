#include "monitor/patch/return_keys.h"

#include "arch/flow.h"
#include "ir/compare.h"
#include "ir/return_table.h"

/* This is flow_stays_inside() as a value. The jump's target and the pc are the last own fields. */
static ir_ref stays_inside(struct ir *ir, const struct site_spec *spec)
{
	const struct flow *flow = &spec->flow;
	ir_ref jump = site_program_copy_value(spec->plan.program,
					      site_own_value(spec, flow->own_fields - 2U), ir);
	ir_ref target = ir_operate(ir, IR_SUBTRACT, jump, ir_context(ir, CONTEXT_LOAD_BIAS));
	ir_ref is_other = ir_truth(ir, ir_offset(ir, target, -(int64_t)flow->function));
	ir_ref inside = ir_constant(ir, false);

	for (size_t i = 0; i < FLOW_MAX_PARTS && flow->parts[i].end; i++) {
		const struct code_range *part = &flow->parts[i];
		ir_ref is_here = ir_compare(
			ir, ORDER_LESS, ir_offset(ir, target, -(int64_t)part->start), IR_UNSIGNED,
			ir_constant(ir, part->end - part->start), IR_UNSIGNED);

		inside = ir_select(ir, is_here, is_other, inside);
	}
	return inside;
}

/* A jump that stays inside its function is a switch, whose caller needs no sites. */
static bool add_key(struct site *site, struct plan_set *plans)
{
	struct site_spec *spec = &site->spec;
	struct fetch return_address = flow_return_address();
	struct ir ir = {0};

	site_program_reopen(plan_program(&spec->plan), NULL, NULL, &ir);

	ir_ref key =
		ir_offset(&ir, ir_fetch(&ir, &return_address), (int64_t)return_key_offset(site));
	ir_ref state = ir_add(&ir, (struct ir_node){.op = IR_RETURN_STATE, .operands = {key}});

	if (spec->flow.guard == GUARD_OUTSIDE)
		state = ir_select(&ir, stays_inside(&ir, spec), ir_constant(&ir, RETURN_UNFOLLOWED),
				  state);
	if (!plan_add_own_value(&spec->plan, &ir, state))
		return false;
	spec->flow.own_fields++;
	return plan_share(&spec->plan, plans);
}

static bool is_at_entry(const struct flow *flow)
{
	return flow->role >= ROLE_ENTRY && flow->role <= ROLE_CALL && flow->own_fields &&
	       !flow->copy && !flow->moving_stack;
}

bool return_keys_add_fields(const struct site_list *sites, bool any_departs)
{
	__attribute__((cleanup(plan_set_free))) struct plan_set plans = {0};

	vec_each(site, sites) {
		any_departs |= (*site)->spec.flow.can_be_followed;
		if ((*site)->spec.flow.can_be_followed && !add_key(*site, &plans))
			return false;
	}
	vec_each(site, sites) {
		struct site_spec *spec = &(*site)->spec;

		spec->flow.has_return_address = any_departs && is_at_entry(&spec->flow);
		if (spec->flow.has_return_address &&
		    !site_add_own_field(spec, flow_return_address()))
			return false;
	}
	return true;
}
