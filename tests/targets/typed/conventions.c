/* Functions with the calling convention CONVENTION, which tell what they were called with. */
#include "tell.h"

#define OTHER KEEP __attribute__((CONVENTION))

/* Its parameters stay where they came, and so each has one location for the whole function. */
OTHER int t_stays(int a, long b, int c)
{
	printf("['uprobe:t_stays', {'a': %d, 'b': %ld, 'c': %d}]\n", a, b, c);
	return 0;
}

/* Its parameters move to registers that outlive a call. */
OTHER long t_moves(long a, const char *text, short c)
{
	printf("['uprobe:t_moves', {'a': %ld, 'text': '%s', 'c': %d}]\n", a, text, c);
	return a + text[0] + c;
}

OTHER void t_leaf(long a)
{
	sink = a;
}

OTHER double t_mixed(double x, int a, float y, long b)
{
	printf("['uprobe:t_mixed', {'x': %g, 'a': %d, 'y': %g, 'b': %ld}]\n", x, a, y, b);
	return x + y;
}

OTHER void t_many(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
	printf("['uprobe:t_many', {'a': %ld, 'b': %ld, 'c': %ld, 'd': %ld, 'e': %ld, 'f': %ld, "
	       "'g': %ld, 'h': %ld, 'i': %ld}]\n",
	       a, b, c, d, e, f, g, h, i);
}

OTHER long t_registers(register long a, register int b)
{
	printf("['uprobe:t_registers', {'a': %ld, 'b': %d}]\n", a, b);
	return a + b;
}

__attribute__((noinline)) static void escape(long *address)
{
	__asm__ volatile("" : : "r"(address) : "memory");
}

/* ms_abi lets it keep a parameter in the caller's frame, where nothing is at the start. */
OTHER long t_escapes(long a, long b)
{
	printf("['uprobe:t_escapes', {'a': %ld, 'b': %ld}]\n", a, b);
	escape(&b);
	return b;
}

int main(int argc, char **argv)
{
	int n = argc - 1;

	sink = t_stays(n + 21, n + 22, n + 23);
	sink = t_moves(n + 31, argv[argc] ? "" : "text", (short)(n - 33));
	printf("['uprobe:t_leaf', {'a': %d}]\n", n + 41);
	t_leaf(n + 41);
	sink = (long)t_mixed(n + 1.5, n + 52, (float)n + 2.5F, n + 54);
	t_many(n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9);
	sink = t_registers(n + 61, n + 62);
	sink = t_escapes(n + 71, n + 72);
}
