/*
 * usage: herded MOVES
 *
 * Fires numbered hits without a pause, while another thread moves it from CPU to CPU that many
 * times. Prints how many it fired.
 */
#include "cpus.h"

MARKER(step);

static long fired;
static bool is_done;

static void *fire(void *unused)
{
	for (long step = 0; !__atomic_load_n(&is_done, __ATOMIC_RELAXED); step++) {
		FIRE(step, step);
		__atomic_store_n(&fired, step + 1, __ATOMIC_RELAXED);
	}
	return unused;
}

int main(int argc, char **argv)
{
	struct tour tour = tour_begin();
	pthread_t thread;

	CHECK(argc == 2);
	CHECK(pthread_create(&thread, NULL, fire, NULL) == 0);
	for (long move = 0; move < number(argv[1]); move++) {
		long before = __atomic_load_n(&fired, __ATOMIC_RELAXED);

		tour_move(&tour, thread);
		while (__atomic_load_n(&fired, __ATOMIC_RELAXED) < before + 2)
			usleep(100);
	}
	__atomic_store_n(&is_done, true, __ATOMIC_RELAXED);
	CHECK(pthread_join(thread, NULL) == 0);
	say("%ld", fired);
	return 0;
}
