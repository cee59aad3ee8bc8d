/* What an instruction does with values, for what DWARF leaves unsaid. */
#include "arch/decoder.h"
#include "arch/dialect.h"
#include "arch/register_names.h"
#include "arch/x86_64/machine.h"
#include "base/cursor.h"
#include "base/text.h"

static uint16_t number_of(struct decoder *decoder, x86_reg reg)
{
	const char *name = cs_reg_name(decoder->handle, reg);
	struct named_register found;

	return name && dialect_find_register(&dialect_x86_64, name, strlen(name), &found)
		       ? found.number
		       : FETCH_NO_REGISTER;
}

static bool is_part_of(struct decoder *decoder, x86_reg reg, uint16_t number)
{
	if (number >= DWARF_XMM0) {
		unsigned int first = reg - (unsigned int)(number - DWARF_XMM0);

		return first == X86_REG_XMM0 || first == X86_REG_YMM0 || first == X86_REG_ZMM0;
	}
	return reg != X86_REG_AH && number_of(decoder, reg) == number;
}

/* Idioms such as `xor %eax, %eax` name their destination as a source, but do not depend on it. */
static bool ignores_source(const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *last = &x86->operands[MAX(x86->op_count, 1) - 1];

	if (strstr(insn->mnemonic, "xor") || insn->id == X86_INS_SUB || insn->id == X86_INS_SBB ||
	    strstr(insn->mnemonic, "pcmpeq"))
		return last->type == X86_OP_REG && x86->operands[0].type == X86_OP_REG &&
		       last->reg == x86->operands[0].reg;
	return insn->id == X86_INS_OR && last->type == X86_OP_IMM && (int32_t)last->imm == -1;
}

enum register_use decode_result_use(struct decoder *decoder, const struct instruction *instruction,
				    uint16_t number, bool *writes)
{
	bool reads = false;
	cs_regs read, written;
	uint8_t read_count, written_count;

	*writes = false;
	if (instruction->kind == INSTRUCTION_NOP || instruction->kind == INSTRUCTION_LANDING)
		return REGISTER_UNTOUCHED;
	if (!decoder_look_closer(decoder, instruction) ||
	    cs_regs_access(decoder->handle, decoder->scratch, read, &read_count, written,
			   &written_count) != CS_ERR_OK)
		return REGISTER_USE_UNKNOWN;
	for (size_t i = 0; i < read_count; i++)
		reads |= is_part_of(decoder, read[i], number);
	for (size_t i = 0; i < written_count; i++)
		*writes |= is_part_of(decoder, written[i], number);
	if (reads && !(*writes && ignores_source(decoder->scratch)))
		return REGISTER_READ;
	return *writes ? REGISTER_REPLACED : REGISTER_UNTOUCHED;
}

bool decode_fixed_access(struct decoder *decoder, const struct instruction *instruction,
			 struct code_range *out)
{
	const cs_x86 *x86 = &decoder->scratch->detail->x86;
	bool has_absolute_operand = memchr(instruction->bytes, 0x25, instruction->length);

	if (instruction->kind == INSTRUCTION_NOP || !(instruction->near || has_absolute_operand))
		return false;
	*out = (struct code_range){instruction->near, instruction->near + WIDEST_ACCESS};
	if (!decoder_look_closer(decoder, instruction))
		return instruction->near;
	if (decoder->scratch->id == X86_INS_LEA ||
	    strncmp(decoder->scratch->mnemonic, "prefetch", strlen("prefetch")) == 0)
		return false;
	for (const cs_x86_op *op = x86->operands; op < x86->operands + x86->op_count; op++) {
		if (op->type != X86_OP_MEM || op->mem.segment != X86_REG_INVALID ||
		    op->mem.index != X86_REG_INVALID)
			continue;
		if (op->mem.base == X86_REG_INVALID)
			out->start = (uint64_t)op->mem.disp;
		out->end = out->start + (op->size ? op->size : WIDEST_ACCESS);
		break;
	}
	return out->start;
}

static struct move_end end_of(struct decoder *decoder, const cs_x86_op *operand)
{
	if (operand->type == X86_OP_REG)
		return (struct move_end){.number = number_of(decoder, operand->reg)};
	if (operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
	    operand->mem.segment == X86_REG_INVALID)
		return (struct move_end){number_of(decoder, operand->mem.base), true,
					 operand->mem.disp};
	return (struct move_end){.number = FETCH_NO_REGISTER};
}

void decode_move(struct decoder *decoder, const struct instruction *instruction, struct move *out)
{
	const cs_insn *insn = decoder->scratch;
	const cs_x86 *x86 = &insn->detail->x86;

	*out = (struct move){.to.number = FETCH_NO_REGISTER, .from.number = FETCH_NO_REGISTER};
	if (instruction->kind == INSTRUCTION_NOP || instruction->kind == INSTRUCTION_LANDING ||
	    instruction->kind == INSTRUCTION_BRANCH)
		return;
	out->is_opaque = instruction->kind != INSTRUCTION_PLAIN ||
			 !decoder_look_closer(decoder, instruction) || insn->id == X86_INS_XCHG;
	if (out->is_opaque || x86->op_count == 0 || insn->id == X86_INS_PUSH ||
	    insn->id == X86_INS_TEST || insn->id == X86_INS_CMP)
		return;
	out->to = end_of(decoder, &x86->operands[0]);
	out->size = x86->operands[0].size;
	if (x86->op_count != 2)
		return;

	const char *name = insn->mnemonic + (insn->mnemonic[0] == 'v');

	/* movhps and its like move a register's upper half. */
	if (starts_with(name, "mov") && !starts_with(name, "movh"))
		out->from = end_of(decoder, &x86->operands[1]);
	else if (insn->id == X86_INS_AND && x86->operands[1].type == X86_OP_IMM &&
		 x86->operands[1].imm == 1)
		out->from = out->to; /* how a bool is tidied */
	if (out->from.number != FETCH_NO_REGISTER)
		out->size = MIN(out->size, x86->operands[1].size);
}

bool decode_sum(struct decoder *decoder, const struct instruction *instruction, struct move *out)
{
	const cs_x86 *x86 = &decoder->scratch->detail->x86;
	const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];

	if (!decoder_look_closer(decoder, instruction) || x86->op_count != 2 ||
	    to->type != X86_OP_REG || to->size < sizeof(uint32_t))
		return false;
	*out = (struct move){.to = end_of(decoder, to), .from = end_of(decoder, from)};
	if (decoder->scratch->id == X86_INS_MOV && from->type == X86_OP_IMM) {
		out->from.offset = (int64_t)extend((uint64_t)from->imm, to->size, false);
		return true;
	}
	if (decoder->scratch->id != X86_INS_LEA || to->size != sizeof(uint64_t) ||
	    x86->addr_size != sizeof(uint64_t) || !out->from.is_memory)
		return false;
	if (from->mem.base == X86_REG_RIP)
		out->from = (struct move_end){FETCH_NO_REGISTER, true, (int64_t)instruction->near};
	return true;
}
