/* Finding possible branches in code that has not been decoded. */
#include <emmintrin.h>

#include "arch/x86_64/machine.h"

/* `code` has at least seven bytes, or as many as are left and then zeroes. */
static void visit(const uint8_t *code, uint64_t address, const struct reference_visitor *visitor)
{
	if ((code[0] & 0xfe) == 0xe8)
		visitor->branch(visitor->context, address + 5 + (uint64_t)read_i32(code + 1));
	else if (code[0] == 0x0f && (code[1] & 0xf0) == 0x80)
		visitor->branch(visitor->context, address + 6 + (uint64_t)read_i32(code + 2));
	else if ((code[0] & 0xf8) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05)
		visitor->address(visitor->context, address + 7 + (uint64_t)read_i32(code + 3));
}

static __m128i matches(__m128i bytes, uint8_t mask, uint8_t value)
{
	return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
			      _mm_set1_epi8((char)value));
}

/* Which of 16 positions visit() has something to say about. */
static unsigned int candidates(const uint8_t *code)
{
	__m128i first = _mm_loadu_si128((const void *)code);
	__m128i second = _mm_loadu_si128((const void *)(code + 1));
	__m128i branch = _mm_and_si128(matches(first, 0xff, 0x0f), matches(second, 0xf0, 0x80));
	__m128i lea = _mm_and_si128(matches(first, 0xf8, 0x48), matches(second, 0xff, 0x8d));

	return (unsigned int)_mm_movemask_epi8(
		_mm_or_si128(matches(first, 0xfe, 0xe8), _mm_or_si128(branch, lea)));
}

void code_scan_references(const uint8_t *code, size_t size, uint64_t address,
			  const struct reference_visitor *visitor)
{
	size_t at = 0;

	for (; at + 24 <= size; at += 16) {
		for (unsigned int found = candidates(code + at); found; found &= found - 1) {
			size_t position = at + (size_t)__builtin_ctz(found);

			visit(code + position, address + position, visitor);
		}
	}
	for (; at + 5 <= size; at++) {
		uint8_t last[8] = {0};

		memcpy(last, code + at, MIN(size - at, sizeof(last)));
		visit(last, address + at, visitor);
	}
}

bool code_short_branch(const uint8_t *code, size_t size, uint64_t address, uint64_t *target)
{
	if (size < 2 || ((code[0] & 0xf0) != 0x70 && (code[0] & 0xfc) != 0xe0 && code[0] != 0xeb))
		return false;
	*target = address + 2 + (uint64_t)(int8_t)code[1];
	return true;
}

bool code_data_find(const uint8_t *code, size_t size, struct code_data *out)
{
	(void)code;
	*out = (struct code_data){NULL, size};
	return true;
}

size_t code_data_at(const struct code_data *data, size_t offset)
{
	(void)data;
	(void)offset;
	return 0;
}

const char *code_why_no_probe(struct code_context place)
{
	(void)place;
	return NULL;
}

const char *code_why_no_jump(struct code_context place)
{
	(void)place;
	return NULL;
}
