/* One thread takes a lock and keeps it, and two more wait for it, until the input ends. */
#include <pthread.h>

#include "target.h"

static pthread_mutex_t contested = PTHREAD_MUTEX_INITIALIZER, passing = PTHREAD_MUTEX_INITIALIZER;

static NOINLINE void *wait_for_lock(void *unused)
{
	pthread_mutex_lock(&contested);
	pthread_mutex_unlock(&contested);
	return unused;
}

static NOINLINE void hoard(void)
{
	CHECK(pthread_mutex_lock(&contested) == 0);
	for (int i = 0; i < 100; i++) {
		pthread_mutex_lock(&passing);
		pthread_mutex_unlock(&passing);
	}
}

int main(void)
{
	pthread_t threads[2];
	char line[80];

	allow_tracers();
	say("ready");
	hear(line, sizeof(line));
	hoard();
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		CHECK(pthread_create(&threads[i], NULL, wait_for_lock, NULL) == 0);
	say("%p", (void *)&contested);
	hear(line, sizeof(line));
	pthread_mutex_unlock(&contested);
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	say("done");
	hear(line, sizeof(line));
	return 0;
}
