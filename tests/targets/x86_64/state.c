/* Crosses the marker of state.S with random machine states, and prints what its fields held. */
#include <cpuid.h>
#include <stddef.h>

#include "../assembly/state.h"

#define SKIPPED 77

#define FLAGS_TO_TRY 0xcd5 /* the arithmetic flags and the direction flag */
#define X87_SSE_AVX_AVX512 0xe7

/* The first five of REGISTERS in state.S, and one more. */
enum {
	RAX,
	RBX,
	RCX,
	RDX,
	RSI,
	R11 = 10
};

struct state {
	uint64_t registers[15];
	uint64_t flags;
	uint64_t red_zone[16];
	/* The rest is an XSAVE area. */
	uint64_t x87[20];
	uint64_t xmm[16][2];
	uint64_t reserved[12];
	uint64_t header[8];
	uint64_t extended[512];
};

_Alignas(64) struct state before, after;
uint32_t components;

void cross_marker(long misalignment);

static bool find_components(void)
{
	unsigned int eax, ebx, ecx, edx;

	if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE))
		return false;
	__asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
	components = eax & X87_SSE_AVX_AVX512;
	return true;
}

static void cross(long round)
{
	__asm__ volatile("xsave64 %0" : "=m"(before.x87) : "a"(components), "d"(0) : "memory");
	before.header[0] = components;
	scramble(&before, offsetof(struct state, x87));
	scramble(before.xmm, sizeof(before.xmm));
	scramble(before.extended, sizeof(before.extended));
	before.flags &= FLAGS_TO_TRY;
	before.registers[RSI] = (uintptr_t)TEXT;

	/* XSAVE leaves gaps, which must start out equal. */
	after = before;
	scramble(&after, offsetof(struct state, x87));
	cross_marker(round % 16);

	CHECK(memcmp(before.registers, after.registers, sizeof(after.registers)) == 0);
	CHECK(before.flags == after.flags);
	CHECK(memcmp(before.red_zone, after.red_zone, sizeof(after.red_zone)) == 0);
	CHECK(memcmp(before.x87, after.x87, sizeof(after.x87)) == 0);
	CHECK(memcmp(before.xmm, after.xmm, sizeof(after.xmm)) == 0);
	CHECK(memcmp(before.extended, after.extended, sizeof(after.extended)) == 0);
	say("%lu %lu %lu %lu %lu %lu %lu", before.registers[RAX], before.registers[RCX],
	    before.registers[RDX], before.registers[R11], before.red_zone[15], before.red_zone[0],
	    before.xmm[15][0]);
}

int main(void)
{
	if (!find_components())
		return SKIPPED;
	for (long round = 0; round < ROUNDS; round++)
		cross(round);
	return 0;
}
