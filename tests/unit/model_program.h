/* What the words of a site's program are in the imaginary process of model_machine.h. */
#pragma once

#include "dwarf/variables.h"
#include "ir/operators.h"
#include "unit/model_machine.h"

#define MODEL_FAILURE UINT64_C(0xfa11fa11fa11fa11)

static inline uint64_t model_value(const struct ir *ir, ir_ref ref)
{
	const struct ir_node *node = ir_node(ir, ref);
	uint64_t a = node->operands[0] ? model_value(ir, node->operands[0]) : 0;
	uint64_t b = node->operands[1] ? model_value(ir, node->operands[1]) : 0;

	switch (node->op) {
	case IR_CONSTANT:
		return node->number;
	case IR_REGISTER:
		return model_register((unsigned)node->number);
	case IR_CONTEXT:
		return node->context == CONTEXT_LOAD_BIAS ? MODEL_BIAS : MODEL_THREAD;
	case IR_LOAD:
		return extend(model_memory(a), node->size, node->kinds[0] == IR_SIGNED);
	case IR_EXTEND:
		return extend(a, node->size, node->kinds[0] == IR_SIGNED);
	case IR_ARITHMETIC:
		return operate(node, a, b, &a) ? a : MODEL_FAILURE;
	case IR_COMPARE:
		return !!(order_of_numbers(a, node->kinds[0], b, node->kinds[1]) & node->orders);
	case IR_SELECT:
		return a ? b : model_value(ir, node->operands[2]);
	default:
		return MODEL_FAILURE;
	}
}

static inline uint64_t model_variable(const struct variable *variable, size_t offset, size_t size)
{
	AUTO_IR struct ir ir = {0};

	return model_value(&ir, variable_read(variable, &ir, offset, size));
}
