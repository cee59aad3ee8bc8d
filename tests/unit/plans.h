/* Plans that a test makes by hand. */
#pragma once

#include "ir/plan.h"

/* A field for each value. Frees the builder. */
static inline struct plan plan_of(struct ir *ir, const ir_ref *values, size_t count)
{
	struct plan plan = {0};

	for (size_t i = 0; i < count; i++) {
		bool is_text = ir_node(ir, values[i])->traits & TRAIT_TEXT;

		ir_add_field(ir, NO_FIELD,
			     (struct field_form){
				     "f", is_text ? SDTRACE_TYPE_BYTES : SDTRACE_TYPE_UNSIGNED,
				     sizeof(uint64_t), values[i]});
	}
	if (!plan_make(&plan, ir))
		abort();
	return plan;
}

static inline ir_ref string_at(struct ir *ir, ir_ref address)
{
	return ir_text(ir, address, IR_NONE, (struct text_form){.unit = 1, .ends_at_nul = true});
}
