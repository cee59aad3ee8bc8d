#include "dwarf/frame_registers.h"

#include "dwarf/cfi.h"
#include "dwarf/frame_address.h"
#include "dwarf/prologue.h"
#include "elf/function_convention.h"

#define NOT_UNWOUND OPTIMISED_OUT ", and the unwind tables do not lead to its caller's value"

static const struct convention *convention_of(const struct location_query *frame)
{
	return object_convention(frame->object, frame->subprogram->first.start);
}

static ir_ref frame_address(const struct location_query *frame, struct ir *ir)
{
	uint16_t number;
	int64_t offset;

	if (!object_frame_address(frame->object, frame->link_address, &number, &offset) ||
	    (!frame->callee && frame_table_lags(frame, number)))
		return ir_fail(ir, NOT_UNWOUND);
	return ir_offset(ir, frame_register(frame, ir, number), offset);
}

/* Gives the value that the caller had in a register which the frame has to preserve. */
static ir_ref recover(const struct location_query *frame, struct ir *ir, Dwarf_Frame *rules,
		      int number)
{
	Dwarf_Op lent[3], *ops;
	size_t count;

	if (!rules || number < 0 || dwarf_frame_register(rules, number, lent, &ops, &count) < 0)
		return ir_fail(ir, NOT_UNWOUND);
	if (count == 0)
		return frame_register(frame, ir, (uint16_t)number);
	if (ops->atom != DW_OP_call_frame_cfa || count > 2 ||
	    (count == 2 && ops[1].atom != DW_OP_plus_uconst))
		return ir_fail(ir, NOT_UNWOUND);

	int64_t offset = count == 2 ? (int64_t)ops[1].number : 0;

	return ir_load(ir, ir_offset(ir, frame_address(frame, ir), offset), CONVENTION_WORD, false);
}

ir_ref frame_register(const struct location_query *frame, struct ir *ir, uint16_t number)
{
	const struct location_query *callee = frame->callee;

	if (!callee && !frame->stack_shift)
		return ir_register(ir, number);

	const struct convention *convention = convention_of(callee ? callee : frame);

	if (!convention)
		return ir_fail(ir, NOT_UNWOUND);
	if (!callee)
		return ir_offset(ir, ir_register(ir, number),
				 number == convention->stack_pointer ? -frame->stack_shift : 0);
	if (number == convention->stack_pointer)
		return frame_address(callee, ir);
	if (!register_list_has(&convention->preserved, number))
		return ir_fail(ir, NOT_UNWOUND);

	AUTO_FREE Dwarf_Frame *rules = cfi_frame_at(callee->object, callee->link_address);

	return recover(callee, ir, rules, number);
}

ir_ref frame_return_address(const struct location_query *frame, struct ir *ir)
{
	const struct convention *convention = convention_of(frame);
	AUTO_FREE Dwarf_Frame *rules = cfi_frame_at(frame->object, frame->link_address);
	int number = rules ? dwarf_frame_info(rules, NULL, NULL, NULL) : -1;

	if (!convention)
		return ir_fail(ir, NOT_UNWOUND);

	ir_ref address = recover(frame, ir, rules, number);

	if (convention->code_address_mask)
		address = ir_operate(ir, IR_AND, address,
				     ir_constant(ir, convention->code_address_mask));
	return ir_operate(ir, IR_SUBTRACT, address, ir_context(ir, CONTEXT_LOAD_BIAS));
}
