/*
 * Capstone says whether a legacy instruction is valid, how long it is and what it writes, unless it
 * is one of the common ones in opcode_forms.h. Branches, and the vector encodings that capstone
 * often does not know, are regular enough to take apart here.
 */
#include "arch/decoder.h"
#include "arch/x86_64/decode_common.h"
#include "arch/x86_64/machine.h"
#include "base/cursor.h"

/* The instruction's bytes, and enough zeroes after them that no parse can run off the end. */
struct parse {
	uint8_t code[2 * INSTRUCTION_MAX + 8];
	size_t available;
	struct instruction *out;
};

static uint8_t legacy_prefix(uint8_t byte, bool *is_prefix)
{
	*is_prefix = true;
	switch (byte) {
	case 0x66:
		return PREFIX_OPERAND_SIZE;
	case 0x67:
		return PREFIX_ADDRESS_SIZE;
	case 0xf2:
	case 0xf3:
		return PREFIX_REPEAT;
	case 0x64:
	case 0x65:
		return PREFIX_SEGMENT;
	default:
		*is_prefix = byte == 0xf0 || (byte & 0xe7) == 0x26;
		return 0;
	}
}

static void parse_prefixes(struct parse *p)
{
	uint8_t at = 0, prefixes = 0;

	for (bool is_prefix = true; at < INSTRUCTION_MAX; at++) {
		uint8_t byte = p->code[at];
		uint8_t bits =
			(byte & 0xf0) == 0x40 ? byte & 0x0f : legacy_prefix(byte, &is_prefix);

		if (!is_prefix)
			break;
		prefixes = (prefixes & 0xf0) | bits; /* only a REX that comes last counts */
	}
	p->out->encoding[OPCODE_AT] = at;
	p->out->encoding[PREFIXES] = prefixes;
}

/* Notes where the ModRM byte is, and returns where the operand that it describes ends. */
static size_t parse_modrm(struct parse *p, size_t at)
{
	unsigned int mod = p->code[at] >> 6, base = p->code[at] & 7;
	size_t end = at + 1;

	p->out->encoding[MODRM_AT] = (uint8_t)at;
	if (mod == 3)
		return end;
	if (mod == 0 && base == RBP)
		p->out->encoding[RIP_DISTANCE_AT] = (uint8_t)end;
	if (base == RSP)
		base = p->code[end++] & 7;
	if (mod == 1)
		return end + 1;
	return mod == 2 || base == RBP ? end + 4 : end;
}

static bool finish(struct parse *p, enum instruction_kind kind, size_t length)
{
	p->out->kind = kind;
	p->out->length = (uint8_t)length;
	return length <= p->available;
}

static bool finish_branch(struct parse *p, enum instruction_kind kind, size_t distance_at,
			  size_t distance_size)
{
	struct instruction *out = p->out;
	size_t length = distance_at + distance_size;
	int64_t distance =
		distance_size == 1 ? (int8_t)p->code[distance_at] : read_i32(p->code + distance_at);

	/* Intel and AMD do not agree on what a 16-bit branch is. */
	if ((out->encoding[PREFIXES] & (PREFIX_OPERAND_SIZE | REX_W)) == PREFIX_OPERAND_SIZE)
		return false;
	out->target = out->address + length + (uint64_t)distance;
	return finish(p, kind, length);
}

static bool finish_indirect(struct parse *p, size_t at)
{
	uint8_t modrm = p->code[at + 1], prefixes = p->out->encoding[PREFIXES];
	unsigned int operation = modrm >> 3 & 7;
	size_t length = parse_modrm(p, at + 1);

	if (operation & 1 || (prefixes & (PREFIX_OPERAND_SIZE | REX_W)) == PREFIX_OPERAND_SIZE)
		return finish(p, INSTRUCTION_FIXED, length); /* far, or 16-bit */
	if (operation == 2)
		return finish(p, INSTRUCTION_CALL_INDIRECT, length);
	if (modrm >> 6 == 3)
		p->out->jumps_via = (int8_t)((modrm & 7) | (prefixes & REX_B) << 3);
	return finish(p, INSTRUCTION_JUMP_INDIRECT, length);
}

/* VEX and EVEX: a map, an opcode, a ModRM byte, and for some a one-byte immediate. */
static bool finish_vector(struct parse *p, size_t at)
{
	uint8_t escape = p->code[at];
	size_t opcode_at = at + (escape == 0xc5 ? 2 : escape == 0xc4 ? 3 : 4);
	unsigned int map = escape == 0xc5 ? 1 : p->code[at + 1] & (escape == 0xc4 ? 0x1f : 7);
	uint8_t opcode = p->code[opcode_at];
	bool immediate = map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
						   (opcode >= 0xc4 && opcode <= 0xc6)));

	if (map < 1 || map == 4 || map > 6)
		return false;
	if (map == 1 && opcode == 0x77) /* vzeroupper */
		return finish(p, INSTRUCTION_PLAIN, opcode_at + 1);
	return finish(p, INSTRUCTION_PLAIN, parse_modrm(p, opcode_at + 1) + immediate);
}

static size_t legacy_modrm_at(const struct parse *p, size_t at)
{
	if (p->code[at] == 0x8f && (p->code[at + 1] & 0x1f) >= 8) /* XOP */
		return at + 4;
	if (p->code[at] != 0x0f)
		return at + 1;
	return p->code[at + 1] == 0x38 || p->code[at + 1] == 0x3a ? at + 3 : at + 2;
}

/*
 * Decodes an instruction that capstone does not know, in a group to which processors keep adding:
 * protection keys, shadow stacks, fences, hints.
 */
static bool finish_unknown(struct parse *p, size_t at)
{
	static const uint8_t groups[] = {0x01, 0x0d, 0x18, 0x1c, 0x1e, 0x38, 0x3a, 0xae, 0xc7};
	uint8_t group = p->code[at + 1];

	return p->code[at] == 0x0f && memchr(groups, group, sizeof(groups)) &&
	       finish(p, INSTRUCTION_PLAIN,
		      parse_modrm(p, legacy_modrm_at(p, at)) + (group == 0x3a));
}

static int8_t full_register(x86_reg reg)
{
	static const x86_reg names[] = {
		X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX, X86_REG_RSP, X86_REG_RBP,
		X86_REG_RSI, X86_REG_RDI, X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11,
		X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15,
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i] == reg)
			return (int8_t)i;
	return -1;
}

static void note_operands(struct parse *p, const cs_insn *insn, size_t at)
{
	const cs_x86 *x86 = &insn->detail->x86;
	struct instruction *out = p->out;
	bool is_lea = insn->id == X86_INS_LEA;

	for (size_t i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];

		if (operand->type == X86_OP_IMM)
			out->reference = (uint64_t)operand->imm;
		if (operand->type != X86_OP_MEM)
			continue;
		if (is_lea)
			out->reference = (uint64_t)operand->mem.disp;
		if (operand->mem.base != X86_REG_RIP && operand->mem.base != X86_REG_EIP)
			continue;
		parse_modrm(p, legacy_modrm_at(p, at));
		if (is_lea)
			out->reference += out->address + insn->size;
		if (!out->encoding[RIP_DISTANCE_AT])
			out->kind = INSTRUCTION_FIXED;
	}
	if (x86->op_count == 0 || x86->operands[0].type != X86_OP_REG)
		return;
	out->computes = insn->id == X86_INS_ADD || insn->id == X86_INS_SUB ||
			(is_lea && !out->encoding[RIP_DISTANCE_AT]);
	if (out->computes || is_lea || insn->id == X86_INS_MOV || insn->id == X86_INS_POP)
		out->writes = full_register(x86->operands[0].reg);
}

static enum instruction_kind legacy_kind(const cs_insn *insn)
{
	switch (insn->id) {
	case X86_INS_RET:
		return INSTRUCTION_RETURN;
	case X86_INS_SYSCALL:
		return INSTRUCTION_SYSTEM_CALL;
	case X86_INS_INT3:
		return INSTRUCTION_BREAKPOINT;
	case X86_INS_HLT:
	case X86_INS_UD2:
		return INSTRUCTION_HALT;
	case X86_INS_INT:
		return insn->bytes[insn->size - 1] == 0x80 ? INSTRUCTION_SYSTEM_CALL
							   : INSTRUCTION_FIXED;
	case X86_INS_INT1:
	case X86_INS_IRET:
	case X86_INS_IRETD:
	case X86_INS_IRETQ:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
	case X86_INS_SYSENTER:
		return INSTRUCTION_FIXED;
	default:
		return INSTRUCTION_PLAIN;
	}
}

static bool finish_legacy(struct decoder *decoder, struct parse *p, size_t at)
{
	const uint8_t *code = p->code;
	uint64_t address = p->out->address;
	size_t size = p->available;

	if (!cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->scratch))
		return finish_unknown(p, at);
	finish(p, legacy_kind(decoder->scratch), decoder->scratch->size);
	note_operands(p, decoder->scratch, at);
	return true;
}

static bool parse_two_byte(struct decoder *decoder, struct parse *p, size_t at)
{
	uint8_t opcode = p->code[at + 1];

	if ((opcode & 0xf0) == 0x80)
		return finish_branch(p, INSTRUCTION_BRANCH, at + 2, 4);
	if (opcode == 0x1f)
		return finish(p, INSTRUCTION_NOP, parse_modrm(p, at + 2));
	if (opcode == 0x1e && p->code[at + 2] == 0xfa && p->out->encoding[PREFIXES] & PREFIX_REPEAT)
		return finish(p, INSTRUCTION_LANDING, at + 3);
	if (opcode == 0xb9 || opcode == 0xff) /* ud1 and ud0 */
		return finish(p, INSTRUCTION_HALT, parse_modrm(p, at + 2));
	return finish_legacy(decoder, p, at);
}

static bool parse_opcode(struct decoder *decoder, struct parse *p)
{
	size_t at = p->out->encoding[OPCODE_AT];
	uint8_t opcode = p->code[at], next = p->code[at + 1];

	if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0)
		return finish_branch(p, INSTRUCTION_BRANCH, at + 1, 1);
	if (opcode == 0xe8)
		return finish_branch(p, INSTRUCTION_CALL, at + 1, 4);
	if (opcode == 0xe9 || opcode == 0xeb)
		return finish_branch(p, INSTRUCTION_JUMP, at + 1, opcode == 0xe9 ? 4 : 1);
	if (opcode == 0xc7 && next == 0xf8) /* xbegin */
		return finish_branch(p, INSTRUCTION_FIXED, at + 2, 4);
	if (opcode == 0xff && (next >> 3 & 7) >= 2 && (next >> 3 & 7) <= 5)
		return finish_indirect(p, at);
	if (opcode == 0x90 && !(p->out->encoding[PREFIXES] & (REX_B | PREFIX_REPEAT)))
		return finish(p, INSTRUCTION_NOP, at + 1);
	if (opcode == 0xc4 || opcode == 0xc5 || opcode == 0x62)
		return finish_vector(p, at);
	if (opcode == 0x0f)
		return parse_two_byte(decoder, p, at);
	return finish_legacy(decoder, p, at);
}

static NEVER_INLINE bool decode_uncommon(struct decoder *decoder, const uint8_t *code, size_t size,
					 uint64_t address, struct instruction *out)
{
	struct parse p = {.available = MIN(size, INSTRUCTION_MAX), .out = out};

	memcpy(p.code, code, p.available);
	if (size < COMMON_REACH && !decoder->without_forms && decode_common(p.code, address, out))
		return out->length <= size;
	*out = (struct instruction){.address = address, .jumps_via = -1, .writes = -1};
	parse_prefixes(&p);
	if (!parse_opcode(decoder, &p))
		return false;
	memcpy(out->bytes, p.code, out->length);

	/*
	 * A single step would show in the flags that pushf saves, and would stop a repeated move
	 * early.
	 */
	uint8_t opcode = p.code[out->encoding[OPCODE_AT]];
	bool is_string = opcode >= 0xa4 && opcode <= 0xaf;
	bool is_call = out->kind == INSTRUCTION_CALL || out->kind == INSTRUCTION_CALL_INDIRECT;

	if (out->kind != INSTRUCTION_SYSTEM_CALL && (opcode & 0xfe) != 0x9c &&
	    !(is_string && out->encoding[PREFIXES] & PREFIX_REPEAT))
		out->steps = is_call ? 2 : 1;
	if (out->encoding[RIP_DISTANCE_AT])
		out->near = out->address + out->length +
			    (uint64_t)read_i32(out->bytes + out->encoding[RIP_DISTANCE_AT]);
	return true;
}

bool decode(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
	    struct instruction *out)
{
	return (size >= COMMON_REACH && !decoder->without_forms &&
		decode_common(code, address, out)) ||
	       decode_uncommon(decoder, code, size, address, out);
}

void decode_in_sequence(struct address_halves *halves, struct instruction *instruction)
{
	(void)halves;
	(void)instruction;
}

struct operand_x86 instruction_operand(const struct instruction *instruction)
{
	const uint8_t *code = instruction->bytes + instruction->encoding[MODRM_AT];
	unsigned int rex = instruction->encoding[PREFIXES], mod = *code >> 6, base = *code & 7;
	struct operand_x86 operand = {.index = NO_REG, .is_memory = mod != 3};

	code++;
	if (operand.is_memory && base == RSP) {
		unsigned int index = (*code >> 3 & 7) | (rex & REX_X) << 2;

		operand.index = index == RSP ? NO_REG : index;
		operand.scale_log2 = *code >> 6;
		base = *code++ & 7;
	}
	operand.base = mod == 0 && base == RBP ? NO_REG : base | (rex & REX_B) << 3;
	if (mod == 1)
		operand.displacement = (int32_t)extend(*code, 1, true);
	else if (mod == 2 || operand.base == NO_REG)
		operand.displacement = read_i32(code);
	return operand;
}
