/* Pointers that the loader fills in, of each kind. */
#include <stdio.h>

static int local(void)
{
	return 1;
}

int global(void)
{
	return 2;
}

static int (*choose(void))(void)
{
	return local;
}

static int chosen(void) __attribute__((ifunc("choose")));

int (*to_local)(void) = local;
int (*to_global)(void) = global;
int (*to_nothing)(void);
int (*to_library)(const char *) = puts;

int main(void)
{
	return chosen() + printf("%d", to_local());
}
