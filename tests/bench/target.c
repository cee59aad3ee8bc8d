/*
 * usage: target marker|floor COUNT
 *
 * Times COUNT hits, and prints how many there were and the nanoseconds that they took. "floor" is
 * the least that any tracer must do: a plain function puts the same record in a ring.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "../targets/target.h"
#include "bench.h"

#define RING_RECORDS (1 << 18)

MARKER(bench);

static struct {
	_Alignas(64) atomic_ulong head;
	unsigned long tail_as_last_seen;
	_Alignas(64) atomic_ulong tail;
	_Alignas(64) struct record {
		uint64_t time;
		long first, second;
	} records[RING_RECORDS];
} ring;

static inline uint64_t cycle_counter(void)
{
#ifdef __x86_64__
	unsigned int processor;

	return __builtin_ia32_rdtscp(&processor);
#else
	uint64_t count;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
	return count;
#endif
}

static NOINLINE void write_record(long first, long second)
{
	unsigned long head = atomic_load_explicit(&ring.head, memory_order_relaxed);

	while (head - ring.tail_as_last_seen == RING_RECORDS)
		ring.tail_as_last_seen = atomic_load_explicit(&ring.tail, memory_order_acquire);
	ring.records[head % RING_RECORDS] = (struct record){cycle_counter(), first, second};
	atomic_store_explicit(&ring.head, head + 1, memory_order_release);
}

static void *read_records(void *count)
{
	unsigned long tail = 0;

	while (tail < (unsigned long)*(long *)count) {
		unsigned long head = atomic_load_explicit(&ring.head, memory_order_acquire);

		for (; tail < head; tail++) {
			const struct record *record = &ring.records[tail % RING_RECORDS];

			CHECK(record->first == (long)tail);
			CHECK(record->second == second_argument(record->first));
		}
		atomic_store_explicit(&ring.tail, tail, memory_order_release);
		usleep(200);
	}
	return NULL;
}

static NOINLINE long floor_loop(long count)
{
	pthread_t reader;

	CHECK(pthread_create(&reader, NULL, read_records, &count) == 0);
	for (long i = 0; i < count; i++)
		write_record(i, second_argument(i));
	CHECK(pthread_join(reader, NULL) == 0);
	return count;
}

/* Written as a program would write it: no room is left for a jump. */
static NOINLINE long marker_loop(long count)
{
	long fired = 0;

	for (long i = 0; i < count; i++) {
		if (ENABLED(bench)) {
			STAP_PROBE2(test, bench, i, second_argument(i));
			fired++;
		}
	}
	return fired;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);

	long (*loop)(long) = strcmp(argv[1], "floor") == 0 ? floor_loop : marker_loop;
	int64_t start = now_ns();
	long fired = loop(number(argv[2]));

	say("fired %ld in %lld ns", fired, (long long)(now_ns() - start));
	return 0;
}
