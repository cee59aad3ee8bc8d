/*
 * A large program has millions of instructions, and what kind comes next cannot be predicted. So
 * this code mostly selects with masks and tables.
 */
#include "arch/x86_64/decode_common.h"

#include "arch/skim.h"
#include "arch/x86_64/machine.h"
#include "arch/x86_64/opcode_forms.h"

#define FS_PREFIX 0x64
#define ALL UINT64_MAX

enum width {
	WIDTH_32,
	WIDTH_16,
	WIDTH_64,
	WIDTHS
};

/* An immediate is extended by its sign, and then masked. */
static const struct immediate {
	uint64_t size;
	uint64_t mask;
} immediates[IMMEDIATE_KINDS][WIDTHS] = {
	[IMMEDIATE_BYTE] = {{1, UINT8_MAX}, {1, UINT8_MAX}, {1, UINT8_MAX}},
	[IMMEDIATE_SIGNED_BYTE] = {{1, ALL}, {1, ALL}, {1, ALL}},
	[IMMEDIATE_MASK_BYTE] = {{1, UINT32_MAX}, {1, UINT16_MAX}, {1, ALL}},
	[IMMEDIATE_FULL] = {{4, UINT32_MAX}, {2, UINT16_MAX}, {4, ALL}},
	[IMMEDIATE_SIGNED_FULL] = {{4, ALL}, {2, ALL}, {4, ALL}},
	[IMMEDIATE_WIDE] = {{4, UINT32_MAX}, {2, UINT16_MAX}, {8, ALL}},
};

struct prefixes {
	size_t size;
	unsigned int bits; /* as in an instruction's `encoding` */
	enum form_prefix with;
	uint64_t rest; /* at least the opcode, the ModRM byte and the one after that */
};

struct modrm {
	size_t size; /* with all that it brings */
	size_t displacement_size;
	bool is_memory;
	bool is_relative; /* to rip */
};

static inline uint64_t only_if(bool condition, uint64_t value)
{
	return value & -(uint64_t)condition;
}

static inline uint64_t read_word(const uint8_t *code)
{
	uint64_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

/* The result means nothing if the size is 0. */
static inline uint64_t read_signed(const uint8_t *code, size_t size)
{
	size_t spare = -(8 * size) % 64;

	return (uint64_t)((int64_t)(read_word(code) << spare) >> spare);
}

/* Takes at most a segment, one other prefix and a REX, in that order. Only REX is frequent. */
static inline struct prefixes take_prefixes(const uint8_t *code)
{
	struct prefixes p = {.with = WITH_NONE};

	if (unlikely(code[0] == FS_PREFIX))
		p = (struct prefixes){1, PREFIX_SEGMENT, WITH_NONE, 0};
	if (unlikely(code[p.size] == 0x66)) {
		p.with = WITH_66;
		p.bits |= PREFIX_OPERAND_SIZE;
		p.size++;
	} else if (unlikely((code[p.size] & 0xfe) == 0xf2)) {
		p.with = code[p.size++] == 0xf2 ? WITH_F2 : WITH_F3;
		p.bits |= PREFIX_REPEAT;
	}

	uint64_t word = read_word(code + p.size);
	size_t has_rex = (word & 0xf0) == 0x40;

	p.bits |= (unsigned int)only_if(has_rex, word & 0x0f);
	p.size += has_rex;
	p.rest = word >> 8 * has_rex;
	return p;
}

/* `bytes` starts at the ModRM byte, if there is one. */
static inline struct modrm take_modrm(uint64_t bytes, bool is_there)
{
	const unsigned int displacement_sizes = 0x0410; /* a digit for each mod */
	unsigned int mod = bytes >> 6 & 3;
	bool is_memory = is_there & (mod != 3);
	bool has_index = is_memory & ((bytes & 7) == RSP);
	bool is_relative = is_there & ((bytes & 0xc7) == RBP);
	bool lacks_base = is_relative | (is_there & ((bytes & 0x7c7) == (RBP << 8 | RSP)));
	size_t size = only_if(is_there, displacement_sizes >> 4 * mod & 7) + (size_t)lacks_base * 4;

	return (struct modrm){(size_t)is_there + has_index + size, size, is_memory, is_relative};
}

/* Where the form names no result, the number means nothing. */
static inline unsigned int result_register(const struct opcode_form *form, uint64_t bytes,
					   unsigned int prefixes)
{
	uint64_t base_bit = (prefixes & REX_B) << 3;
	uint64_t candidates = ((bytes >> 8 & 7) | base_bit) << 8 * RESULT_IN_RM |
			      ((bytes >> 11 & 7) | (prefixes & REX_R) << 1) << 8 * RESULT_IN_REG |
			      ((bytes & 7) | base_bit) << 8 * RESULT_IN_OPCODE |
			      (uint64_t)RAX << 8 * RESULT_IN_RAX;

	return (uint8_t)(candidates >> 8 * form->result);
}

static inline void note_result(const struct opcode_form *form, const struct prefixes *prefixes,
			       const struct modrm *modrm, struct instruction *out)
{
	bool is_register = (form->result != RESULT_UNKNOWN) &
			   !((form->result == RESULT_IN_RM) & modrm->is_memory);
	bool is_whole = !(form->flags & FORM_BYTE) &
			(((prefixes->bits & REX_W) | (form->flags & FORM_STACK)) != 0);
	bool is_address = ((form->flags & FORM_TAKES_ADDRESS) != 0) & modrm->is_relative;
	unsigned int number = result_register(form, prefixes->rest, prefixes->bits);

	out->computes = is_register & ((form->flags & FORM_COMPUTES) != 0) & !is_address;
	out->writes = (int8_t)(only_if(is_register & is_whole, number + 1) - 1);
}

/* Two masked words are much quicker than a copy whose size varies. */
static inline void copy_bytes(const uint8_t *code, size_t length, struct instruction *out)
{
	static const uint8_t masks[2 * INSTRUCTION_MAX] = {[0 ... INSTRUCTION_MAX - 1] = 0xff};
	const size_t second = INSTRUCTION_MAX - sizeof(uint64_t);
	const uint8_t *mask = masks + INSTRUCTION_MAX - length;
	uint64_t words[] = {read_word(code) & read_word(mask),
			    read_word(code + second) & read_word(mask + second)};

	memcpy(out->bytes + second, &words[1], sizeof(words[1]));
	memcpy(out->bytes, &words[0], sizeof(words[0]));
}

bool decode_common(const uint8_t *code, uint64_t address, struct instruction *out)
{
	struct prefixes prefixes = take_prefixes(code);
	const struct opcode_form *form = opcode_form_of(prefixes.rest);
	size_t opcode_size = 1 + (size_t)((uint8_t)prefixes.rest == 0x0f);
	struct modrm modrm =
		take_modrm(prefixes.rest >> 8 * opcode_size, form->modrm != MODRM_NONE);
	bool is_wide = prefixes.bits & REX_W, is_narrow = prefixes.with == WITH_66;

	/* Capstone has its own ideas about a 66 that REX.W overrides. */
	if (unlikely(!(form->prefixes & prefixes.with) |
		     (form->modrm == (modrm.is_memory ? MODRM_REGISTER : MODRM_MEMORY)) |
		     (is_narrow & is_wide & (opcode_size == 1))))
		return false;

	const struct immediate *immediate =
		&immediates[form->immediate]
			   [is_wide * WIDTH_64 + (is_narrow & !is_wide) * WIDTH_16];
	size_t modrm_at = prefixes.size + opcode_size, immediate_at = modrm_at + modrm.size;
	size_t length = immediate_at + immediate->size;
	uint64_t value = read_signed(code + immediate_at, immediate->size) & immediate->mask;
	uint64_t displacement = only_if(modrm.displacement_size,
					read_signed(code + immediate_at - modrm.displacement_size,
						    modrm.displacement_size));
	uint64_t operand = displacement + only_if(modrm.is_relative, address + length);
	bool branches = form->flags & FORM_BRANCHES;

	out->address = address;
	out->target = only_if(branches, address + length + value);
	out->reference = only_if(!branches, value) + (form->immediate == IMMEDIATE_ONE) +
			 only_if(form->flags & FORM_TAKES_ADDRESS, operand);
	out->near = only_if(modrm.is_relative, operand);
	out->kind = form->kind;
	out->length = (uint8_t)length;
	out->steps = (uint8_t)(1 + (form->kind == INSTRUCTION_CALL));
	out->jumps_via = -1;
	out->encoding[OPCODE_AT] = (uint8_t)prefixes.size;
	out->encoding[MODRM_AT] = (uint8_t)only_if(modrm.is_relative, modrm_at);
	out->encoding[RIP_DISTANCE_AT] = (uint8_t)only_if(modrm.is_relative, modrm_at + 1);
	out->encoding[PREFIXES] = (uint8_t)prefixes.bits;
	note_result(form, &prefixes, &modrm, out);
	copy_bytes(code, length, out);
	return true;
}

/* ---- Skimming ---- */

/* Outside these addresses, a constant of one or two bytes could be a reference too. */
#define LOWEST_SKIMMED UINT64_C(0x10000)
#define HIGHEST_SKIMMED UINT64_C(0x7fff0000)

#define NO_MODRM 0xc0 /* stands for a ModRM byte that brings nothing */

/* Returns the instruction's length; or 0 if it has no form, or one of a few rare shapes. */
static inline size_t measure(const struct prefixes *prefixes, const struct opcode_form *form,
			     uint64_t *modrm)
{
	/* What follows a ModRM byte, by its mod and its rm. */
	static const uint8_t brings[4][8] = {
		{0, 0, 0, 0, 1, 4, 0, 0}, {1, 1, 1, 1, 2, 1, 1, 1}, {4, 4, 4, 4, 5, 4, 4, 4}};
	size_t opcode_size = 1 + (size_t)((uint8_t)prefixes->rest == 0x0f);
	size_t has_modrm = form->modrm != MODRM_NONE;
	size_t length = immediates[form->immediate][WIDTH_32].size;

	*modrm = only_if(has_modrm, prefixes->rest >> 8 * opcode_size ^ NO_MODRM) ^ NO_MODRM;
	if (unlikely(!(form->prefixes & prefixes->with) || form->modrm == MODRM_REGISTER) ||
	    unlikely(form->modrm + (*modrm & NO_MODRM) == MODRM_MEMORY + NO_MODRM) ||
	    unlikely((form->immediate == IMMEDIATE_WIDE) & (prefixes->bits / REX_W)))
		return 0;
	if (unlikely(prefixes->with == WITH_66) && opcode_size == 1) {
		if (prefixes->bits & REX_W)
			return 0;
		length = immediates[form->immediate][WIDTH_16].size;
	}
	if (unlikely((*modrm & 0x7c7) == (RBP << 8 | RSP))) /* an index and no base */
		length += sizeof(int32_t);
	return length + prefixes->size + opcode_size + has_modrm +
	       brings[*modrm >> 6 & 3][*modrm & 7];
}

size_t code_skim(const uint8_t *code, size_t size, uint64_t address, struct code_range own,
		 struct skimmed *out, size_t most)
{
	uint32_t span = (uint32_t)(own.end - own.start),
		 from_start = (uint32_t)(address - own.start);
	const struct skimmed *first = out, *end = out + most;

	if (own.start < LOWEST_SKIMMED || own.start >= own.end ||
	    MAX(own.end, address) > HIGHEST_SKIMMED)
		return 0;
	for (; out < end && size >= COMMON_REACH; out++) {
		struct prefixes prefixes = take_prefixes(code);
		const struct opcode_form *form = opcode_form_of(prefixes.rest);
		uint64_t modrm;
		size_t length = measure(&prefixes, form, &modrm);

		if (!length)
			break;

		/* A distance, or a constant that is large enough to be a reference, comes last. */
		int32_t last = read_i32(code + MAX(length, sizeof(last)) - sizeof(last));

		code += length;
		size -= length;
		from_start += (uint32_t)length;
		*out = (struct skimmed){0, (uint8_t)length, form->kind};
		if (likely(form->kind == INSTRUCTION_PLAIN)) {
			if (unlikely((uint32_t)last - (uint32_t)own.start < span) ||
			    unlikely(((uint32_t)last + from_start < span) &
				     ((modrm & 0xc7) == RBP)))
				break;
			continue;
		}
		out->distance = form->immediate == IMMEDIATE_SIGNED_BYTE ? (int8_t)code[-1] : last;
		if (form->kind == INSTRUCTION_CALL
			    ? (uint32_t)last <= MOST_TRAP_SIZE
			    : !(form->flags & FORM_BRANCHES) ||
				      (uint32_t)out->distance + from_start >= span)
			break;
	}
	return (size_t)(out - first);
}
