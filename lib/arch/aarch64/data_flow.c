/*
 * What an instruction does with values, for what DWARF leaves unsaid. Capstone 4 takes the first
 * operand of a comparison to be written, so an operand's role comes from the mnemonic.
 */
#include "arch/aarch64/machine.h"
#include "arch/decoder.h"
#include "arch/dialect.h"
#include "arch/register_names.h"

static bool starts_with_any(const char *mnemonic, const char *const *starts)
{
	for (; *starts; starts++)
		if (strncmp(mnemonic, *starts, strlen(*starts)) == 0)
			return true;
	return false;
}

#define STARTS_WITH(insn, ...) \
	starts_with_any((insn)->mnemonic, (const char *const[]){__VA_ARGS__, NULL})

/* Returns how many of its leading operands the instruction writes. */
static size_t destinations(const struct instruction *instruction, const cs_insn *insn)
{
	if (instruction->kind != INSTRUCTION_PLAIN)
		return 0;
	if (STARTS_WITH(insn, "stx", "stlx"))
		return 1;
	if (STARTS_WITH(insn, "st", "cmp", "cmn", "tst", "ccm", "fcmp", "fccmp", "prf", "msr"))
		return 0;
	return STARTS_WITH(insn, "ldp", "ldnp", "ldxp", "ldaxp") ? 2 : 1;
}

static uint16_t number_of(struct decoder *decoder, unsigned int reg)
{
	const char *name = cs_reg_name(decoder->handle, reg);
	struct named_register found;

	return name && dialect_find_register(&dialect_aarch64, name, strlen(name), &found)
		       ? found.number
		       : FETCH_NO_REGISTER;
}

enum register_use decode_result_use(struct decoder *decoder, const struct instruction *instruction,
				    uint16_t number, bool *writes)
{
	const cs_arm64 *arm = &decoder->scratch->detail->arm64;
	bool reads = false;

	*writes = false;
	if (instruction->kind == INSTRUCTION_NOP || instruction->kind == INSTRUCTION_LANDING ||
	    instruction->kind == INSTRUCTION_RETURN)
		return REGISTER_UNTOUCHED;
	if (!decoder_look_closer(decoder, instruction))
		return REGISTER_USE_UNKNOWN;
	for (size_t i = 0; i < arm->op_count; i++) {
		const cs_arm64_op *operand = &arm->operands[i];

		if (operand->type == ARM64_OP_MEM)
			reads |= number_of(decoder, operand->mem.base) == number ||
				 number_of(decoder, operand->mem.index) == number;
		else if (operand->type == ARM64_OP_REG &&
			 number_of(decoder, operand->reg) == number)
			*(i < destinations(instruction, decoder->scratch) ? writes : &reads) = true;
	}
	if (reads)
		return REGISTER_READ;
	return *writes ? REGISTER_REPLACED : REGISTER_UNTOUCHED;
}

static struct move_end end_of(struct decoder *decoder, const cs_arm64 *arm, size_t index)
{
	const cs_arm64_op *operand = &arm->operands[index];

	if (operand->type == ARM64_OP_REG && operand->vector_index <= 0)
		return (struct move_end){.number = number_of(decoder, operand->reg)};
	if (operand->type == ARM64_OP_MEM && operand->mem.index == ARM64_REG_INVALID &&
	    !arm->writeback)
		return (struct move_end){number_of(decoder, operand->mem.base), true,
					 operand->mem.disp};
	return (struct move_end){.number = FETCH_NO_REGISTER};
}

/* Returns how many bytes a load, a store or a move transfers. */
static uint8_t size_moved(struct decoder *decoder, const cs_insn *insn)
{
	const char *name = cs_reg_name(decoder->handle, insn->detail->arm64.operands[0].reg);
	char last = insn->mnemonic[strlen(insn->mnemonic) - 1];
	struct named_register found;

	if (STARTS_WITH(insn, "ld", "st", "uxt", "sxt") && strchr("bhw", last))
		return last == 'b' ? 1 : last == 'h' ? 2 : 4;
	return name && dialect_find_register(&dialect_aarch64, name, strlen(name), &found)
		       ? found.size
		       : sizeof(uint64_t);
}

void decode_move(struct decoder *decoder, const struct instruction *instruction, struct move *out)
{
	const cs_insn *insn = decoder->scratch;
	const cs_arm64 *arm = &insn->detail->arm64;

	*out = (struct move){.to.number = FETCH_NO_REGISTER, .from.number = FETCH_NO_REGISTER};
	if (instruction->kind == INSTRUCTION_NOP || instruction->kind == INSTRUCTION_LANDING ||
	    instruction->kind == INSTRUCTION_BRANCH)
		return;
	out->is_opaque = instruction->kind != INSTRUCTION_PLAIN ||
			 !decoder_look_closer(decoder, instruction) ||
			 destinations(instruction, insn) > 1;
	if (out->is_opaque || arm->op_count < 2)
		return;
	if (arm->operands[0].type == ARM64_OP_REG)
		out->size = size_moved(decoder, insn);
	if (STARTS_WITH(insn, "str", "stur", "stp")) {
		out->to = end_of(decoder, arm, arm->op_count - 1U);
		out->from = end_of(decoder, arm, 0);
	} else if (destinations(instruction, insn)) {
		bool tidies_bool = insn->id == ARM64_INS_AND &&
				   arm->operands[2].type == ARM64_OP_IMM &&
				   arm->operands[2].imm == 1;

		out->to = end_of(decoder, arm, 0);
		if (tidies_bool || STARTS_WITH(insn, "ldr", "ldur", "mov", "fmov", "uxt", "sxt"))
			out->from = end_of(decoder, arm, 1);
	}
}

bool decode_sum(struct decoder *decoder, const struct instruction *instruction, struct move *out)
{
	uint32_t word;

	(void)decoder;
	memcpy(&word, instruction->bytes, sizeof(word));
	*out = (struct move){.to.number = word & 0x1f, .from.number = FETCH_NO_REGISTER};
	if ((word & 0x7fe00000) == 0x52800000) { /* mov, of 16 bits with no shift */
		out->from.offset = word >> 5 & 0xffff;
		return true;
	}
	out->from.number = word >> 5 & 0x1f;
	out->from.offset = word >> 10 & 0xfff;
	return (word & 0xffc00000) == 0x91000000; /* add, of 12 bits with no shift */
}
