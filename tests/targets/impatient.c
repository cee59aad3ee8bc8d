/* On a line, makes far more calls than a small ring holds, and prints how long that has taken. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

APART long step_once(long number)
{
	return number + 1;
}

APART int step_all(void)
{
	for (long i = 0; i < 20000; i = step_once(i))
		;
	return usleep(50000) + 1;
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	getchar();

	long start = now();

	step_all();
	printf("%ld\n", now() - start);
	return 0;
}
