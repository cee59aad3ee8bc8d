#include "arch/thunk.h"

#include "arch/x86_64/machine.h"
#include "base/cursor.h"

#define MOST_REQUEST_LENGTH 6

#define DWARF_R10 10
#define DWARF_R11 11

#define OP_CALL 0xe8
#define OP_SHORT_JUMP 0xeb
#define OP_RET 0xc3
#define OP_POP 0x58
#define OP_PUSH 0x50

static const uint8_t pause_code[] = {0xf3, 0x90};
static const uint8_t lfence_code[] = {0x0f, 0xae, 0xe8};
static const uint8_t drop_word_code[] = {0x48, 0x8d, 0x64, 0x24, 0x08}; /* lea 8(%rsp),%rsp */

/* Steps over these bytes if they come next. */
static bool take(struct cursor *code, const uint8_t *bytes, size_t size)
{
	return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 &&
	       cursor_take(code, size);
}

#define TAKE(code, ...) take(code, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static uint8_t low_bits(enum reg reg)
{
	return reg & 7;
}

static bool take_pop(struct cursor *code, enum reg reg)
{
	uint8_t opcode = OP_POP | low_bits(reg);

	return reg < R8 ? TAKE(code, opcode) : TAKE(code, 0x41, opcode);
}

/* mov %reg,(%rsp) */
static bool take_store_on_top(struct cursor *code, enum reg reg)
{
	return TAKE(code, reg < R8 ? 0x48 : 0x4c, 0x89, (uint8_t)(low_bits(reg) << 3 | RSP), 0x24);
}

static bool make_jump(struct decoder *decoder, enum reg reg, struct instruction *out)
{
	const uint8_t code[] = {reg < R8 ? 0x40 : 0x41, 0xff, 0xe0 | low_bits(reg)};

	return decode(decoder, code, sizeof(code), 0, out);
}

/* A retpoline calls past a trap, and there drops or replaces the address that the call pushed. */
static enum thunk_kind take_retpoline(struct decoder *decoder, struct cursor *code,
				      struct instruction *jump)
{
	uint64_t trap_size = cursor_unsigned(code, sizeof(int32_t));
	struct cursor trap = cursor_take_part(code, MIN(trap_size, MOST_TRAP_SIZE));

	if (trap_size > MOST_TRAP_SIZE || !(take(&trap, pause_code, sizeof(pause_code)) ||
					    take(&trap, lfence_code, sizeof(lfence_code))))
		return THUNK_NONE;
	if (take(code, drop_word_code, sizeof(drop_word_code)))
		return TAKE(code, OP_RET) ? THUNK_RETURN : THUNK_NONE;
	for (enum reg reg = RAX; reg <= R15; reg++)
		if (take_store_on_top(code, reg))
			return TAKE(code, OP_RET) && make_jump(decoder, reg, jump)
				       ? THUNK_INDIRECT_JUMP
				       : THUNK_NONE;
	return THUNK_NONE;
}

/* The guard against load value injection: a fence and a jump, which for a return follow a pop. */
static enum thunk_kind take_fenced_jump(struct decoder *decoder, struct cursor *code,
					struct instruction *jump)
{
	enum reg popped = RAX;

	while (popped <= R15 && !take_pop(code, popped))
		popped++;
	if (!take(code, lfence_code, sizeof(lfence_code)) ||
	    !decode(decoder, code->at, cursor_left(code), 0, jump) || jump->jumps_via < 0)
		return THUNK_NONE;
	cursor_take(code, jump->length);
	if (popped > R15)
		return THUNK_INDIRECT_JUMP;
	return jump->jumps_via == (int8_t)popped ? THUNK_RETURN : THUNK_NONE;
}

/* This is asked of every instruction, so it rules most out by their first bytes. */
static bool may_be_thunk(const uint8_t *code, size_t size)
{
	if (size <= sizeof(lfence_code) + 1)
		return false;
	if (code[0] == OP_CALL)
		return (uint32_t)read_i32(code + 1) <= MOST_TRAP_SIZE;
	return code[1] == lfence_code[1] || code[2] == lfence_code[1] || code[3] == lfence_code[1];
}

struct thunk thunk_at(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address)
{
	if (!may_be_thunk(code, size))
		return (struct thunk){0};

	struct cursor rest = cursor_over(code, size, false);
	struct thunk thunk = {0};

	thunk.kind = TAKE(&rest, OP_CALL) ? take_retpoline(decoder, &rest, &thunk.jump)
					  : take_fenced_jump(decoder, &rest, &thunk.jump);
	thunk.end = address + (size - cursor_left(&rest));
	return thunk;
}

static bool any_writes(struct decoder *decoder, const struct instruction *run, size_t count,
		       uint16_t number)
{
	bool writes = false;

	for (size_t i = 0; !writes && i < count; i++)
		decode_result_use(decoder, &run[i], number, &writes);
	return writes;
}

/*
 * A request for more stack passes the sizes of the frame and of the arguments in r10 and r11, which
 * no other call uses for arguments. They are looked for last, since that is slow.
 */
size_t thunk_for_more_stack(struct decoder *decoder, const uint8_t *code, size_t size)
{
	struct instruction run[MOST_REQUEST_LENGTH];

	for (size_t i = 0, at = 0;
	     i < MOST_REQUEST_LENGTH && decode(decoder, code + at, size - at, 0, &run[i]); i++) {
		at += run[i].length;
		if (instruction_is_call(run[i].kind))
			return at < size && code[at] == OP_RET &&
					       any_writes(decoder, run, i, DWARF_R10) &&
					       any_writes(decoder, run, i, DWARF_R11)
				       ? at + 1
				       : 0;
		if (run[i].kind != INSTRUCTION_PLAIN)
			break;
	}
	return 0;
}

size_t function_header_size(const uint8_t *code, size_t size)
{
	struct cursor rest = cursor_over(code, size, false);
	bool has_header = TAKE(&rest, OP_SHORT_JUMP, 6, 'v', '2') ||
			  TAKE(&rest, OP_SHORT_JUMP, 6, 'F', 'T') ||
			  TAKE(&rest, OP_SHORT_JUMP, 9, 0x66, 0x0f, 0x1f, 0x84); /* a long nop */

	return has_header && size > 2U + code[1] ? 2U + code[1] : 0;
}

int64_t instruction_stack_change(const struct instruction *instruction)
{
	struct cursor code = cursor_over(instruction->bytes, instruction->length, false);
	uint8_t opcode = instruction->bytes[instruction->encoding[OPCODE_AT]];

	if ((opcode & 0xf8) == OP_POP)
		return sizeof(uint64_t);
	if ((opcode & 0xf8) == OP_PUSH)
		return -(int64_t)sizeof(uint64_t);
	if (TAKE(&code, 0x48, 0x83, 0xc4) || TAKE(&code, 0x48, 0x81, 0xc4)) /* add $n,%rsp */
		return cursor_signed(&code, cursor_left(&code));
	if (TAKE(&code, 0x48, 0x83, 0xec) || TAKE(&code, 0x48, 0x81, 0xec)) /* sub $n,%rsp */
		return -cursor_signed(&code, cursor_left(&code));
	return 0;
}
