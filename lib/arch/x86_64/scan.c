/* Finding possible branches in code that has not been decoded. */
#include <emmintrin.h>

#include "arch/x86_64/machine.h"

/* `code` has at least seven bytes, or as many as are left and then zeroes. */
static void visit(const uint8_t *code, uint64_t address, const struct reference_visitor *visitor)
{
	if ((code[0] & 0xfe) == 0xe8)
		visitor->branch(visitor->context, address,
				address + 5 + (uint64_t)read_i32(code + 1));
	else if (code[0] == 0x0f && (code[1] & 0xf0) == 0x80)
		visitor->branch(visitor->context, address,
				address + 6 + (uint64_t)read_i32(code + 2));
	else if ((code[0] & 0xf8) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05)
		visitor->address(visitor->context, address + 7 + (uint64_t)read_i32(code + 3));
}

static __m128i matches(__m128i bytes, uint8_t mask, uint8_t value)
{
	return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
			      _mm_set1_epi8((char)value));
}

#define BLOCK 64

/* One bit for each position in a block. */
struct candidates {
	uint64_t branches; /* the byte before a distance: a call's, a jump's or a condition's */
	uint64_t addresses;
};

/* This reads from the byte before the block to the second byte after it. */
static struct candidates candidates_in(const uint8_t *block)
{
	struct candidates found = {0};

	for (size_t i = 0; i < BLOCK; i += sizeof(__m128i)) {
		__m128i before = _mm_loadu_si128((const void *)(block + i - 1));
		__m128i bytes = _mm_loadu_si128((const void *)(block + i));
		__m128i after = _mm_loadu_si128((const void *)(block + i + 1));
		__m128i conditional = matches(before, 0xff, 0x0f) & matches(bytes, 0xf0, 0x80);
		__m128i lea = matches(bytes, 0xf8, 0x48) & matches(after, 0xff, 0x8d);
		__m128i relative = matches(_mm_loadu_si128((const void *)(block + i + 2)), 0xc7, 5);

		found.branches |=
			(uint64_t)_mm_movemask_epi8(matches(bytes, 0xfe, 0xe8) | conditional) << i;
		found.addresses |= (uint64_t)_mm_movemask_epi8(lea & relative) << i;
	}
	return found;
}

/*
 * Branch mispredictions are most of the cost, so all of a block's candidates are found before any
 * is visited.
 */
static void visit_block(const uint8_t *block, uint64_t address,
			const struct reference_visitor *visitor)
{
	struct candidates found = candidates_in(block);

	for (; found.branches; found.branches &= found.branches - 1) {
		size_t at = (size_t)__builtin_ctzll(found.branches);

		visitor->branch(visitor->context, address + at,
				address + at + 5 + (uint64_t)read_i32(block + at + 1));
	}
	for (; found.addresses; found.addresses &= found.addresses - 1) {
		size_t at = (size_t)__builtin_ctzll(found.addresses);

		visitor->address(visitor->context,
				 address + at + 7 + (uint64_t)read_i32(block + at + 3));
	}
}

void code_scan_references(const uint8_t *code, size_t size, uint64_t address,
			  const struct reference_visitor *visitor)
{
	size_t at = 0;

	if (size >= 1 + BLOCK + 8) {
		if (code[0] != 0x0f) /* the first block finds a branch that starts so */
			visit(code, address, visitor);
		for (at = 1; at + BLOCK + 8 <= size; at += BLOCK)
			visit_block(code + at, address + at, visitor);
		if (code[at - 1] == 0x0f)
			at--;
	}
	for (; at + 5 <= size; at++) {
		uint8_t last[8] = {0};

		memcpy(last, code + at, MIN(size - at, sizeof(last)));
		visit(last, address + at, visitor);
	}
}

const struct code_read_limits *code_read_limits(void)
{
	/* A target is counted from the end of its distance, which four more bytes may follow. */
	static const struct code_read_limits limits = {.lead = 8, .reach = WIDEST_ACCESS + 4};

	return &limits;
}

/* `code` is at what may be a ModRM byte, and has a byte before it and six from there. */
static void visit_read(const uint8_t *code, uint64_t address, const struct read_visitor *visitor)
{
	uint64_t target;

	if ((code[0] & 0xc7) == 0x05)
		target = address + 5 + (uint64_t)read_i32(code + 1);
	else if ((code[0] & 0xc7) == 0x04 && code[1] == 0x25 && visitor->is_at_link_address)
		target = (uint64_t)read_i32(code + 2);
	else
		return;
	if (target + code_read_limits()->reach >= visitor->targets.start &&
	    target < visitor->targets.end && code[-1] != 0x8d)
		visitor->visit(visitor->context, (struct code_read){target, address});
}

void code_scan_reads(const uint8_t *code, size_t size, uint64_t address,
		     const struct read_visitor *visitor)
{
	size_t at = 1;

	for (; at + sizeof(__m128i) + 6 <= size; at += sizeof(__m128i)) {
		__m128i bytes = _mm_loadu_si128((const void *)(code + at));
		__m128i after = _mm_loadu_si128((const void *)(code + at + 1));
		__m128i absolute = matches(bytes, 0xc7, 0x04) & matches(after, 0xff, 0x25);

		for (int found = _mm_movemask_epi8(matches(bytes, 0xc7, 0x05) | absolute); found;
		     found &= found - 1) {
			size_t modrm = at + (size_t)__builtin_ctz((unsigned int)found);

			visit_read(code + modrm, address + modrm, visitor);
		}
	}
	for (; at + 6 <= size; at++)
		visit_read(code + at, address + at, visitor);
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
