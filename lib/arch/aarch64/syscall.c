#include "arch/syscall.h"

#include "arch/aarch64/machine.h"

#define LOOK_BACK 24
#define WRAPPER_LOOK_BACK 2

#define OP_SET_W8 0x52800008U /* movz, of either width */
#define SET_W8_MASK 0x7fe0001fU
#define OP_X0_TO_X8 0xaa0003e8U
#define OP_X6_OR_X7_TO_X5 0xaa0603e5U
#define X6_OR_X7_MASK 0xfffeffffU

uint16_t call_number_register(void)
{
	return X8;
}

uint16_t call_argument_register(size_t index)
{
	return (uint16_t)(X0 + index);
}

void registers_set_argument(struct registers *registers, size_t index, uint64_t value)
{
	registers->words[call_argument_register(index)] = value;
}

/*
 * A wrapper for any call, such as syscall(), takes the number first, and so moves each argument
 * down one register.
 */
static bool look_back(const uint8_t *code, size_t call, struct call_sighting *out)
{
	bool is_wrapper = false;

	for (size_t back = 1; back <= MIN(call / WORD_SIZE, LOOK_BACK); back++) {
		size_t at = call - back * WORD_SIZE;
		uint32_t word = read_word(code + at);

		if (is_control_or_system(word))
			break;
		if ((word & SET_W8_MASK) == OP_SET_W8) {
			*out = (struct call_sighting){at, call, bits_of(word, 5, 16)};
			return true;
		}
		if (word == OP_X0_TO_X8 && back > 1 && !is_wrapper) {
			*out = (struct call_sighting){call - WORD_SIZE, call, ANY_CALL};
			return true;
		}
		if (back <= WRAPPER_LOOK_BACK && (word & X6_OR_X7_MASK) == OP_X6_OR_X7_TO_X5) {
			*out = (struct call_sighting){at, call, ANY_CALL};
			is_wrapper = true;
		}
	}
	return is_wrapper;
}

bool code_next_system_call(const uint8_t *code, size_t size, size_t *at, struct call_sighting *out)
{
	while (*at + WORD_SIZE <= size) {
		size_t call = *at;

		*at += WORD_SIZE;
		if (read_word(code + call) == OP_SVC && look_back(code, call, out))
			return true;
	}
	return false;
}
