/*
 * Crosses the marker of state.S with random machine states, and prints what its fields held.
 * Where there is SVE, every other state fills its registers.
 */
#include <stddef.h>

#include "../assembly/state.h"

#define NZCV_TO_TRY 0xf0000000
#define FPCR_TO_TRY 0x07c00000 /* rounding, flushing and the forms of NaNs and halves */
#define FPSR_TO_TRY 0x0800009f /* saturation and the exceptions so far */

#define NEON_BYTES 16
#define MOST_VECTOR_BYTES 256

/* Vectors and predicates are packed, at the size that is in use. */
struct state {
	uint64_t x[31];
	uint64_t nzcv, fpcr, fpsr, thread_pointer;
	uint64_t stack[2];
	_Alignas(16) uint8_t predicates[17 * MOST_VECTOR_BYTES / 8]; /* the last is FFR */
	uint64_t vectors[32 * MOST_VECTOR_BYTES / 8];
};

_Static_assert(offsetof(struct state, vectors) == 848, "as in state.S");

struct state before, after;

void cross_marker(long scalable);

/* FFR can only hold a run of ones and then zeroes. */
static void fill_predicates(size_t size, long round)
{
	scramble(before.predicates, 16 * size);
	memset(before.predicates + 16 * size, 0, size);
	memset(before.predicates + 16 * size, 0xff, (size_t)round / 2 % size);
}

/* `sve_bytes` is 0 for a state without SVE. */
static void cross(long round, size_t sve_bytes)
{
	size_t vector_bytes = sve_bytes ? sve_bytes : NEON_BYTES;

	scramble(&before, offsetof(struct state, predicates));
	scramble(before.vectors, 32 * vector_bytes);
	if (sve_bytes)
		fill_predicates(sve_bytes / 8, round);
	before.nzcv &= NZCV_TO_TRY;
	before.fpcr &= FPCR_TO_TRY;
	before.fpsr &= FPSR_TO_TRY;
	before.x[1] = (uintptr_t)TEXT;
	memset(&after, 0, sizeof(after));
	cross_marker(sve_bytes != 0);

	CHECK(memcmp(before.x, after.x, sizeof(after.x)) == 0);
	CHECK(before.nzcv == after.nzcv);
	CHECK(before.fpcr == after.fpcr && before.fpsr == after.fpsr);
	CHECK(before.thread_pointer == after.thread_pointer);
	CHECK(memcmp(before.stack, after.stack, sizeof(after.stack)) == 0);
	CHECK(memcmp(before.vectors, after.vectors, 32 * vector_bytes) == 0);
	CHECK(memcmp(before.predicates, after.predicates, 17 * sve_bytes / 8) == 0);
	say("%lu %lu %lu %lu %lu %lu %lu", before.x[0], before.x[16], before.x[17], before.x[30],
	    before.stack[0], before.stack[1], before.vectors[31 * vector_bytes / 8]);
}

int main(void)
{
	int setting = prctl(PR_SVE_GET_VL);
	size_t sve_bytes = setting < 0 ? 0 : (size_t)setting & PR_SVE_VL_LEN_MASK;

	for (long round = 0; round < ROUNDS; round++)
		cross(round, round % 2 ? 0 : sve_bytes);
	return 0;
}
