/*
 * usage: floor COUNT [ordered]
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

static bool is_ordered;

/* These two use the counter as a trampoline does, which orders it only if there are other threads.
 */
static inline uint64_t cycle_counter(bool waits_for_loads)
{
#ifdef __x86_64__
	if (waits_for_loads)
		__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
#else
	uint64_t count;

	if (waits_for_loads)
		__asm__ volatile("dsb ishld; isb" : : : "memory");
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
	return count;
#endif
}

static inline void wait_for_next_tick(UNUSED uint64_t time)
{
#ifdef __aarch64__
	while (is_ordered && cycle_counter(false) == time)
		continue;
#endif
}

static NOINLINE void write_record(long first, long second)
{
	unsigned long head = atomic_load_explicit(&ring.head, memory_order_relaxed);

	while (head - ring.tail_as_last_seen == RING_RECORDS)
		ring.tail_as_last_seen = atomic_load_explicit(&ring.tail, memory_order_acquire);

	uint64_t time = cycle_counter(is_ordered);

	ring.records[head % RING_RECORDS] = (struct record){time, first, second};
	wait_for_next_tick(time);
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

	CHECK(argc == 2 || argc == 3);
	is_ordered = argc == 3;

	long count = number(argv[1]);

	CHECK(pthread_create(&reader, NULL, read_records, &count) == 0);
	time_rounds(floor_loop, 0, count, 1);
	CHECK(pthread_join(reader, NULL) == 0);
	return 0;
}
