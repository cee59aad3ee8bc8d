/*
 * Functions that invite a compiler or a linker to rename, copy, split and fold them. It is built as
 * C and as C++, and prints each call and each result. With an argument it takes only the usual
 * paths, which gives a profile in which the others are cold.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tally.h"

#define ROUNDS 8
#define NAP_NS 1000000

static struct step steps[4096];
struct step *next_step = steps;
volatile long sink, zero;

static long (*volatile pointer)(long);

/* ---- Copies ---- */

static KEPT long namesake(long n)
{
	if (n % 4 == 2)
		return CALL(rare, n + 3000) + 1;
	sink |= n;
	return n + 10;
}

static KEPT long constant(long n, long factor, long unused)
{
	(void)unused;
	for (long i = 0; i < factor; i++)
		sink += n / factor;
	return n * factor;
}

struct pair {
	long first, second;
};

static KEPT long by_reference(long n, const struct pair *pair)
{
	sink += pair->second;
	return n + pair->first;
}

static long increment(long n)
{
	return n + 1;
}

static long negate(long n)
{
	return -n;
}

static KEPT long specialised(long n, long (*operation)(long))
{
	long sum = 0;

	for (long i = 0; i < n % 16; i++)
		sum += operation(i + sink % 1 + n);
	return sum;
}

#if defined(VERSIONS) && defined(__cplusplus)
__attribute__((target("default"))) long versioned(long n)
{
	return n + 40;
}

__attribute__((target("sse4.2"))) long versioned(long n)
{
	return n + 41;
}

__attribute__((target("arch=znver1"))) long versioned(long n)
{
	return n + 42;
}
#else
#ifdef VERSIONS
__attribute__((target_clones("default", "sse4.2", "avx2")))
#else
KEPT
#endif
long versioned(long n)
{
	sink += n;
	return n + 40;
}
#endif

/* ---- Pieces ---- */

KEPT long with_cold(long n)
{
	long sum = CALL(leaf, n + 100);

	if (__builtin_expect(n % 4 == 1, 0)) {
		sum += CALL(rare, n + 100);
		sum *= CALL(rare, n + 200);
		return sum + CALL(rare, n + 300);
	}
	return sum;
}

KEPT long cold_without_frame(long n)
{
	if (__builtin_expect(n % 4 == 1, 0))
		TAIL(rare, n + 400);
	if (__builtin_expect(n % 4 == 2, 0)) {
		sink *= n;
		sink ^= 77;
		return -n;
	}
	return n + 5;
}

KEPT long cases(long n)
{
	switch (n % 8) {
	case 0:
		sink = 4;
		return 11;
	case 1:
		sink += 9;
		return CALL_AS("leaf", pointer, n + 500) + 1;
	case 2:
		sink ^= 3;
		return CALL(rare, n + 500) + 13;
	case 3:
		sink -= 2;
		return 19;
	case 4:
		sink *= 5;
		return 23;
	case 5:
		sink |= 64;
		return n;
	default:
		return -1;
	}
}

KEPT long cases_without_frame(long n)
{
	switch (n % 8) {
	case 0:
		sink = 5;
		return 31;
	case 1:
		TAIL(leaf, n + 600);
	case 2:
		TAIL(rare, n + 600);
	case 3:
		sink -= 7;
		return 37;
	case 4:
		sink *= 3;
		return 41;
	case 5:
		sink &= 127;
		return -n;
	default:
		return -2;
	}
}

KEPT long interpreter(long n)
{
	static const void *const operations[] = {&&add, &&shift, &&stop, &&fail};
	long sum = n, code = n % 4 == 3 ? 0xd0 : 0x84;

	goto *operations[code & 3];
add:
	sum += 3;
	goto *operations[(code >>= 2) & 3];
shift:
	sum <<= 1;
	goto *operations[(code >>= 2) & 3];
stop:
	return sum;
fail:
	sink = sum;
	return -sum;
}

/* Its loop can begin at its first instruction. */
KEPT long spin(long n)
{
	while (++sink % 4)
		continue;
	return n - 1;
}

KEPT long recursive(long n)
{
	/* The array makes a split stack grow. */
	volatile char room[20000];

	room[n % 100] = 1;
	if (n % 1000 >= 300)
		return room[n % 100];
	return CALL(recursive, n + 100) + room[n % 100];
}

/* Functions that end alike, for an outliner. */
#define ENDS_ALIKE(name, seed)                              \
	KEPT long name(long n)                              \
	{                                                   \
		long sum = CALL(leaf, n + (seed)) + (seed); \
                                                            \
		sink += sum;                                \
		sink ^= n;                                  \
		sink -= sum * n;                            \
		sink |= sum >> 2;                           \
		return sum + 3 * n;                         \
	}

ENDS_ALIKE(alike_one, 700)
ENDS_ALIKE(alike_two, 800)
ENDS_ALIKE(alike_three, 900)

#ifdef __cplusplus
static KEPT void throw_if_odd(long n)
{
	if (n % 2)
		throw n;
}

KEPT long catcher(long n)
{
	try {
		throw_if_odd(n);
	} catch (long thrown) {
		return -thrown;
	}
	return n + 60;
}
#else
KEPT long catcher(long n)
{
	return n + 60;
}
#endif

/* ---- Ways out ---- */

KEPT long nap(long n)
{
	struct timespec left = {0, NAP_NS};

	while (nanosleep(&left, &left))
		continue;
	return n + 70;
}

KEPT long tail_direct(long n)
{
	TAIL(nap, n + 1000);
}

KEPT long tail_if_odd(long n)
{
	if (n % 2)
		TAIL(with_cold, n + 1100);
	return n + 80;
}

KEPT long tail_by_pointer(long n)
{
	TAIL_AS("leaf", pointer, n + 1300);
}

KEPT long tail_to_library(long n)
{
	static char digits[] = "90";

	digits[1] = (char)('0' + n % 10);
	return strtol(digits, NULL, 10);
}

/* ---- Identical code ---- */

KEPT long twin_near(long n) TWIN_BODY(37) static KEPT long twin_static(long n)
	TWIN_BODY(41) static KEPT long twin_private(long n) TWIN_BODY(41) KEPT
	long twin_global(long n) TWIN_BODY(43) KEPT long twin_public(long n) TWIN_BODY(43)

		static KEPT void run_round(long n)
{
	struct pair pair = {n + zero, 2};

	CALL(namesake, n);
	call_namesake(n + 50);
	from_other_file(n);
	CALL(constant, n, 3, n);
	CALL(constant, n + 50, 5, n);
	CALL(by_reference, n, &pair);
	CALL(specialised, n, increment);
	CALL(specialised, n + 48, negate);
	CALL(versioned, n);
	CALL(with_cold, n);
	CALL(cold_without_frame, n);
	CALL(cases, n);
	CALL(cases_without_frame, n);
	CALL(interpreter, n);
	CALL(spin, n);
	CALL(recursive, n);
	CALL(alike_one, n);
	CALL(alike_two, n);
	CALL(alike_three, n);
	CALL(catcher, n);
	CALL(tail_direct, n);
	CALL(tail_if_odd, n);
	CALL(tail_by_pointer, n);
	CALL(tail_to_library, n);
	CALL(leaf, n);
	CALL(twin_near, n);
	CALL(twin_far, n + 10);
	CALL(twin_static, n + 20);
	CALL(twin_private, n + 30);
	CALL(twin_global, n + 40);
	CALL(twin_public, n + 50);
	pointer = twin_public;
	CALL_AS("twin_public", pointer, n + 60);
	pointer = leaf;
}

static void print_steps(void)
{
	const struct step *open[16];
	int depth = 0;

	for (const struct step *step = steps; step < next_step; step++) {
		if (step->function) {
			open[depth++] = step;
			printf("%d uprobe %s %ld\n", getpid(), step->function, step->value);
			continue;
		}
		for (int goes_on = 1; goes_on && depth > 0;) {
			const struct step *call = open[--depth];

			printf("%d uretprobe %s %ld %ld\n", getpid(), call->function, call->value,
			       step->value);
			goes_on = call->is_tail_call;
		}
	}
}

int main(int argc, char **argv)
{
	(void)argv;
	pointer = leaf;
	for (long n = 0; n < ROUNDS + zero; n++)
		run_round(argc > 1 ? 8 * n : n);
	print_steps();
	return 0;
}
