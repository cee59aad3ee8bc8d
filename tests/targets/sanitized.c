/* Calls work() 100 times, leaves its output in a buffer, and exits with 3. An argument leaks. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile block;

long work(long amount);

__attribute__((noinline)) long work(long amount)
{
	block = malloc(16);
	free(block);
	return amount * 2;
}

static void *rest(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	long sum = 0;

	(void)argv;
	pthread_create(&thread, NULL, rest, NULL);
	for (long i = 0; i < 100; i++)
		sum += work(i);
	for (int i = 0; argc > 1 && i < 10; i++)
		block = malloc(1000);
	printf("sum %ld\n", sum);
	return 3;
}
