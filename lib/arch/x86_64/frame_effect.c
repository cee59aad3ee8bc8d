#include "arch/frame_effect.h"

#include "arch/decoder.h"
#include "arch/x86_64/machine.h"

#define WORD ((int64_t)sizeof(uint64_t))
#define OTHER UINT8_MAX

/* The registers that matter to a frame: each whole, and then its parts. */
static const struct {
	uint8_t number;
	x86_reg names[4];
} followed[] = {
	{DWARF_RSP, {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL}},
	{DWARF_RBP, {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL}},
	{DWARF_RBX, {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL}},
	{R12, {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B}},
	{R13, {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B}},
	{R14, {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B}},
	{R15, {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B}},
};

static uint8_t number_among(unsigned int reg, size_t names)
{
	for (size_t i = 0; i < ARRAY_SIZE(followed); i++)
		for (size_t j = 0; j < names; j++)
			if (followed[i].names[j] == reg)
				return followed[i].number;
	return OTHER;
}

static uint8_t whole_register(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? number_among(operand->reg, 1) : OTHER;
}

static uint8_t base_register(const cs_x86_op *operand)
{
	return operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
			       operand->mem.segment == X86_REG_INVALID
		       ? number_among(operand->mem.base, 1)
		       : OTHER;
}

static void add_pop(struct frame_effect *out, uint8_t reg)
{
	if (reg != OTHER)
		frame_effect_add(out, FRAME_LOAD, reg, DWARF_RSP, 0);
	if (reg != DWARF_RSP)
		frame_effect_add(out, FRAME_SET, DWARF_RSP, DWARF_RSP, WORD);
}

static bool describe_move(const cs_x86_op *to, const cs_x86_op *from, struct frame_effect *out)
{
	uint8_t target = whole_register(to), source = whole_register(from);

	if (target != OTHER && source != OTHER)
		frame_effect_add(out, FRAME_SET, target, source, 0);
	else if (target != OTHER && base_register(from) != OTHER)
		frame_effect_add(out, FRAME_LOAD, target, base_register(from), from->mem.disp);
	else if (source != OTHER && base_register(to) != OTHER)
		frame_effect_add(out, FRAME_STORE, source, base_register(to), to->mem.disp);
	return out->count;
}

/* False unless it is one of the instructions that frames are made with. */
static bool describe(const cs_insn *insn, struct frame_effect *out)
{
	const cs_x86_op *first = &insn->detail->x86.operands[0], *second = first + 1;
	uint8_t reg = insn->detail->x86.op_count ? whole_register(first) : OTHER;

	switch (insn->id) {
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		frame_effect_add(out, FRAME_SET, DWARF_RSP, DWARF_RSP, -WORD);
		if (reg != OTHER)
			frame_effect_add(out, FRAME_STORE, reg, DWARF_RSP, 0);
		return true;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		add_pop(out, reg);
		return true;
	case X86_INS_LEAVE:
		frame_effect_add(out, FRAME_SET, DWARF_RSP, DWARF_RBP, 0);
		add_pop(out, DWARF_RBP);
		return true;
	case X86_INS_ENTER:
		frame_effect_add(out, FRAME_SET, DWARF_RBP, DWARF_RSP, -WORD);
		frame_effect_add(out, FRAME_WRITE, DWARF_RSP, 0, 0);
		return true;
	case X86_INS_ADD:
	case X86_INS_SUB:
		if (reg != OTHER && second->type == X86_OP_IMM)
			frame_effect_add(out, FRAME_SET, reg, reg,
					 insn->id == X86_INS_ADD ? second->imm : -second->imm);
		return out->count;
	case X86_INS_LEA:
		if (reg != OTHER && base_register(second) != OTHER)
			frame_effect_add(out, FRAME_SET, reg, base_register(second),
					 second->mem.disp);
		return out->count;
	case X86_INS_MOV:
		return describe_move(first, second, out);
	default:
		return false;
	}
}

void decode_frame_effect(struct decoder *decoder, const struct instruction *instruction,
			 struct frame_effect *out)
{
	bool is_narrow = (instruction->encoding[PREFIXES] & (PREFIX_OPERAND_SIZE | REX_W)) ==
			 PREFIX_OPERAND_SIZE;
	cs_regs read, written;
	uint8_t read_count, written_count;

	out->count = 0;
	/* What capstone does not know are vector and system instructions, which leave rsp alone. */
	if (instruction->kind != INSTRUCTION_PLAIN || !decoder_look_closer(decoder, instruction) ||
	    (!is_narrow && describe(decoder->scratch, out)))
		return;
	if (cs_regs_access(decoder->handle, decoder->scratch, read, &read_count, written,
			   &written_count) != CS_ERR_OK) {
		frame_effect_add(out, FRAME_WRITE, DWARF_RSP, 0, 0);
		return;
	}
	for (size_t i = 0; i < written_count; i++) {
		uint8_t reg = number_among(written[i], ARRAY_SIZE(followed->names));

		if (reg != OTHER)
			frame_effect_add(out, FRAME_WRITE, reg, 0, 0);
	}
}
