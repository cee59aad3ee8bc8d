/* usage: exclusive ROUNDS  Counts in threads with exclusive.S, and prints the count and attempts.
 */
#include <pthread.h>

#include "../target.h"

#define THREADS 3

long increment(long *word);
long exchange_if_equal(long *word, long expected, long desired);

static long rounds, count;

static void *repeat(void *out)
{
	long *attempts = out;

	for (long i = 0; i < rounds; i++)
		*attempts += increment(&count);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	long attempts[THREADS] = {0}, total = 0, word = 1;

	CHECK(argc == 2);
	rounds = number(argv[1]);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, repeat, &attempts[i]) == 0);
	for (int i = 0; i < THREADS; i++) {
		CHECK(pthread_join(threads[i], NULL) == 0);
		total += attempts[i];
	}
	CHECK(count == THREADS * rounds);
	CHECK(exchange_if_equal(&word, 1, 2) == 1 && exchange_if_equal(&word, 1, 3) == 2);
	say("%ld %ld", count, total);
	return 0;
}
