/*
 * Functions whose first test gcc inlines, leaving the rest in a part. It prints "NAME CALLS SUM",
 * and for NAME_rest the calls that pass the test.
 */
#include <stdio.h>

#define TEN(step) step, step, step, step, step, step, step, step, step, step

volatile int sink;
long calls[2], sums[2], rests[2];

#define TALLY(index) (calls[index]++, sums[index] += x)

int jumps(int x)
{
	TALLY(0);
	if (x & 1)
		return 0;
	rests[0]++;
	TEN(sink += fflush(stdout) * x);
	return sink;
}

static int vanished(int x)
{
	TALLY(1);
	if (x & 1)
		return 0;
	rests[1]++;
	TEN(sink -= fflush(stdout) * x);
	return sink;
}

int (*volatile pointer)(int) = jumps;

__attribute__((noinline)) int caller(int x)
{
	return jumps(x) + jumps(x + 2) + vanished(x) + vanished(x / 2) + vanished(x / 3);
}

int main(void)
{
	for (int i = 0; i < 20; i++)
		sink = caller(i);
	printf("jumps_inlined_rest %ld 0\n", rests[0]);
	for (int i = 0; i < 10; i++)
		pointer(i);
	printf("jumps %ld %ld\nvanished %ld %ld\n", calls[0], sums[0], calls[1], sums[1]);
	printf("vanished_rest %ld 0\n", rests[1]);
	return 0;
}
