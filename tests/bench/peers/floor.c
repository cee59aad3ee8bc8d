/*
 * usage: floor COUNT
 *
 * The least that any tracer must do for a hit: a plain function puts the time and both integers in
 * a ring, from which another thread reads and checks them.
 */
#include <stdatomic.h>

#include "../bench.h"
#include "../timing.h"

#define RING_RECORDS (1 << 18)

static struct {
	_Alignas(64) atomic_ulong head;
	unsigned long tail_as_last_seen;
	_Alignas(64) atomic_ulong tail;
	_Alignas(64) struct record {
		uint64_t time;
		long first, second;
	} records[RING_RECORDS];
} ring;

/* Read as a capture reads it. rdtscp, which waits for earlier instructions, costs twice as much. */
static inline uint64_t cycle_counter(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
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

static NOINLINE long floor_loop(long first, long end)
{
	for (long i = first; i < end; i++)
		write_record(i, second_argument(i));
	return end - first;
}

int main(int argc, char **argv)
{
	pthread_t reader;

	CHECK(argc == 2);

	long count = number(argv[1]);

	CHECK(pthread_create(&reader, NULL, read_records, &count) == 0);
	time_rounds(floor_loop, 0, count, 1);
	CHECK(pthread_join(reader, NULL) == 0);
	return 0;
}
