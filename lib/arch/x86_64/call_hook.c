/* Finding system calls, and the note that a hook leaves in its dead frame, below the red zone. */
#include "arch/call_hook.h"

#include <emmintrin.h>

#include "arch/x86_64/builder.h"

#define CALL_LIMIT 1024 /* above the number of any */
#define LOOK_BACK 40
#define WRAPPER_LOOK_BACK 12

uint16_t call_number_register(void)
{
	return 0;
}

uint16_t call_argument_register(size_t index)
{
	static const uint16_t numbers[SYSCALL_ARGUMENTS] = {5, 4, 1, 10, 8, 9};

	return numbers[index];
}

void registers_set_argument(struct registers *registers, size_t index, uint64_t value)
{
	registers->words[word_of_reg(reg_of_dwarf(call_argument_register(index)))] = value;
}

/* `code` has `room` bytes before the call. */
static bool sets_number(const uint8_t *code, size_t room, int64_t *number)
{
	static const uint8_t to_rax[] = {0x48, 0xc7, 0xc0}, to_eax[] = {0xb8};
	size_t opcode_size = code[0] == to_eax[0] ? sizeof(to_eax) : sizeof(to_rax);

	if (room < opcode_size + sizeof(int32_t) ||
	    (code[0] != to_eax[0] && memcmp(code, to_rax, sizeof(to_rax)) != 0))
		return false;
	*number = read_i32(code + opcode_size);
	return *number >= 0 && *number < CALL_LIMIT;
}

/* A wrapper for any call has seven arguments, and so takes the last from its stack. */
static bool loads_last_argument(const uint8_t *code, size_t room)
{
	static const uint8_t stack_to_r9[] = {0x4c, 0x8b, 0x4c, 0x24};

	return room > sizeof(stack_to_r9) && room <= WRAPPER_LOOK_BACK &&
	       memcmp(code, stack_to_r9, sizeof(stack_to_r9)) == 0;
}

static bool look_back(const uint8_t *code, size_t call, struct call_sighting *out)
{
	bool is_wrapper = false;
	int64_t number;

	for (size_t room = 1; room <= MIN(call, LOOK_BACK); room++) {
		const uint8_t *before = code + call - room;

		if (*before == 0xc3 && is_wrapper) /* the end of the function before */
			break;
		if (sets_number(before, room, &number)) {
			*out = (struct call_sighting){call - room, call, number};
			return true;
		}
		if (!is_wrapper && loads_last_argument(before, room)) {
			*out = (struct call_sighting){call - room, call, ANY_CALL};
			is_wrapper = true;
		}
	}
	return is_wrapper;
}

/* The offset of the next 0f 05, or the size. */
static size_t next_opcode(const uint8_t *code, size_t size, size_t at)
{
	for (; at + sizeof(__m128i) < size; at += sizeof(__m128i)) {
		__m128i first = _mm_loadu_si128((const void *)(code + at));
		__m128i second = _mm_loadu_si128((const void *)(code + at + 1));
		int found = _mm_movemask_epi8(_mm_cmpeq_epi8(first, _mm_set1_epi8(0x0f)) &
					      _mm_cmpeq_epi8(second, _mm_set1_epi8(0x05)));

		if (found)
			return at + (size_t)__builtin_ctz((unsigned int)found);
	}
	for (; at + 1 < size; at++)
		if (code[at] == 0x0f && code[at + 1] == 0x05)
			return at;
	return size;
}

bool code_next_system_call(const uint8_t *code, size_t size, size_t *at, struct call_sighting *out)
{
	while ((*at = next_opcode(code, size, *at)) < size)
		if (look_back(code, (*at)++, out))
			return true;
	return false;
}

void emit_seal_time(struct builder *b, uint64_t seal)
{
	emit_constant(&b->e, RAX, seal);
	emit_alu(&b->e, ALU_ADD, RAX, in_frame(FRAME_TICKS));
	emit_store(&b->e, in_frame(FRAME_SCRATCH), RAX);
}

bool call_note_read(const struct registers *registers, const struct memory *memory, uint64_t seal,
		    uint64_t *ticks)
{
	uint64_t frame = registers_sp(registers) - FRAME_SIZE, sealed;

	return memory->read(memory->context, frame + FRAME_TICKS, ticks, sizeof(*ticks)) &&
	       memory->read(memory->context, frame + FRAME_SCRATCH, &sealed, sizeof(sealed)) &&
	       sealed == *ticks + seal;
}
