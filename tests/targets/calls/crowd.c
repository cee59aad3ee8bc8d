/* usage: crowd THREADS ROUNDS. Threads that lean on libc: its heap, locks, formats and unwinding.
 */
#include <pthread.h>

#include "../target.h"

#define MOST_THREADS 16

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t start;
static long rounds, total;

static void *run(void *first)
{
	unsigned int seed = (uintptr_t)first;
	char *text;

	pthread_barrier_wait(&start);
	for (long i = 0; i < rounds; i++) {
		CHECK(asprintf(&text, "%d", rand_r(&seed)) > 0);
		CHECK(pthread_mutex_lock(&lock) == 0);
		total += number(text) + (long)strlen(text);
		CHECK(pthread_mutex_unlock(&lock) == 0);
		free(text);
	}
	pthread_exit(first);
}

int main(int argc, char **argv)
{
	pthread_t threads[MOST_THREADS];
	void *result;

	CHECK(argc == 3);

	long count = number(argv[1]);

	rounds = number(argv[2]);
	CHECK(count <= MOST_THREADS && pthread_barrier_init(&start, NULL, count) == 0);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
	for (long i = 0; i < count; i++)
		CHECK(pthread_join(threads[i], &result) == 0 && result == (void *)i);
	say("%ld", total);
	return 0;
}
