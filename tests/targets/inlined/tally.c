/*
 * Functions that a compiler inlines in every way that it has. Each counts its own calls and adds up
 * its first parameter, and the program prints "NAME CALLS SUM" for each. The tallies are ordinary
 * variables, so that they do not keep the compiler from moving and merging code.
 */
#include <stdio.h>
#include <stdlib.h>

#ifdef OUT_OF_LINE
#define INLINE static
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#define HOST __attribute__((noinline))

/* clang-format off */
#define FUNCTIONS(X) \
	X(both) X(only) X(branching) X(spinning) X(in_loop) X(unrolled) X(threaded) X(outer) \
	X(inner) X(choosing) X(calling) X(last) X(leaving) X(split) X(recursive) X(rare) X(twice) \
	X(searching)
/* clang-format on */

#define DECLARE(name) long name##_calls, name##_sum;
#define PRINT(name) printf(#name " %ld %ld\n", name##_calls, name##_sum);
#define TALLY(name, value) (name##_calls++, name##_sum += (value))

FUNCTIONS(DECLARE)

volatile long sink;
volatile int rounds = 100;
volatile int turns;
int table[64];

HOST long opaque(long x)
{
	sink = x;
	return sink;
}

/* It is inlined, and also called through a pointer. */
int both(int x)
{
	TALLY(both, x);
	return x & 1;
}

int (*volatile both_pointer)(int) = both;

INLINE long only(long x, const char *text)
{
	TALLY(only, x);
	return opaque(x) + text[0];
}

INLINE long branching(long x)
{
	TALLY(branching, x);
	if (x % 3 == 0)
		return opaque(1);
	if (x % 3 == 1)
		return 7;
	sink = x;
	return opaque(x) + opaque(2);
}

/* Its first instruction is the head of its own loop. */
INLINE void spinning(long x)
{
	do
		sink = x;
	while (--turns > 0);
	TALLY(spinning, x);
}

/* It is all of the body of its caller's loop. */
INLINE void in_loop(long x)
{
	TALLY(in_loop, x);
	sink = x * 12345 + 99;
}

INLINE void unrolled(long x)
{
	TALLY(unrolled, x);
	opaque(x);
}

/* Its caller knows the outcome of its test on some paths. */
INLINE void threaded(long x, int flag)
{
	TALLY(threaded, x);
	if (flag)
		opaque(x);
	else
		sink = 3;
}

INLINE long inner(long x)
{
	TALLY(inner, x);
	return opaque(x);
}

INLINE long outer(long x)
{
	long first = inner(x);

	TALLY(outer, x);
	return inner(first + 1);
}

INLINE long choosing(long x)
{
	TALLY(choosing, x);
	switch (x % 7) {
	case 0:
		return opaque(4) + 1;
	case 1:
		sink = 9;
		return 2;
	case 2:
		return opaque(x) * 3;
	case 3:
		sink += 2;
		break;
	case 4:
		opaque(opaque(x));
		break;
	case 5:
		return sink;
	}
	return 0;
}

INLINE long calling(long x)
{
	TALLY(calling, x);
	return opaque(x) + opaque(x + 1);
}

/* It ends in its caller's tail call. */
INLINE long last(long x)
{
	TALLY(last, x);
	return opaque(x);
}

/* And this one in a tail call through the PLT. */
INLINE long leaving(long x)
{
	TALLY(leaving, x);
	return ftell(stderr);
}

/* gcc splits off all but its first test, and then inlines that part back into it. */
long split(long x)
{
	TALLY(split, x);
	if (__builtin_expect(x % 4 != 0, 1))
		return 0;
	for (int i = 0; i < 3; i++) {
		fprintf(stderr, "%.0s", "a");
		opaque(opaque(i) + opaque(x) * opaque(3));
		opaque(opaque(i) - opaque(x) * opaque(5));
		opaque(opaque(i) ^ opaque(x) * opaque(7));
	}
	return opaque(x) + 1;
}

long (*volatile split_pointer)(long) = split;

/* gcc inlines it into itself. */
static inline long recursive(long x)
{
	TALLY(recursive, x);
	if (x < 2)
		return opaque(x);
	return recursive(x - 1) ^ opaque(recursive(x - 2));
}

__attribute__((cold, noinline)) void complain(long x)
{
	sink = x;
}

/* Part of it lies in its caller's cold part. */
INLINE void rare(long x)
{
	TALLY(rare, x);
	if (x % 10 == 0) {
		complain(x);
		complain(x + 1);
	}
	sink = x;
}

INLINE void twice(long x)
{
	TALLY(twice, x);
	opaque(x);
}

/* It has a loop of its own, with two ways out, and its caller has another. */
INLINE int searching(long x)
{
	TALLY(searching, x);
	for (int i = 0; i < rounds % 64; i++)
		if (table[i] == x)
			return i;
	return -1;
}

HOST void host_of_loops(int count)
{
	for (int i = 0; i < count; i++)
		in_loop(i);
	for (int i = 0; i < count; i++) {
		turns = 3;
		spinning(i);
	}
#pragma GCC unroll 4
	for (int i = 0; i < count + 3; i++)
		unrolled(i);
	for (int i = 0; i < 3; i++)
		unrolled(i);
	for (int i = 0; i < count; i++)
		if (searching(i) >= 0)
			opaque(i);
}

HOST void host_of_threads(long x)
{
	int flag = 0;

	if (x & 1) {
		opaque(x);
		flag = 1;
	}
	threaded(x, flag);
	if (x & 2)
		twice(x);
	twice(x + 1);
	twice(x + 2);
}

HOST long host_of_last(long x)
{
	sink = x;
	return last(x + 1);
}

HOST long host_of_leaving(long x)
{
	sink = x;
	return leaving(x);
}

HOST long host_of_others(long x)
{
	long total = both((int)x);

	total += only(x, "text");
	total += branching(x);
	total += outer(x);
	total += choosing(x);
	rare(x);
	total += split(x);
	return total + calling(x);
}

int main(void)
{
	for (int i = 0; i < 64; i++)
		table[i] = 2 * i;
	host_of_loops(rounds);
	for (int i = 0; i < rounds; i++) {
		host_of_threads(i);
		host_of_last(i);
		host_of_leaving(i);
		sink = host_of_others(i);
		split_pointer(i);
	}
	both_pointer(1);
	recursive(rounds / 10);
	FUNCTIONS(PRINT)
	return 0;
}
