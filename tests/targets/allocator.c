/* Known sizes from known callers, and no other call of malloc. */
#include <stdlib.h>

static void *volatile block;

__attribute__((noipa)) static void small(void)
{
	block = malloc(24);
	free(block);
}

__attribute__((noipa)) static void large(size_t size)
{
	block = malloc(size);
	free(block);
}

int main(void)
{
	for (int i = 0; i < 100; i++)
		small();
	for (size_t size = 5000; size <= 7000; size += 1000)
		large(size);
	return 0;
}
