/* The code that is probed, and a second way to each of its results. */
#include "churn/churn.h"

MARKER(churn);
MARKER(guarded);

uint64_t mix(uint64_t value, uint64_t complement);

static _Thread_local uint64_t stamps[CONTEXTS];
static volatile uint64_t salt = 0x9e3779b97f4a7c15;

/* Too high to be refused in line, so a field that reads it faults. */
#define BAD_POINTER 0x10000

uint64_t next_stamp(enum context context)
{
	uint64_t now = (uint64_t)now_ns();

	return stamps[context] = now > stamps[context] ? now : stamps[context] + 1;
}

NOINLINE void fire(enum context context, uint64_t stamp)
{
	const char *words = context_words[context];

	__asm__("" : "+r"(words)); /* in a register, where every backend finds it */
	FIRE(churn, (uint64_t)context, stamp, words, seal_of(context, stamp),
	     (uint64_t)BAD_POINTER);
}

static inline __attribute__((always_inline)) uint64_t rounds(uint64_t value,
							     uint64_t (*turn)(uint64_t))
{
	double weight = (double)(value & 0xff);

	for (uint64_t left = value % 3 + 1; left > 0; left--) {
		value = value & 4 ? turn(value) + salt : value * 5 - left;
		weight = weight * 1.5 + (double)left;
	}
	return (value + (uint64_t)weight) << 8 | MIX_TAG;
}

static NOINLINE uint64_t turn(uint64_t value)
{
	return value >> 7 | value << 57;
}

/* It has a loop, branches, a call, a global and floating point, so a misplaced thread shows. */
__attribute__((noipa)) uint64_t mix(uint64_t value, uint64_t complement)
{
	return complement == ~value ? rounds(value, turn) : 0;
}

void compute(enum context context)
{
	uint64_t stamp = next_stamp(context), kept = stamp * 3;
	double kept_too = (double)(stamp & 0xffff);

	CHECK(mix(stamp, ~stamp) == rounds(stamp, turn));
	fire(context, stamp);
	__asm__ volatile("" : "+r"(kept), "+m"(kept_too));
	if (ENABLED(guarded))
		STAP_PROBE1(test, guarded, stamp);
	__asm__ volatile("" : "+r"(kept), "+r"(stamp));
	CHECK(kept == stamp * 3 && kept_too == (double)(stamp & 0xffff));
}

void compute_often(enum context context, unsigned int most)
{
	for (unsigned int left = random_below(most) + 1; left > 0; left--)
		compute(context);
}
