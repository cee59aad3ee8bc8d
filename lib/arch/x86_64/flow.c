#include "arch/flow.h"

#include "arch/x86_64/machine.h"

#define GO_STACK_TOP 8 /* the offset of stack.hi in a goroutine */

/* These tests are numbered after the sixteen conditions on the flags. */
#define TEST_COUNT_IS_ZERO 16
#define TEST_COUNT_IS_NOT_ONE 17

static uint16_t dwarf_of_reg(enum reg reg)
{
	uint16_t number = 0;

	if (reg == NO_REG)
		return FETCH_NO_REGISTER;
	while (reg_of_dwarf(number) != reg)
		number++;
	return number;
}

static struct fetch of_reg(enum reg reg)
{
	return fetch_register(dwarf_of_reg(reg));
}

static struct fetch then(struct fetch fetch, enum fetch_op op, uint8_t size)
{
	fetch.steps[fetch.step_count++] = (struct fetch_step){.op = op, .size = size};
	return fetch;
}

struct fetch flow_frame_at_entry(void)
{
	return of_reg(RSP);
}

struct fetch flow_frame_from(uint16_t cfa_register, int64_t cfa_offset)
{
	struct fetch fetch = fetch_register(cfa_register);

	fetch.offset = cfa_offset - 8; /* the return address */
	return fetch;
}

struct fetch flow_frame_in_caller(void)
{
	return flow_frame_from(dwarf_of_reg(RSP), 0);
}

struct fetch flow_return_address(void)
{
	return then(flow_frame_at_entry(), FETCH_LOAD, 8);
}

struct fetch flow_return_address_used(void)
{
	return then(flow_frame_in_caller(), FETCH_LOAD, 8);
}

struct fetch flow_goroutine(void)
{
	return of_reg(R14);
}

struct fetch flow_goroutine_stack_top(void)
{
	struct fetch fetch = flow_goroutine();

	fetch.offset = GO_STACK_TOP;
	return then(fetch, FETCH_LOAD, 8);
}

struct fetch flow_pc(void)
{
	return fetch_register(DWARF_RIP);
}

struct fetch flow_result(void)
{
	return of_reg(RAX);
}

bool flow_branch_test(const struct instruction *branch, struct fetch *value, uint32_t *test)
{
	const uint8_t *opcode = branch->bytes + branch->encoding[OPCODE_AT];

	if ((opcode[0] & 0xfc) != 0xe0) {
		*value = fetch_register(DWARF_CONDITIONS);
		*test = opcode[opcode[0] == 0x0f] & 0x0f;
		return true;
	}
	*value = of_reg(RCX);
	if (branch->encoding[PREFIXES] & PREFIX_ADDRESS_SIZE)
		*value = then(*value, FETCH_NARROW, 4);
	*test = opcode[0] == 0xe3 ? TEST_COUNT_IS_ZERO : TEST_COUNT_IS_NOT_ONE;
	return opcode[0] >= 0xe2; /* loope and loopne look at the flags too */
}

bool flow_is_taken(uint32_t test, uint64_t value)
{
	if (test >= TEST_COUNT_IS_ZERO)
		return test == TEST_COUNT_IS_ZERO ? value == 0 : value != 1;
	return condition_holds(test, value);
}

bool flow_jump_target(const struct instruction *jump, struct fetch *out)
{
	if (jump->encoding[RIP_DISTANCE_AT] ||
	    jump->encoding[PREFIXES] & (PREFIX_SEGMENT | PREFIX_ADDRESS_SIZE))
		return false;

	struct operand_x86 operand = instruction_operand(jump);

	*out = of_reg(operand.base);
	out->index = dwarf_of_reg(operand.index);
	out->scale = (uint8_t)(1U << operand.scale_log2);
	out->offset = operand.displacement;
	if (operand.is_memory)
		*out = then(*out, FETCH_LOAD, 8);
	return true;
}

bool flow_is_repeated_by_go(const struct instruction *instruction)
{
	(void)instruction;
	return false;
}

bool flow_is_stub(struct decoder *decoder, const uint8_t *code, size_t size)
{
	struct instruction first;

	if (!decode(decoder, code, size, 0, &first))
		return false;
	if (first.kind == INSTRUCTION_LANDING &&
	    !decode(decoder, code + first.length, size - first.length, 0, &first))
		return false;
	return first.kind == INSTRUCTION_JUMP_INDIRECT && first.encoding[RIP_DISTANCE_AT];
}
