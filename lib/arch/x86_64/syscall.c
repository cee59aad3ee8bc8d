#include "arch/syscall.h"

#include <emmintrin.h>

#include "arch/x86_64/machine.h"

#define CALL_LIMIT 1024 /* above the number of any system call */
#define LOOK_BACK 40
#define WRAPPER_LOOK_BACK 72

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

/*
 * A wrapper for any call, such as syscall(), has seven arguments, and so takes the last from its
 * stack.
 */
static bool loads_last_argument(const uint8_t *code, size_t room)
{
	static const uint8_t stack_to_r9[] = {0x4c, 0x8b, 0x4c, 0x24};

	return room > sizeof(stack_to_r9) && memcmp(code, stack_to_r9, sizeof(stack_to_r9)) == 0;
}

/* `xor %eax, %eax`, unless the byte before could be a prefix that names another register. */
static bool clears_number(const uint8_t *code, size_t call)
{
	return call > 2 && code[call - 2] == 0x31 && code[call - 1] == 0xc0 &&
	       (code[call - 3] & 0xf0) != 0x40;
}

/*
 * From glibc 2.41 on, the waits of a lone thread share a wrapper that has the number on its stack.
 */
static size_t size_of_number_load(const uint8_t *code, size_t call)
{
	static const uint8_t by_rsp[] = {0x48, 0x8b, 0x44, 0x24}, by_rbp[] = {0x48, 0x8b, 0x45};

	if (call <= sizeof(by_rsp))
		return 0;
	if (memcmp(code + call - 1 - sizeof(by_rsp), by_rsp, sizeof(by_rsp)) == 0)
		return sizeof(by_rsp) + 1;
	if (memcmp(code + call - 1 - sizeof(by_rbp), by_rbp, sizeof(by_rbp)) == 0)
		return sizeof(by_rbp) + 1;
	return 0;
}

static bool look_back(const uint8_t *code, size_t call, struct call_sighting *out)
{
	bool is_wrapper = false;
	size_t load = size_of_number_load(code, call);
	int64_t number;

	if (load) {
		*out = (struct call_sighting){call - load, call, HIDDEN_CALL};
		return true;
	}
	if (clears_number(code, call)) {
		*out = (struct call_sighting){call - 2, call, 0};
		return true;
	}
	for (size_t room = 1; room <= MIN(call, WRAPPER_LOOK_BACK); room++) {
		const uint8_t *before = code + call - room;

		if (*before == 0xc3 && is_wrapper) /* the end of the function before */
			break;
		if (room <= LOOK_BACK && sets_number(before, room, &number)) {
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
