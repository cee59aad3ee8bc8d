/*
 * usage: idle ROUNDS
 *
 * Times a loop with each kind of marker in it while nothing traces it, and prints the nanoseconds
 * of one round for each. Every marker has two integer arguments.
 */
#include <sdt/provider.h>
#include <sdt/sdt.h>

#include "../targets/target.h"
#include "bench.h"

MARKER(plain);
MARKER(guarded);

static struct sdt_marker *marker;

/* Aligned alike, since where a loop this short lies matters as much as what is in it. */
#define LOOP(name, body)                                                    \
	static NOINLINE __attribute__((aligned(64))) void name(long rounds) \
	{                                                                   \
		for (long i = 0; i < rounds; i++) {                         \
			body;                                               \
		}                                                           \
	}

LOOP(empty, __asm__ volatile("" : : "r"(i), "r"(second_argument(i))))
LOOP(system_plain, STAP_PROBE2(test, plain, i, second_argument(i)))
LOOP(own_plain, SDT_PROBE(own, plain, i, second_argument(i)))
LOOP(system_guarded,
     if (__builtin_expect(ENABLED(guarded), 0)) STAP_PROBE2(test, guarded, i, second_argument(i)))
LOOP(own_guarded, SDT_GUARDED_PROBE(own, guarded, i, second_argument(i)))
LOOP(run_time,
     if (sdt_marker_enabled(marker))
	     sdt_marker_fire(marker, (union sdt_value[]){{.i64 = i}, {.i64 = second_argument(i)}}))

static void measure(const char *name, void (*loop)(long), long rounds)
{
	struct timespec start, end;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	loop(rounds);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	say("%s %f", name,
	    ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
		    (double)rounds);
}

int main(int argc, char **argv)
{
	struct sdt_provider *provider;

	CHECK(argc == 2 && sdt_provider_new("own", &provider) == 0);
	CHECK(sdt_provider_add(provider, "run_time", (enum sdt_type[]){SDT_I64, SDT_I64}, 2,
			       &marker) == 0);
	CHECK(sdt_provider_load(provider) == 0);

	long rounds = number(argv[1]);

	measure("empty", empty, rounds);
	measure("STAP_PROBE2", system_plain, rounds);
	measure("SDT_PROBE", own_plain, rounds);
	measure("guarded STAP_PROBE2", system_guarded, rounds);
	measure("SDT_GUARDED_PROBE", own_guarded, rounds);
	measure("sdt_marker_enabled", run_time, rounds);
	sdt_provider_free(provider);
	return 0;
}
